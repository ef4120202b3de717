#include "apps/crosscheck/inputs.hpp"

#include "apps/cli/console.hpp"
#include "rldecon/plan.hpp"
#include "src/base/stack_checks.hpp"
#include "src/crosscheck/rearrange.hpp"
#include "src/formats/hyperstack.hpp"
#include "src/verify/random.hpp"
#include "src/verify/simulation.hpp"

namespace rldecon::app {
namespace {

// Generated inputs make a wrong step easy to see. With flat random inputs every convolution is
// close to a constant, and an unflipped PSF changes the result by a fraction of a percent.

/// With these values the spots are several times brighter than the background. They are easy to
/// see, and the range is well within float32's precision.
constexpr double kBeadPhotons = 3e4;
constexpr double kImageBackground = 50;

/// Beads on a background that keeps an unguarded division well conditioned.
verify::Simulation bead_field(Shape volume, std::uint64_t seed) {
  return verify::Simulation({.volume = volume,
                             .seed = seed,
                             .fill_frame = true,
                             .photons = kBeadPhotons,
                             .background = kImageBackground});
}

/// Each plane has a few off-centre spots, so the PSF is very unlike its mirror image. For the
/// conventions that do not normalise, the planes have different sums, which exposes a step that
/// does normalise.
Stack generated_psf(Shape volume, std::uint64_t seed, Convention convention) {
  // The shift is not a multiple of the lenslets' pitch, which is a quarter of the side.
  const Point off_centre{0, volume.height / 13 + 1, -volume.width / 19 - 2};
  Stack psf = crosscheck::rolled(read_all(bead_field(volume, seed).psf()), off_centre);
  if (convention == Convention::centered) return psf;
  verify::Random random{seed};
  for (Index z = 0; z < volume.depth; ++z) {
    // Each sum is near 1, because an unnormalised step multiplies a plane by its sum every time.
    const auto sum = static_cast<float>(random.uniform(0.9, 0.98));
    for (float& value : psf.mutable_view().plane(z)) value *= sum;
  }
  return psf;
}

/// Different beads from the image's, on a positive background that varies from voxel to voxel.
Stack generated_estimate(Shape volume, std::uint64_t seed) {
  // These beads are dimmer than the image's, so that they do not dominate the result's norm.
  constexpr double kBeadShare = 0.1;
  Stack estimate = read_all(bead_field(volume, ~seed).specimen());
  verify::Random random{~seed};
  const double floor = kImageBackground / static_cast<double>(volume.depth);
  for (float& value : estimate.mutable_view().samples()) {
    value = static_cast<float>(kBeadShare * value + floor * random.uniform(0.5, 1.5));
  }
  return estimate;
}

}  // namespace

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
  const auto read_input = [this](const std::string& name, Stack& stack) {
    stack = read(name);
    // Checking here lets the error name the file, and finds it before TensorFlow starts.
    check_finite(stack, named(name, "the input"));
    return stack.shape();
  };
  if (given_shape_) constrain(*given_shape_, "--shape");
  if (!image_name_.empty()) {
    const Shape shape = read_input(image_name_, inputs_.image);
    require(shape.depth == 1, image_name_ + ": has the shape " + to_string(shape) +
                                  ", and a cross-check takes one 2D frame");
    constrain({0, shape.height, shape.width}, image_name_);
  }
  if (!psf_name_.empty()) constrain(read_input(psf_name_, inputs_.psf), psf_name_);
  if (init_.empty()) return;
  if (as_number<double>(init_)) {
    start_ = parse_number<float>(init_, 0);
  } else {
    constrain(read_input(init_, inputs_.data), init_);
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
    require(known == 0, "the shapes do not fit: " + source + " has a " + kWords[axis] + " of " +
                            std::to_string(side) + ", and " + sources_[axis] + " one of " +
                            std::to_string(known));
    known = side;
    sources_[axis] = source;
  }
}

crosscheck::Inputs CrosscheckInputs::complete(const Options& options) {
  const Shape shape{shape_.depth != 0 ? shape_.depth : fallback_.depth,
                    shape_.height != 0 ? shape_.height : fallback_.height,
                    shape_.width != 0 ? shape_.width : fallback_.width};
  if (psf_name_.empty()) inputs_.psf = generated_psf(shape, seed_, options.psf.convention);
  if (image_name_.empty()) inputs_.image = bead_field(shape, seed_).frame();
  if (init_.empty() && image_name_.empty()) {
    inputs_.data = generated_estimate(shape, seed_);
  } else if (init_.empty() || as_number<double>(init_)) {
    Options quiet = options;
    quiet.warn = nullptr;  // the run itself will warn
    inputs_.data =
        deconvolve(inputs_.image, inputs_.psf, quiet, {.iterations = 0, .start = start_});
  }
  return std::move(inputs_);
}

}  // namespace rldecon::app
