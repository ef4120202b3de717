#include "src/solver/solver.hpp"

#include <algorithm>
#include <cmath>
#include <cstddef>
#include <utility>

namespace rldecon {

/// x <- x * max(A'(M y / max(A x + b, floor)), 0) / A'M.
void Solver::step(bool reproject) {
  const kernels::Extent pixels = extent_of(frame_);
  const float* y = measurement_.frame();
  const bool offsets = offsets_ratio();

  form_model();
  if (tracks_divergence_) {
    measure_fit();
    device_.map(kernels::RecordFit{fit_.data()}, {1, 1});
  }

  if (guarded_) {
    const auto offset = offsets ? measurement_.seen() : kernels::ImageOrLevel{};
    device_.map(kernels::GuardedRatio{y, fit_.data(), model_.on_frame(), pixels.columns, offset},
                pixels);
  } else {
    device_.map(kernels::PlainRatio{y, model_.on_frame(), pixels.columns}, pixels);
  }
  model_.to_convolver();

  kernels::UpdateRule rule{.estimate = estimate_.data(),
                           .weight = weight_.data(),
                           .previous = previous_.data(),
                           .factor = fast_ ? fast_->taken() : &fit_.data()->momentum,
                           .lowest_correction = guarded_ ? 0 : -INFINITY,
                           .ratio_offset = offsets ? 1.0F : 0.0F,
                           .fast = fast_ ? fast_->step(iterations_) : kernels::FastStep{}};
  if (regularised_weight_) {
    const kernels::Extent voxels = extent_of({layout_.slices, box_.height, box_.width});
    device_.map(kernels::TotalVariationWeight{layout_, static_cast<int>(box_.height),
                                              voxels.columns, rule.estimate, rule.weight,
                                              tv_weight_, regularised_weight_.data()},
                voxels);
    rule.weight = regularised_weight_.data();
  }
  convolver_.update(model_.for_convolver(), rule, reproject);
  image_ = reproject ? Image::projection : Image::nothing;
  cut_is_due_ = fast_.has_value();
  ++iterations_;
}

void Solver::iterate(int count, bool last) {
  // A fast step is judged by its projection, so the last one needs that too.
  for (int left = count; left > 0; --left) step(/*reproject=*/left > 1 || !last || fast_);
}

void Solver::ensure_projected() {
  if (image_ != Image::nothing) return;
  convolver_.project(estimate_.data(), model_.for_convolver());
  image_ = Image::projection;
}

void Solver::form_model() {
  ensure_projected();
  if (std::exchange(image_, Image::model) == Image::model) return;
  if (fast_) {
    fast_->form_model(/*stepped=*/cut_is_due_);
  } else {
    model_.from_convolver(measurement_.background(), &fit_.data()->model_maximum);
  }
}

float* Solver::result() {
  if (cut_is_due_) {
    form_model();
    fast_->cut_volume(layout_, estimate_.data(), previous_.data());
    cut_is_due_ = false;
  }
  // With momentum, the estimate is a step ahead of the last true update.
  return method_ == Method::momentum && iterations_ > 0 ? previous_.data() : estimate_.data();
}

void Solver::measure_fit() {
  const kernels::Extent pixels = extent_of(frame_);
  device_.reduce(kernels::Divergence{measurement_.frame(), model_.on_frame(), measurement_.seen(),
                                     fit_.data(), pixels.columns},
                 pixels, &fit_.data()->divergence);
}

void Solver::measure_result() {
  device_.reduce(kernels::Total{result(), layout_.band_size}, stored_extent(),
                 &fit_.data()->result_total);
  if (!tracks_divergence_) return;
  if (result() == estimate_.data()) {
    form_model();
  } else {
    convolver_.project(result(), model_.for_convolver());
    model_.from_convolver(measurement_.background(), &fit_.data()->model_maximum);
    image_ = Image::nothing;
  }
  measure_fit();
}

std::shared_ptr<const kernels::FitState> Solver::queue_fit() {
  const std::shared_ptr<kernels::FitState> fit = host_fits_.take();
  // The history is filled only as far as there have been iterations.
  const Index recorded = tracks_divergence_ ? std::min(iterations_, kernels::kFitHistory) : 0;
  constexpr std::size_t kFirst = offsetof(kernels::FitState, model_maximum);
  device_.queue_download(reinterpret_cast<std::byte*>(fit.get()) + kFirst,
                         &fit_.data()->model_maximum,
                         offsetof(kernels::FitState, history) - kFirst + recorded * sizeof(double));
  return fit;
}

std::shared_ptr<const kernels::FitState> Solver::await_fit() {
  const std::shared_ptr<kernels::FitState> fit = host_fits_.take();
  device_.download(fit.get(), fit_.data(), offsetof(kernels::FitState, history));
  return fit;
}

void Solver::discard_result() {
  started_ = cut_is_due_ = false;
  fitted_light_ = 0;
}

}  // namespace rldecon
