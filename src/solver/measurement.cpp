#include "src/solver/measurement.hpp"

#include <algorithm>
#include <cmath>

#include "rldecon/error.hpp"

namespace rldecon {
namespace {

/// The start holds at least this share of the frame's light, however high the background.
constexpr double kLeastLightShare = 0.01;

/// Calls use(view) with the frame on the host, where it may be already.
template <class Use>
void on_the_host(const AnyStackView& frame, const Use& use) {
  if (const auto* view = std::get_if<StackView>(&frame)) return use(*view);
  use(read_all(planes_from(frame)));
}

}  // namespace

Measurement::Measurement(ComputeDevice& device, Calibration& calibration, bool overlaps_uploads)
    : device_(device),
      calibration_(calibration),
      shape_(calibration.shape()),
      extent_(extent_of(shape_)),
      background_level_(calibration.background_level()),
      frame_(device, shape_.size()),
      incoming_(device, overlaps_uploads && !device.runs_on_host() ? shape_.size() : 0),
      seen_(device, calibration.saturation() || calibration.ignores_zeros() ? shape_.size() : 0),
      filled_(device, calibration.ignores_zeros() ? shape_.size() : 0) {
  // Zeroing `incoming_` is only queued. Without this wait, it could erase the first upload, which
  // runs alongside the queue.
  if (incoming_) device.synchronize();
}

std::size_t Measurement::bytes(Shape frame, const Options& options, bool on_host) {
  const int images = 1 + int{options.overlap_uploads && !on_host} +
                     int{weighs_each_frame(options)} + int{options.ignore_zeros};
  return images * float_bytes(frame.size());
}

void Measurement::load(const AnyStackView& frame, std::optional<float> estimate) {
  const Shape shape = shape_of(frame);
  if (shape != shape_) {
    throw InputError("the frame is " + to_string(shape) + ", but the plan was made for " +
                     to_string(shape_));
  }
  if (estimate) {
    background_level_ = *estimate;
  } else if (calibration_.estimates_background()) {
    on_the_host(frame, [this](StackView pixels) {
      background_level_ = calibration_.estimate_background(pixels);
    });
  }
  copy_in(frame);
}

void Measurement::measure(float* scratch, kernels::FrameTotals* totals) {
  device_.reduce(kernels::MaskedTotal{frame_.data(), {calibration_.mask(), 1}, extent_.columns},
                 extent_, &totals->pixels);
  if (!calibration_.guarded()) return;

  if (calibration_.saturation()) mark_unsaturated(scratch, &totals->unsaturated);
  if (filled_) leave_out_zeros(&totals->filled);
  const kernels::ImageOrLevel shift = calibration_.shift();
  if (shift.image != nullptr || shift.level != 0) {
    device_.map(kernels::Subtract{shift, frame_.data(), extent_.columns}, extent_);
  }
  calibration_.inspector().measure_raw(frame_.data(), background(), &totals->signs);
  keep_seen({frame_.data()}, frame_.data());
  calibration_.inspector().measure_seen(frame_.data(), &totals->signs);
  add_up(frame_.data(), &totals->light);
  if (calibration_.fitted_level(background_level_) == 0) return;
  keep_seen(background(), scratch);
  add_up(scratch, &totals->background_light);
}

double Measurement::accept(const AnyStackView& frame, const kernels::FrameTotals& totals) {
  if (!std::isfinite(totals.pixels)) {
    on_the_host(frame, [this](StackView pixels) { calibration_.check_pixels(pixels); });
  }
  if (!calibration_.guarded()) return totals.pixels;
  if (calibration_.saturation())
    saturated_pixels_ = shape_.size() - static_cast<Index>(totals.unsaturated);
  const double background_light =
      calibration_.fitted_level(background_level_) > 0 ? totals.background_light : 0;
  background_dominates_ = background_light > 2 * totals.light;
  const double light = std::max(totals.light - background_light, kLeastLightShare * totals.light);
  calibration_.inspector().judge_range(totals.signs);
  calibration_.inspector().judge_offset(totals.signs, light);
  return light;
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

void Measurement::mark_unsaturated(float* scratch, double* count) {
  const auto mark = [&](const float* allowed, float* target) {
    device_.map(
        kernels::MarkSeen{
            frame_.data(), {allowed, 1}, *calibration_.saturation(), target, extent_.columns},
        extent_);
  };
  mark(calibration_.usable(), seen_.data());
  // The count includes pixels that are left out for another reason too.
  if (calibration_.usable() != nullptr) mark(nullptr, scratch);
  add_up(calibration_.usable() != nullptr ? scratch : seen_.data(), count);
}

void Measurement::leave_out_zeros(double* count) {
  device_.map(kernels::KeepSeen{{.level = 1}, {frame_.data()}, filled_.data(), extent_.columns},
              extent_);
  add_up(filled_.data(), count);
  const float* allowed = calibration_.saturation() ? seen_.data() : calibration_.usable();
  device_.map(kernels::KeepSeen{{allowed, 1}, filled(), seen_.data(), extent_.columns}, extent_);
}

bool Measurement::is_whole(const kernels::FrameTotals& totals) const {
  const auto all = static_cast<double>(shape_.size());
  return (!calibration_.saturation() || totals.unsaturated == all) &&
         (!filled_ || totals.filled == all);
}

void Measurement::keep_seen(kernels::ImageOrLevel source, float* target) {
  device_.map(kernels::KeepSeen{source, seen(), target, extent_.columns}, extent_);
}

}  // namespace rldecon
