#include "src/solver/solver.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <cstddef>
#include <utility>

namespace rldecon {
namespace {

/// The step after `done` others in Brakhage's nu-method with nu = 1, of which n go as far as
/// 0.4 n (n + 2) plain ones.
kernels::FastStep fast_step(int done, float voxel_floor) {
  const double n = done + 1.0;
  const double length = 4 * n * (2 * n + 1) / ((n + 1) * (2 * n + 3));
  const double momentum = length * (n - 1) * (2 * n - 3) / (4 * n * (2 * n - 1));
  return {static_cast<float>(momentum), static_cast<float>(length), voxel_floor};
}

}  // namespace

/// x <- x * max(A'(M y / max(A x + b, floor)), 0) / A'M, for each frame.
void Solver::iterate(std::span<Solver* const> batch, int count, bool last) {
  if (batch.empty() || count < 1) return;
  SolverSetup& setup = batch.front()->setup_;
  ensure_projected(batch);
  for (int left = count; left > 0; --left) {
    std::array<Operands, kLargestBatch> frames;
    setup.device.for_each_frame(batch.size(),
                                [&](std::size_t i) { frames[i] = batch[i]->form_ratio(); });
    // A fast step is judged by its projection, so the last one needs that too.
    const bool reproject = left > 1 || !last || setup.method == Method::fast;
    setup.convolver.update_batch({frames.data(), batch.size()}, reproject);
    for (Solver* solver : batch) {
      solver->image_ = reproject ? Image::projection : Image::nothing;
      solver->awaits_cut_ = solver->fast_;
      ++solver->iterations_;
    }
  }
}

Operands Solver::form_ratio() {
  const kernels::Extent pixels = model_.pixels();
  const float* y = measurement_.frame();
  const bool offsets = offsets_ratio();

  form_model();
  if (setup_.tracks_divergence) {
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
                           .weight = weight_,
                           .previous = previous_.data(),
                           .factor = fast_ ? &fit_.data()->cut.taken : &fit_.data()->momentum,
                           .lowest_correction = guarded_ ? 0 : -INFINITY,
                           .ratio_offset = offsets ? 1.0F : 0.0F};
  if (fast_) rule.fast = fast_step(iterations_, voxel_floor_);
  if (regularised_weight_) {
    const Shape volume = setup_.geometry.box();
    const kernels::Extent voxels = extent_of({layout_.slices, volume.height, volume.width});
    device_.map(kernels::TotalVariationWeight{layout_, static_cast<int>(volume.height),
                                              voxels.columns, rule.estimate, rule.weight,
                                              offsets ? rule.estimate : rule.weight,
                                              setup_.tv_weight, regularised_weight_.data()},
                voxels);
    // The 1 that makes up for an offset must be divided too, which a weight cannot do.
    if (offsets) {
      device_.copy(rule.estimate, regularised_weight_.data(), float_bytes(layout_.size()));
    } else {
      rule.weight = regularised_weight_.data();
    }
  }
  return {model_.for_convolver(), rule};
}

void Solver::ensure_projected(std::span<Solver* const> batch) {
  std::array<Operands, kLargestBatch> frames;
  std::size_t count = 0;
  for (Solver* solver : batch) {
    if (solver->image_ != Image::nothing) continue;
    frames[count++] = {solver->model_.for_convolver(), {solver->estimate_.data()}};
    solver->image_ = Image::projection;
  }
  if (count > 0) batch.front()->setup_.convolver.project_batch({frames.data(), count});
}

void Solver::form_model() {
  ensure_projected(std::array{this});
  if (std::exchange(image_, Image::model) == Image::model) return;
  kernels::FitState* fit = fit_.data();
  model_.from_convolver(measurement_.background(),
                        fast_ ? &fit->cut.model_maximum : &fit->model_maximum);
  if (!fast_) return;

  const kernels::Extent pixels = model_.pixels();
  float* before = last_model_.data();
  float* after = model_.on_frame();
  if (awaits_cut_) {
    device_.reduce(kernels::StepSlopes{measurement_.frame(), measurement_.seen(), before, after,
                                       fit, pixels.columns},
                   pixels, fit->cut.slopes);
    device_.map(kernels::ChooseCut{&fit->cut}, {});
  }
  device_.reduce(kernels::CutModel{&fit->cut.taken, before, after, pixels.columns}, pixels,
                 &fit->model_maximum);
}

void Solver::apply_cut() {
  if (!awaits_cut_) return;
  form_model();
  device_.map(kernels::CutVolume{&fit_.data()->cut.taken, estimate_.data(), previous_.data(),
                                 layout_.band_size},
              setup_.stored_extent());
  leave_nothing_to_cut();
  awaits_cut_ = false;
}

float* Solver::result() {
  apply_cut();
  // With momentum, the estimate is a step ahead of the last true update. Its factor is Nesterov's,
  // since Biggs and Andrews' would need a second volume and split the fused sweep.
  return setup_.method == Method::momentum && iterations_ > 0 ? previous_.data() : estimate_.data();
}

void Solver::measure_fit() {
  const kernels::Extent pixels = model_.pixels();
  device_.reduce(kernels::Divergence{measurement_.frame(), model_.on_frame(), measurement_.seen(),
                                     fit_.data(), pixels.columns},
                 pixels, &fit_.data()->divergence);
}

void Solver::measure_results(std::span<Solver* const> batch) {
  if (batch.empty()) return;
  SolverSetup& setup = batch.front()->setup_;
  std::array<Operands, kLargestBatch> results;
  std::size_t count = 0;
  const auto for_each_solver = [&](const auto& work) {
    setup.device.for_each_frame(batch.size(), [&](std::size_t i) { work(batch[i]); });
  };
  for_each_solver([&](Solver* solver) {
    float* result = solver->result();
    setup.device.reduce(kernels::Total{result, setup.layout.band_size}, setup.stored_extent(),
                        &solver->fit_.data()->result_total);
    if (result == solver->estimate_.data() && solver->image_ != Image::nothing) return;
    results[count++] = {solver->model_.for_convolver(), {result}};
  });
  if (!setup.tracks_divergence) return;
  if (count > 0) setup.convolver.project_batch({results.data(), count});
  for_each_solver([](Solver* solver) {
    const bool is_estimate = solver->result() == solver->estimate_.data();
    if (!is_estimate || solver->image_ == Image::nothing) solver->image_ = Image::projection;
    solver->form_model();
    solver->measure_fit();
    // With momentum, the next iteration would start from another volume.
    if (!is_estimate) solver->image_ = Image::nothing;
  });
}

std::shared_ptr<const kernels::FitState> Solver::queue_fit() {
  const std::shared_ptr<kernels::FitState> fit = host_fits_.take();
  // The history is filled only as far as there have been iterations.
  const Index recorded = setup_.tracks_divergence ? std::min(iterations_, kernels::kFitHistory) : 0;
  constexpr std::size_t kFirst = offsetof(kernels::FitState, model_maximum);
  device_.queue_download(reinterpret_cast<std::byte*>(fit.get()) + kFirst,
                         &fit_.data()->model_maximum,
                         offsetof(kernels::FitState, history) - kFirst + recorded * sizeof(double));
  return fit;
}

std::shared_ptr<const kernels::FitState> Solver::queue_totals() {
  const std::shared_ptr<kernels::FitState> fit = host_fits_.take();
  device_.queue_download(fit.get(), fit_.data(), offsetof(kernels::FitState, history));
  return fit;
}

void Solver::discard_result() {
  started_ = awaits_cut_ = false;
  fitted_light_ = 0;
}

}  // namespace rldecon
