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

bool drops_pixels(const Options& options) { return options.mask || has_support(options); }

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

double Measurement::load(const AnyStackView& frame, float* scratch) {
  const Shape shape = shape_of(frame);
  if (shape != shape_) {
    throw InputError("the frame is " + to_string(shape) + ", but the plan was made for " +
                     to_string(shape_));
  }
  const auto* on_card = std::get_if<CardStackView>(&frame);
  if (on_card != nullptr) {
    engine_.copy(frame_.data(), on_card->data, float_bytes(shape_.size()));
  } else {
    engine_.upload(frame_.data(), std::get<StackView>(frame).data, float_bytes(shape_.size()));
  }
  Stack downloaded;
  const auto on_host = [&]() -> StackView {
    if (on_card == nullptr) return std::get<StackView>(frame);
    return downloaded = read_all(planes_of(*on_card));
  };
  // No sum of finite floats overflows a double.
  const double total = engine_.sum(frame_.data(), shape_.size());
  if (!std::isfinite(total)) check_finite(on_host(), "the frame");
  if (!guarded_) return total;

  if (estimates_background_) {
    const kernels::Extent extent = extent_of(shape_);
    background_level_ = frame_background(on_host(), usable_on_host_);
    engine_.map(kernels::Fill{background_image_.data(), extent.columns, background_level_}, extent);
  }
  if (saturation_) mark_unsaturated(scratch);
  const double light = seen_light({frame_.data()}, frame_.data());
  const double background_light = background_level_ > 0 ? seen_light(background(), scratch) : 0;
  outshone_ = background_light > 2 * light;
  return std::max(light - background_light, kLeastLightShare * light);
}

void Measurement::mark_unsaturated(float* scratch) {
  const kernels::Extent extent = extent_of(shape_);
  const auto mark = [&](const float* usable, float* target) {
    engine_.map(kernels::MarkSeen{frame_.data(), {usable, 1}, *saturation_, target, extent.columns},
                extent);
  };
  mark(usable_.data(), seen_.data());
  // The count includes pixels that are left out for another reason too.
  if (usable_) mark(nullptr, scratch);
  const double unsaturated = engine_.sum(usable_ ? scratch : seen_.data(), shape_.size());
  saturated_pixels_ = shape_.size() - static_cast<Index>(unsaturated);
}

void Measurement::keep_seen(kernels::ImageOrLevel source, float* target) {
  const kernels::Extent extent = extent_of(shape_);
  engine_.map(kernels::KeepSeen{source, seen(), target, extent.columns}, extent);
}

double Measurement::seen_light(kernels::ImageOrLevel source, float* target) {
  keep_seen(source, target);
  return engine_.sum(target, shape_.size());
}

}  // namespace rldecon
