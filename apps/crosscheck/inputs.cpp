#include "apps/crosscheck/inputs.hpp"

#include "apps/cli/console.hpp"
#include "rldecon/plan.hpp"
#include "src/base/stack_checks.hpp"
#include "src/crosscheck/generated_inputs.hpp"
#include "src/formats/hyperstack.hpp"

namespace rldecon::app {

void CrosscheckInputs::declare(Flags& flags) {
  flags.text("--image", "FILE", "The frame", image_name_);
  flags.text("--psf", "FILE", "The PSF, with the frame's height and width", psf_name_);
  flags.text("--init", "VALUE|FILE", "The first estimate (with --image, default the convention's)",
             init_);
  flags.value("--shape", "K,H,W", "For the sides that nothing else fixes (default 5,96,120)",
              [this](const std::string& text) { given_shape_ = parse_shape(text); });
  flags.number("--seed", "N", "For the inputs that are not given (default 1)", seed_, 0);
}

Stack CrosscheckInputs::read(const std::string& input) {
  files_.insert(io::split_input(input).file);
  const io::Hyperstack stack =
      io::open_hyperstack(input, io::Reading::stack, {.channel_flag = "", .axes_flag = ""});
  for (const std::string& line : stack.info().notes) note(line);
  return read_all(stack.planes());
}

void CrosscheckInputs::read_files() {
  const auto read_input = [this](const std::string& name) {
    Stack stack = read(name);
    // Checking here lets the error name the file, and finds it before TensorFlow starts.
    check_finite(stack, named(name, "the input"));
    return stack;
  };
  if (given_shape_) constrain(*given_shape_, "--shape");
  if (!image_name_.empty()) {
    const Shape shape = image_.emplace(read_input(image_name_)).shape();
    if (shape.depth != 1) {
      throw InputError(image_name_ + ": has the shape " + to_string(shape) +
                       ", and a cross-check takes one 2D frame");
    }
    constrain({0, shape.height, shape.width}, image_name_);
  }
  if (!psf_name_.empty()) constrain(psf_.emplace(read_input(psf_name_)).shape(), psf_name_);
  if (init_.empty()) return;
  if (as_number<double>(init_)) {
    (void)parse_number<float>(init_, 0);
  } else {
    constrain(data_.emplace(read_input(init_)).shape(), init_);
  }
}

crosscheck::Side CrosscheckInputs::read_expected(const std::string& input) {
  crosscheck::Side side{"expected", input, read(input)};
  fallback_ = side.volume.shape();
  return side;
}

void CrosscheckInputs::constrain(Shape shape, const std::string& source) {
  constexpr std::array kSides{&Shape::depth, &Shape::height, &Shape::width};
  constexpr std::array kWords{"depth", "height", "width"};
  for (std::size_t axis = 0; axis < kSides.size(); ++axis) {
    Index& known = shape_.*kSides[axis];
    const Index side = shape.*kSides[axis];
    if (side == 0 || side == known) continue;
    if (known != 0) {
      throw InputError("the shapes do not fit: " + source + " has a " + kWords[axis] + " of " +
                       std::to_string(side) + ", and " + sources_[axis] + " one of " +
                       std::to_string(known));
    }
    known = side;
    sources_[axis] = source;
  }
}

Shape CrosscheckInputs::settled_shape() const {
  return {shape_.depth != 0 ? shape_.depth : fallback_.depth,
          shape_.height != 0 ? shape_.height : fallback_.height,
          shape_.width != 0 ? shape_.width : fallback_.width};
}

crosscheck::Inputs CrosscheckInputs::complete(const Options& options) {
  const Shape shape = settled_shape();
  crosscheck::Inputs inputs;
  inputs.psf =
      psf_ ? std::move(*psf_) : crosscheck::generated_psf(shape, seed_, options.psf.convention);
  inputs.image = image_ ? std::move(*image_) : crosscheck::generated_image(shape, seed_);
  inputs.data = first_estimate(inputs, shape, options);
  return inputs;
}

Stack CrosscheckInputs::first_estimate(const crosscheck::Inputs& inputs, Shape shape,
                                       const Options& options) {
  if (data_) return std::move(*data_);
  if (init_.empty() && image_name_.empty()) return crosscheck::generated_estimate(shape, seed_);
  Options quiet = options;
  quiet.warn = nullptr;  // the run itself will warn
  RunOptions unstarted{.iterations = 0};
  if (!init_.empty()) unstarted.start = parse_number<float>(init_, 0);
  return deconvolve(inputs.image, inputs.psf, quiet, unstarted);
}

std::optional<std::uint64_t> CrosscheckInputs::seed_used() const {
  if (image_name_.empty() || psf_name_.empty()) return seed_;
  return std::nullopt;
}

}  // namespace rldecon::app
