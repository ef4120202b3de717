#include "src/solver/measurement.hpp"

#include <algorithm>
#include <cmath>

#include "rldecon/error.hpp"
#include "src/base/box.hpp"
#include "src/base/stack_checks.hpp"
#include "src/solver/camera.hpp"
#include "src/solver/dark_level.hpp"
#include "src/solver/support.hpp"

namespace rldecon {
namespace {

/// The start holds at least this share of the frame's light, however high the background.
constexpr double kLeastLightShare = 0.01;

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
  if (std::find(unmasked.begin(), unmasked.end(), true) == unmasked.end()) {
    throw InputError("every pixel is masked or hot, which leaves none to fit");
  }
  return unmasked;
}

/// Calls use(view) with the frame on the host, where it may be already.
template <class Use>
void on_the_host(const AnyStackView& frame, const Use& use) {
  if (const auto* view = std::get_if<StackView>(&frame)) return use(*view);
  use(read_all(planes_from(frame)));
}

}  // namespace

Measurement::Measurement(ComputeDevice& device, const Geometry& geometry, const Options& options)
    : device_(device),
      shape_(geometry.frame()),
      guarded_(options.psf.convention == Convention::centered),
      saturation_(options.saturation),
      estimates_background_(std::holds_alternative<Automatic>(options.background)),
      noise_shift_(noise_shift(options.camera)),
      inspector_(device, geometry, options),
      frame_(device, shape_.size()),
      incoming_(device, options.overlap_uploads && !device.runs_on_host() ? shape_.size() : 0),
      seen_(device, saturation_ ? shape_.size() : 0) {
  if (const auto* level = std::get_if<float>(&options.background)) background_level_ = *level;
  if (has_mask(options)) unmasked_ = unmasked_pixels(options, shape_);
  take_offset(options.camera);
  if (const auto* image = std::get_if<StackView>(&options.background)) {
    // A hot pixel that is out of the fit must not raise the model's floor either.
    const float highest = saturation_.value_or(INFINITY);
    background_image_ = upload_unmasked(
        [&](Point at) { return std::clamp(sample_at(*image, at), 0.0F, highest) + noise_shift_; });
    const Index pixels = shape_.size() - std::count(unmasked_.begin(), unmasked_.end(), false);
    const double total = device.sum(background_image_.data(), shape_.size());
    background_level_ = static_cast<float>(total / static_cast<double>(pixels)) - noise_shift_;
  }
  // An estimated level changes from frame to frame, so it is kept as an image on the device.
  if (estimates_background_) background_image_ = {device, shape_.size()};
  // Zeroing `incoming_` is only queued. Without this wait, it could erase the first upload, which
  // runs alongside the queue.
  if (incoming_) device.synchronize();
  const auto one = [](Point /*at*/) { return 1.0F; };
  if (has_mask(options)) mask_ = upload_unmasked(one);
  if (has_support(options)) lit_ = upload_unmasked(one);
}

std::size_t Measurement::bytes(Shape frame, const Options& options, bool on_host) {
  const int images =
      1 + int{options.overlap_uploads && !on_host} + int{options.saturation.has_value()} +
      int{has_mask(options)} + int{std::holds_alternative<StackView>(options.camera.offset)} +
      int{has_support(options)} + int{!std::holds_alternative<float>(options.background)};
  return images * float_bytes(frame.size()) + FrameInspector::bytes(options);
}

void Measurement::take_offset(const Camera& camera) {
  const auto* image = std::get_if<StackView>(&camera.offset);
  if (image == nullptr) {
    offset_level_ = std::get<float>(camera.offset);
    return;
  }
  shift_image_ = upload_unmasked([&](Point at) { return sample_at(*image, at) - noise_shift_; });
  if (estimates_background_) host_offset_ = Stack(*image);
}

float Measurement::estimate_background(StackView frame) const {
  if (!shift_image_) return std::max(frame_background(frame, unmasked_) - offset_level_, 0.0F);
  Stack light(frame);
  for_each_point({{}, shape_}, [&](Point at) {
    light.mutable_view()(at.z, at.y, at.x) -= sample_at(host_offset_, at);
  });
  return frame_background(light, unmasked_);
}

DeviceArray<float> Measurement::upload_unmasked(const std::function<float(Point)>& value) {
  std::vector<float> image;
  image.reserve(shape_.size());
  for_each_point({{}, shape_},
                 [&](Point at) { image.push_back(is_masked(std::ssize(image)) ? 0 : value(at)); });
  return {device_, image};
}

void Measurement::drop_unlit(const float* reach, const double* brightest) {
  const kernels::Extent extent = extent_of(shape_);
  device_.map(kernels::DropUnlit{reach, brightest, lit_.data(), extent.columns}, extent);
  inspector_.choose_unlit(lit_.data(), unmasked_);
}

void Measurement::load(const AnyStackView& frame, float* scratch, kernels::FrameTotals* totals) {
  const Shape shape = shape_of(frame);
  if (shape != shape_) {
    throw InputError("the frame is " + to_string(shape) + ", but the plan was made for " +
                     to_string(shape_));
  }
  if (estimates_background_) {
    on_the_host(frame, [this](StackView pixels) {
      check_pixels(pixels);
      background_level_ = estimate_background(pixels);
    });
  }
  copy_in(frame);
  const kernels::Extent extent = extent_of(shape_);
  device_.reduce(kernels::MaskedTotal{frame_.data(), {mask_.data(), 1}, extent.columns}, extent,
                 &totals->pixels);
  if (!guarded_) return;

  if (estimates_background_) {
    device_.map(kernels::Fill{background_image_.data(), extent.columns, fitted_level()}, extent);
  }
  if (saturation_) mark_unsaturated(scratch, &totals->unsaturated);
  const kernels::ImageOrLevel shift{shift_image_.data(), offset_level_ - noise_shift_};
  if (shift_image_ || shift.level != 0) {
    device_.map(kernels::Subtract{shift, frame_.data(), extent.columns}, extent);
  }
  inspector_.measure_raw(frame_.data(), background(), &totals->signs);
  keep_seen({frame_.data()}, frame_.data());
  inspector_.measure_seen(frame_.data(), &totals->signs);
  add_up(frame_.data(), &totals->light);
  if (fitted_level() == 0) return;
  keep_seen(background(), scratch);
  add_up(scratch, &totals->background_light);
}

double Measurement::accept(const AnyStackView& frame, const kernels::FrameTotals& totals) {
  if (!std::isfinite(totals.pixels)) {
    on_the_host(frame, [this](StackView pixels) { check_pixels(pixels); });
  }
  if (!guarded_) return totals.pixels;
  if (saturation_) saturated_pixels_ = shape_.size() - static_cast<Index>(totals.unsaturated);
  const double background_light = fitted_level() > 0 ? totals.background_light : 0;
  outshone_ = background_light > 2 * totals.light;
  const double light = std::max(totals.light - background_light, kLeastLightShare * totals.light);
  inspector_.judge(totals.signs, light);
  return light;
}

void Measurement::check_pixels(StackView frame) const {
  check_finite(frame, "the frame", 0, 1, [this](Index pixel) { return is_masked(pixel); });
}

void Measurement::copy_in(const AnyStackView& frame) {
  const std::size_t bytes = float_bytes(shape_.size());
  const float* source = std::visit([](const auto& view) { return view.data; }, frame);
  if (std::holds_alternative<CardStackView>(frame)) {
    device_.copy(frame_.data(), source, bytes);
  } else if (incoming_) {
    device_.upload_ahead(incoming_.data(), source, bytes);
    device_.copy(frame_.data(), incoming_.data(), bytes);
  } else {
    device_.queue_upload(frame_.data(), source, bytes);
  }
  arrival_ = device_.fence();
}

void Measurement::add_up(const float* image, double* total) {
  const kernels::Extent extent = extent_of(shape_);
  device_.reduce(kernels::Total{image, extent.columns}, extent, total);
}

void Measurement::mark_unsaturated(float* scratch, double* count) {
  const kernels::Extent extent = extent_of(shape_);
  const auto mark = [&](const float* allowed, float* target) {
    device_.map(
        kernels::MarkSeen{frame_.data(), {allowed, 1}, *saturation_, target, extent.columns},
        extent);
  };
  mark(usable(), seen_.data());
  // The count includes pixels that are left out for another reason too.
  if (usable() != nullptr) mark(nullptr, scratch);
  add_up(usable() != nullptr ? scratch : seen_.data(), count);
}

void Measurement::keep_seen(kernels::ImageOrLevel source, float* target) {
  const kernels::Extent extent = extent_of(shape_);
  device_.map(kernels::KeepSeen{source, seen(), target, extent.columns}, extent);
}

}  // namespace rldecon
