#include "src/solver/calibration.hpp"

#include <algorithm>
#include <cmath>

#include "src/base/box.hpp"
#include "src/base/stack_checks.hpp"
#include "src/measure/dark_level.hpp"
#include "src/solver/camera.hpp"
#include "src/solver/geometry.hpp"

namespace rldecon {
namespace {

std::vector<bool> unmasked_pixels(const Options& options, Shape frame) {
  std::vector<bool> unmasked;
  for_each_point({{}, frame}, [&](Point at) {
    unmasked.push_back(!options.mask || sample_at(*options.mask, at) != 0);
  });
  for (Index z = 0; z < frame.depth; ++z) {
    for (const Point& hot : options.camera.hot_pixels) {
      unmasked[(z * frame.height + hot.y) * frame.width + hot.x] = false;
    }
  }
  require(std::find(unmasked.begin(), unmasked.end(), true) != unmasked.end(),
          "every pixel is masked or hot, which leaves none to fit");
  return unmasked;
}

}  // namespace

Calibration::Calibration(ComputeDevice& device, const Geometry& geometry, const Options& options)
    : device_(device),
      shape_(geometry.frame()),
      guarded_(options.psf.convention == Convention::centered),
      saturation_(options.saturation),
      ignores_zeros_(options.ignore_zeros),
      estimates_background_(std::holds_alternative<Automatic>(options.background)),
      noise_shift_(noise_shift(options.camera)),
      inspector_(device, geometry, options) {
  if (const auto* level = std::get_if<float>(&options.background)) background_level_ = *level;
  if (has_mask(options)) unmasked_ = unmasked_pixels(options, shape_);
  if (const auto* offset = std::get_if<StackView>(&options.camera.offset)) {
    shift_image_ = upload_unmasked([&](Point at) { return sample_at(*offset, at) - noise_shift_; });
    if (estimates_background_) host_offset_ = Stack(*offset);
  } else {
    offset_level_ = std::get<float>(options.camera.offset);
  }
  if (const auto* image = std::get_if<StackView>(&options.background)) {
    // A hot pixel that is out of the fit must not raise the model's floor either.
    const float highest = saturation_.value_or(INFINITY);
    background_image_ = upload_unmasked(
        [&](Point at) { return std::clamp(sample_at(*image, at), 0.0F, highest) + noise_shift_; });
    const Index pixels = shape_.size() - std::count(unmasked_.begin(), unmasked_.end(), false);
    const double total = device.sum(background_image_.data(), shape_.size());
    background_level_ = static_cast<float>(total / static_cast<double>(pixels)) - noise_shift_;
  }
  const auto one = [](Point /*at*/) { return 1.0F; };
  if (has_mask(options)) mask_ = upload_unmasked(one);
  if (has_support(options)) lit_ = upload_unmasked(one);
  if (mask_ && lit_) lit_anyway_ = {device, std::vector(shape_.size(), 1.0F)};
}

std::size_t Calibration::bytes(Shape frame, const Options& options) {
  const int images = int{has_mask(options)} + int{has_support(options)} +
                     int{has_mask(options) && has_support(options)} +
                     int{std::holds_alternative<StackView>(options.camera.offset)} +
                     int{std::holds_alternative<StackView>(options.background)};
  return images * float_bytes(frame.size()) +
         (has_support(options) ? DeviceArray<Index>::bytes_of(kernels::kUnlitSamples) : 0);
}

float Calibration::estimate_background(StackView frame) const {
  check_pixels(frame);
  std::vector<bool> usable = unmasked_;
  if (ignores_zeros_) usable.resize(shape_.size(), true);
  for (Index i = 0; ignores_zeros_ && i < shape_.size(); ++i) {
    if (frame.data[i] == 0) usable[i] = false;
  }
  if (!shift_image_)
    return std::max(measure::frame_background(frame, usable) - offset_level_, 0.0F);
  const auto light = [&](Point at) { return sample_at(frame, at) - sample_at(host_offset_, at); };
  return measure::frame_background(stack_of({{}, shape_}, light), usable);
}

DeviceArray<float> Calibration::upload_unmasked(const std::function<float(Point)>& value) {
  std::vector<float> image;
  image.reserve(shape_.size());
  for_each_point({{}, shape_},
                 [&](Point at) { image.push_back(is_masked(std::ssize(image)) ? 0 : value(at)); });
  return {device_, image};
}

void Calibration::drop_unlit(const float* reach, const double* brightest) {
  const kernels::Extent extent = extent_of(shape_);
  for (float* lit : {lit_.data(), lit_anyway_.data()}) {
    if (lit != nullptr)
      device_.map(kernels::DropUnlit{reach, brightest, lit, extent.columns}, extent);
  }
  inspector_.choose_unlit(lit_.data(), unmasked_);
}

void Calibration::check_pixels(StackView frame) const {
  check_finite(frame, "the frame", 0, 1, [this](Index pixel) { return is_masked(pixel); });
}

}  // namespace rldecon
