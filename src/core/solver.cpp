#include "src/core/solver.hpp"

#include <cmath>

#include "rldecon/error.hpp"
#include "rldecon/names.hpp"

namespace rldecon {

/// x <- x * max(A'(M y / max(A x + b, floor)), 0) / A'M. The engine's image holds A x on entry.
void Solver::step(bool reproject, bool small_ratio) {
  const kernels::Extent pixels = extent_of(frame_);
  const float* y = measurement_.frame();
  const bool offsets = offsets_ratio() && !small_ratio;

  model_.from_engine(measurement_.background(), &fit_.data()->model_maximum);
  if (tracks_divergence_) {
    measure_fit();
    engine_.map(kernels::RecordFit{fit_.data()}, {1, 1});
  }

  if (guarded_) {
    const auto offset = offsets ? measurement_.seen() : kernels::ImageOrLevel{};
    engine_.map(kernels::GuardedRatio{y, fit_.data(), model_.on_frame(), pixels.columns, offset},
                pixels);
  } else {
    engine_.map(kernels::PlainRatio{y, model_.on_frame(), pixels.columns}, pixels);
  }
  model_.to_engine();

  kernels::UpdateRule rule{.estimate = estimate_.data(),
                           .weight = weight_.data(),
                           .previous = previous_.data(),
                           .momentum = &fit_.data()->momentum,
                           .lowest_correction = guarded_ ? 0 : -INFINITY,
                           .ratio_offset = offsets ? 1.0F : 0.0F};
  if (regularised_weight_) {
    const kernels::Extent voxels = extent_of({layout_.slices, box_.height, box_.width});
    engine_.map(kernels::TotalVariationWeight{layout_, static_cast<int>(box_.height),
                                              voxels.columns, rule.estimate, rule.weight,
                                              tv_weight_, regularised_weight_.data()},
                voxels);
    rule.weight = regularised_weight_.data();
  }
  engine_.update(model_.for_engine(), rule, reproject);
}

void Solver::iterate(int count, bool last) {
  if (count <= 0) return;
  ensure_projected();
  for (int i = 0; i < count; ++i) {
    const bool reproject = !last || i + 1 < count;
    const bool small_ratio = offsets_ratio() && (iterations_ + i == 0 || measurement_.outshone());
    reproject && !small_ratio ? recorded_step_() : step(reproject, small_ratio);
  }
  projected_ = !last;
  iterations_ += count;
}

void Solver::ensure_projected() {
  if (!projected_) engine_.project(estimate_.data(), model_.for_engine());
  projected_ = true;
}

void Solver::measure_fit() {
  const kernels::Extent pixels = extent_of(frame_);
  engine_.reduce(kernels::Divergence{measurement_.frame(), model_.on_frame(), measurement_.seen(),
                                     fit_.data(), pixels.columns},
                 pixels, &fit_.data()->divergence);
}

void Solver::collect_divergences(std::vector<double>& history) {
  kernels::FitState fit{};
  engine_.download(&fit, fit_.data(), sizeof fit);
  for (auto i = std::ssize(history); i < fit.recorded; ++i) {
    history.push_back(fit.history[i % kernels::kFitHistory]);
  }
}

double Solver::result_divergence() {
  if (!projected_ || result() != estimate_.data()) engine_.project(result(), model_.for_engine());
  projected_ = false;
  model_.from_engine(measurement_.background(), &fit_.data()->model_maximum);
  measure_fit();
  double divergence = 0;
  engine_.download(&divergence, &fit_.data()->divergence, sizeof divergence);
  return divergence;
}

void Solver::check_result() {
  if (std::isfinite(engine_.sum(result(), layout_.size()))) return;
  started_ = false;
  fitted_light_ = 0;
  if (guarded_) {
    throw InputError(
        "the volume overflowed float32 and is not finite. Rescale the frame, the PSF or the start "
        "towards 1.");
  }
  throw InputError("the " + to_string(convention_) +
                   " convention gave non-finite values (NaN or Inf): it divides by the model with "
                   "no guard. Use --convention centered.");
}

}  // namespace rldecon
