#include "src/solver/input_checks.hpp"

#include <algorithm>
#include <cmath>
#include <set>

#include "kernels/pointwise/total_variation.hpp"
#include "rldecon/error.hpp"
#include "rldecon/names.hpp"
#include "src/base/box.hpp"
#include "src/base/stack_checks.hpp"
#include "src/solver/camera.hpp"
#include "src/solver/geometry.hpp"

namespace rldecon {
namespace {

/// Far beyond any machine, and well short of what exhausts the system's threads.
constexpr int kMostThreads = 4096;

void check_frame_image(const StackView* image, Shape frame, const std::string& what,
                       const std::function<bool(Index)>& is_masked = {}) {
  if (image == nullptr) return;
  require(image->shape == frame || image->shape == Shape{1, frame.height, frame.width},
          what + " is " + to_string(image->shape) + ", but the frame is " + to_string(frame));
  check_finite(*image, what, 0, 1, is_masked);
}

/// Whether `mask` leaves out every pixel that sample `i` of an image of `shape` serves.
bool masks_sample(StackView mask, Shape shape, Index i) {
  if (shape.depth > 1) return mask.data[i % mask.shape.size()] == 0;
  for (; i < mask.shape.size(); i += shape.plane_size()) {
    if (mask.data[i] != 0) return false;
  }
  return true;
}

void check_level(const float* level, const std::string& what) {
  require(level == nullptr || (std::isfinite(*level) && *level >= 0),
          what + " must be a finite number, 0 or more");
}

void check_camera(const Camera& camera, Shape frame) {
  check_level(std::get_if<float>(&camera.offset), "the offset");
  check_level(&camera.read_noise, "the read noise");
  require(std::isfinite(camera.gain) && camera.gain > 0, "the gain must be finite and above 0");
  require(std::isfinite(noise_shift(camera)), "the read noise squared over the gain overflows");
  for (const Point& hot : camera.hot_pixels) {
    if (lies_in(frame, {0, hot.y, hot.x})) continue;
    throw InputError("the hot pixel " + std::to_string(hot.y) + "," + std::to_string(hot.x) +
                     " lies outside a frame of " + to_string(frame));
  }
}

void check_psf_options(Shape psf, const PsfOptions& options) {
  check_level(std::get_if<float>(&options.background), "the PSF background");
  const bool light_field = options.model == Model::light_field;
  require(light_field || options.planes.empty(),
          "--planes picks depths of a light-field PSF. Use --crop to trim a z-stack's result.");
  require(options.trim >= 0 && options.trim <= kLargestTrim,
          "--psf-trim is the share of the PSF's light to give up, from 0 to 0.5; try 0.01");
  require(light_field || options.trim == 0,
          "--psf-trim is for a light-field PSF, and not for --model volume");
  std::set<Index> picked;
  for (const Index plane : options.planes) {
    require(plane >= 0 && plane < psf.depth, "there is no PSF plane " + std::to_string(plane) +
                                                 ": they run from 0 to " +
                                                 std::to_string(psf.depth - 1));
    require(picked.insert(plane).second, "PSF plane " + std::to_string(plane) + " is picked twice");
  }
  if (const auto* origin = std::get_if<Point>(&options.origin)) {
    const Shape kernel = kernel_shape(psf, options);
    require(lies_in(kernel, *origin), "the PSF origin " + to_string(*origin) +
                                          " lies outside a kernel of " + to_string(kernel));
  }
}

void require_centered(bool used, const std::string& option, Convention convention) {
  require(!used || convention == Convention::centered,
          "the " + to_string(convention) + " convention reproduces another program, which has no " +
              option + ". Use --convention centered.");
}

void check_convention(Shape psf, Shape frame, const Options& options) {
  const PsfOptions& kernels = options.psf;
  const auto* level = std::get_if<float>(&options.background);
  const std::pair<bool, const char*> extras[] = {
      {kernels.model == Model::volume, "--model volume"},
      {kernels.convention == Convention::tf && kernels.normalize == Normalize::plane,
       "--normalize"},
      {kernels.background.index() != 0, "--psf-background"},
      {kernels.trim != 0, "--psf-trim"},
      {kernels.origin.index() != 0, "--psf-origin"},
      {options.boundary == Boundary::pad, "--boundary pad"},
      {level == nullptr || *level != 0, "--background"},
      {shifts_frames(options.camera), "--offset or --read-noise"},
      {!options.camera.hot_pixels.empty(), "--hot-pixels"},
      {options.mask.has_value(), "--mask"},
      {options.saturation.has_value(), "--saturation"},
      {options.ignore_zeros, "--ignore-zeros"},
      {options.field.has_value(), "--field"},
      {has_support(options), "--support"},
      {options.accelerate, "--accelerate"},
      {method_of(options) != Method::plain, "--method but plain"},
      {options.tv_weight != 0, "--tv"}};
  require(kernels.convention == Convention::centered || kernels.normalize != Normalize::stack,
          "--normalize stack would change nothing in the " + to_string(kernels.convention) +
              " convention, where a factor common to all planes cancels. For flfm's normalize_psf, "
              "use --convention flfm --normalize plane.");
  for (const auto& [used, option] : extras) require_centered(used, option, kernels.convention);
  require_centered(psf.height != frame.height || psf.width != frame.width,
                   "way to use a PSF of " + to_string(psf) + " with a frame of " + to_string(frame),
                   kernels.convention);
}

}  // namespace

void check_options(Shape psf, Shape frame, const Options& options) {
  check_shape(psf, "the PSF");
  check_shape(frame, "the frame");
  if (options.psf.model == Model::light_field) {
    require(frame.depth == 1, "a light-field frame is one image, but this is " + to_string(frame) +
                                  ". For a z-stack, use --model volume.");
    check_shape({psf.depth, frame.height, frame.width}, "the volume");
  }
  check_psf_options(psf, options.psf);
  check_convention(psf, frame, options);

  check_level(std::get_if<float>(&options.background), "the background");
  check_frame_image(options.mask ? &*options.mask : nullptr, frame, "the mask");
  const auto check_unmasked = [&](const StackView* image, const std::string& what) {
    check_frame_image(image, frame, what, [&](Index i) {
      return options.mask && masks_sample(*options.mask, image->shape, i);
    });
  };
  check_unmasked(std::get_if<StackView>(&options.background), "the background");
  check_unmasked(std::get_if<StackView>(&options.camera.offset), "the offset");
  check_camera(options.camera, frame);
  require(
      !options.mask || std::ranges::any_of(options.mask->samples(), [](float v) { return v != 0; }),
      "the mask is 0 everywhere, which leaves no pixel to fit");
  check_frame_image(std::get_if<StackView>(&options.support), frame, "the support");
  if (const auto* disc = std::get_if<Disc>(&options.support)) {
    require(std::isfinite(disc->y + disc->x + disc->radius) && disc->radius >= 0,
            "the support needs a finite centre and a radius of 0 or more");
  }
  require(!options.field || options.psf.model == Model::light_field,
          "--field is for a light field. Use --crop to trim a z-stack's result.");
  require(!options.saturation || *options.saturation > 0, "the saturation level must be above 0");
  require(options.tv_weight >= 0 && options.tv_weight <= kernels::kLargestTvWeight,
          "the total-variation weight must be from 0 to 0.1; try 0.01");
  const Method method = method_of(options);
  require(!options.accelerate || method == Method::momentum,
          "--accelerate means --method momentum, so it cannot go with --method " +
              to_string(method) + ". Leave one out.");
  require(options.tv_weight == 0 || method != Method::fast,
          "--method fast cannot go with --tv: it shortens any step that worsens the fit, as "
          "smoothing must. Use --method momentum.");
  require(options.views != Views::on || options.psf.model == Model::light_field,
          "--views on is for a light field: a z-stack has no lenslets");
  require(options.batch >= 0 && options.batch <= kLargestBatch,
          "the batch must be from 1 to " + std::to_string(kLargestBatch) +
              " frames, or 0 to have it chosen");
  require(
      options.threads >= 0 && options.threads <= kMostThreads,
      "the number of threads must be from 0, for every core, to " + std::to_string(kMostThreads));
}

void check_run_options(const RunOptions& run, const PsfOptions& psf, bool tracks_divergence) {
  require(run.iterations >= 0, "the number of iterations cannot be negative");
  require(run.stop_tolerance >= 0 && run.stop_tolerance < 1,
          "the stopping tolerance is a fraction from 0 up to 1; try 0.001");
  require(run.stop_tolerance == 0 || tracks_divergence,
          "stopping early needs a plan made with track_divergence");
  require_centered(std::holds_alternative<WarmStart>(run.start), "--warm-start", psf.convention);
  const auto* value = std::get_if<float>(&run.start);
  require(value == nullptr || (std::isfinite(*value) && *value > 0),
          "the starting value must be finite and above 0: a voxel at 0 stays there");
}

}  // namespace rldecon
