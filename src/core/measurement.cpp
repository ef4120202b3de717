#include "src/core/measurement.hpp"

#include <algorithm>
#include <cmath>

#include "rldecon/error.hpp"
#include "src/core/dark_level.hpp"
#include "src/core/input_checks.hpp"
#include "src/core/support.hpp"

namespace rldecon {
namespace {

/// The start holds at least this share of the frame's light, however high the background.
constexpr double kLeastLightShare = 0.01;

bool drops_pixels(const Options& options) { return options.mask || options.support.index() != 0; }

}  // namespace

Measurement::Measurement(Engine& engine, Shape frame, const Options& options)
    : engine_(engine),
      shape_(frame),
      guarded_(options.psf.convention == Convention::centered),
      saturation_(options.saturation),
      estimates_background_(std::holds_alternative<Automatic>(options.background)),
      frame_(engine, frame.size()),
      seen_(engine, saturation_ ? frame.size() : 0) {
  if (const auto* level = std::get_if<float>(&options.background)) background_level_ = *level;
  if (const auto* image = std::get_if<StackView>(&options.background)) {
    background_image_ =
        upload_image([&](Point at) { return std::max(sample_at(*image, at), 0.0F); });
    background_level_ = static_cast<float>(engine.sum(background_image_.data(), frame.size()) /
                                           static_cast<double>(frame.size()));
  }
  // A recorded iteration keeps its arguments, so a level that changes must be in device memory.
  if (estimates_background_) background_image_ = {engine, frame.size()};
  if (drops_pixels(options)) {
    usable_ = upload_image([&](Point at) {
      const bool usable = !options.mask || sample_at(*options.mask, at) != 0;
      if (options.mask && estimates_background_) usable_on_host_.push_back(usable);
      return usable ? 1.0F : 0.0F;
    });
  }
}

std::size_t Measurement::bytes(Shape frame, const Options& options) {
  const int images = 1 + int{options.saturation.has_value()} + int{drops_pixels(options)} +
                     int{!std::holds_alternative<float>(options.background)};
  return images * float_bytes(frame.size());
}

DeviceArray<float> Measurement::upload_image(const std::function<float(Point)>& value) {
  std::vector<float> image;
  image.reserve(shape_.size());
  for_each_point({{}, shape_}, [&](Point at) { image.push_back(value(at)); });
  return {engine_, image};
}

void Measurement::drop_unlit(const float* reach, const double* brightest) {
  const kernels::Extent extent = extent_of(shape_);
  engine_.map(kernels::DropUnlit{reach, brightest, usable_.data(), extent.columns}, extent);
}

double Measurement::load(StackView frame, float* scratch) {
  if (frame.shape != shape_) {
    throw InputError("the frame is " + to_string(frame.shape) + ", but the plan was made for " +
                     to_string(shape_));
  }
  engine_.upload(frame_.data(), frame.data, float_bytes(shape_.size()));
  // No sum of finite floats overflows a double.
  const double total = engine_.sum(frame_.data(), shape_.size());
  if (!std::isfinite(total)) check_finite(frame, "the frame");
  if (!guarded_) return total;

  const kernels::Extent extent = extent_of(shape_);
  if (estimates_background_) {
    background_level_ = frame_background(frame, usable_on_host_);
    engine_.map(kernels::Fill{background_image_.data(), extent.columns, background_level_}, extent);
  }
  if (saturation_) {
    engine_.map(
        kernels::MarkSeen{
            frame_.data(), {usable_.data(), 1}, *saturation_, seen_.data(), extent.columns},
        extent);
    saturated_pixels_ = std::ranges::count_if(
        frame.samples(), [level = *saturation_](float v) { return v >= level; });
  }
  const double light = keep_seen({frame_.data()}, frame_.data());
  const double background_light = background_level_ > 0 ? keep_seen(background(), scratch) : 0;
  return std::max(light - background_light, kLeastLightShare * light);
}

double Measurement::keep_seen(kernels::ImageOrLevel source, float* target) {
  const kernels::Extent extent = extent_of(shape_);
  engine_.map(kernels::KeepSeen{source, seen(), target, extent.columns}, extent);
  return engine_.sum(target, shape_.size());
}

}  // namespace rldecon
