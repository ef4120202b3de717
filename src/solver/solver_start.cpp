#include <algorithm>
#include <cfloat>
#include <cmath>
#include <numeric>
#include <optional>
#include <utility>

#include "rldecon/error.hpp"
#include "src/base/stack_checks.hpp"
#include "src/solver/solver.hpp"

namespace rldecon {
namespace {

/// The start of the tf and flfm conventions.
constexpr double kUnguardedStart = 0.5;

/// The share of a warm start's light that is spread evenly, so that a voxel that the last frame
/// drove to zero can light up. On simulated cells, more than this worsens the fit and does not
/// improve their traces.
constexpr double kWarmStartFlatShare = 0.03;

/// In the fast method, no voxel falls below this share of its value in a flat start.
constexpr double kVoxelFloor = 1e-12;

/// A start is bright if its mean is this many times the flat start's. Taking 1 from its first ratio
/// would lose a digit or more, and leave the voxels that a mask hides as bright as they began.
constexpr double kBrightStart = 10;

std::optional<PlaneSource> starting_planes(const Start& start) {
  if (const auto* planes = std::get_if<PlaneSource>(&start)) return *planes;
  if (const auto* on_host = std::get_if<StackView>(&start)) return planes_of(*on_host);
  if (const auto* on_gpu = std::get_if<CardStackView>(&start)) return planes_of(*on_gpu);
  return std::nullopt;
}

}  // namespace

void check_start_shape(const Start& start, Shape volume) {
  const std::optional<PlaneSource> planes = starting_planes(start);
  if (!planes || planes->shape == volume) return;
  throw InputError(named(planes->name, "the starting volume") + " is " + to_string(planes->shape) +
                   ", but the result will be " + to_string(volume));
}

Solver::Solver(SolverSetup& setup)
    : setup_(setup),
      device_(setup.device),
      layout_(setup.layout),
      frame_(setup.geometry.frame()),
      volume_shape_(setup.geometry.volume_shape()),
      guarded_(setup.calibration.guarded()),
      fast_(setup.method == Method::fast),
      measurement_(device_, setup.calibration, setup.overlaps_uploads),
      model_(device_, setup.geometry, setup.pixels()),
      fit_(device_, 1),
      host_fits_(device_, 1),
      estimate_(device_, layout_.size()),
      own_weight_(device_, setup.calibration.saturation() || setup.calibration.ignores_zeros()
                               ? layout_.size()
                               : 0),
      weight_(own_weight_ ? own_weight_.data() : setup.weight.data()),
      regularised_weight_(device_, setup.tv_weight > 0 ? layout_.size() : 0),
      previous_(device_, setup.method != Method::plain ? layout_.size() : 0),
      last_model_(device_, fast_ ? frame_.size() : 0) {
  device_.copy(&fit_.data()->uniform_light, setup.uniform_light.data(), sizeof(double));
}

/// The weights leave out a frame's saturated pixels and zeros. On a GPU, making them again takes
/// less than waiting to learn whether it has any.
bool Solver::must_reweigh() {
  if (!own_weight_) return false;
  if (!device_.runs_on_host()) return true;
  const bool clean = measurement_.is_whole(queue_totals()->frame);
  return !(std::exchange(weights_reusable_, clean) && clean);
}

kernels::FillActive Solver::flat(double level) const {
  return {layout_, weight_, setup_.gains.data(), static_cast<float>(level), estimate_.data()};
}

void Solver::clear(float* volume) {
  device_.map(kernels::Fill{volume, layout_.band_size, 0}, setup_.stored_extent());
}

void Solver::load(const AnyStackView& frame, const Start& start, std::optional<float> background) {
  // A warm start carries on from the last result, whose cut needs the last frame.
  if (std::holds_alternative<WarmStart>(start)) apply_cut();
  image_ = Image::nothing;
  measurement_.load(frame, background);
}

void Solver::measure_frame() {
  measurement_.measure(model_.on_frame(), &fit_.data()->frame);
  if (must_reweigh()) {
    setup_.weigh_voxels(measurement_.seen(), measurement_.filled(), model_, own_weight_.data(),
                        &fit_.data()->uniform_light);
  }
  // Where no view reaches, the model is the background, and no iteration changes it.
  if (model_.pixels().spans != nullptr) {
    const kernels::Extent whole = extent_of(frame_);
    device_.map(
        kernels::KeepSeen{
            measurement_.background(), {.level = 1}, model_.on_frame(), whole.columns},
        whole);
  }
}

void Solver::start(const AnyStackView& frame, const Start& start) {
  const std::shared_ptr<const kernels::FitState> fit = std::move(totals_);
  const double light = measurement_.accept(frame, fit->frame);
  const float* last_result = std::holds_alternative<WarmStart>(start) ? result() : nullptr;

  const double level = !guarded_                ? kUnguardedStart
                       : fit->uniform_light > 0 ? light / fit->uniform_light
                                                : 0;
  // The last run may have been only queued, and so not checked yet.
  const double last_light = std::isfinite(fit->result_total) ? fitted_light_ : 0;
  discard_result();
  nothing_to_fit_ = starts_bright_ = false;
  if (const auto* value = std::get_if<float>(&start)) {
    device_.map(flat(*value), setup_.stored_extent());
    starts_bright_ = *value > kBrightStart * level;
  } else if (const std::optional<PlaneSource> volume = starting_planes(start)) {
    device_.map(flat(level), setup_.stored_extent());
    const std::optional<double> in_place = import_start_in_place(start);
    const double total = in_place ? *in_place : import_start(*volume);
    starts_bright_ = total > kBrightStart * level * static_cast<double>(volume_shape_.size());
  } else if (std::holds_alternative<WarmStart>(start) && last_light > 0 && level > 0) {
    const auto keep = static_cast<float>((1 - kWarmStartFlatShare) * light / last_light);
    device_.map(kernels::Rewarm{flat(kWarmStartFlatShare * level), last_result, keep},
                setup_.stored_extent());
  } else {
    device_.map(flat(level), setup_.stored_extent());
    nothing_to_fit_ = level == 0;
  }
  // With no voxel to explain the frame, the ratio would overflow.
  if (guarded_ && fit->uniform_light == 0) nothing_to_fit_ = true;

  if (previous_) clear(previous_.data());
  device_.map(kernels::ResetFit{fit_.data()}, {});
  if (fast_) {
    voxel_floor_ = std::max(static_cast<float>(kVoxelFloor * (level * setup_.mean_gain)), FLT_MIN);
    device_.map(kernels::Fill{last_model_.data(), model_.pixels().columns, 0}, model_.pixels());
    leave_nothing_to_cut();
  }
  iterations_ = 0;
  fitted_light_ = nothing_to_fit_ ? 0 : light;
  started_ = true;
}

double Solver::import_start(const PlaneSource& volume) {
  const std::string what = named(volume.name, "the starting volume");
  Stack plane({1, volume_shape_.height, volume_shape_.width});
  bool any_light = false;
  double total = 0;
  for (Index z = 0; z < volume_shape_.depth; ++z) {
    volume.read(z, plane.mutable_view().samples());
    check_finite(plane, what, z);
    any_light = any_light || std::ranges::max(plane.view().samples()) > 0;
    total = std::accumulate(plane.view().data, plane.view().data + plane.shape().size(), total);
    setup_.port.write_plane(start_import(), z, plane.view().data);
  }
  if (!any_light) throw InputError(what + " has no voxel above 0, and a voxel at 0 stays there");
  return total;
}

std::optional<double> Solver::import_start_in_place(const Start& start) {
  kernels::ImportVolume import = start_import();
  if (const auto* on_gpu = std::get_if<CardStackView>(&start)) import.source = on_gpu->data;
  const auto* on_host = std::get_if<StackView>(&start);
  if (on_host != nullptr && device_.runs_on_host()) import.source = on_host->data;
  if (import.source == nullptr) return std::nullopt;
  const double total = device_.sum(import.source, volume_shape_.size());
  if (!std::isfinite(total) || total <= 0) return std::nullopt;
  device_.map(import, extent_of(volume_shape_));
  device_.synchronize();  // The caller may overwrite or free its volume once the call returns.
  return total;
}

kernels::ImportVolume Solver::start_import() const {
  return {.window = setup_.port.output(),
          .lowest = guarded_ ? 0 : -INFINITY,
          .gains = setup_.gains.data(),
          .weight = weight_,
          .volume = estimate_.data()};
}

}  // namespace rldecon
