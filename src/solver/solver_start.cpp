#include <algorithm>
#include <cmath>
#include <numeric>
#include <utility>

#include "rldecon/error.hpp"
#include "src/base/box.hpp"
#include "src/base/stack_checks.hpp"
#include "src/solver/camera.hpp"
#include "src/solver/solver.hpp"
#include "src/solver/support.hpp"

namespace rldecon {
namespace {

/// The start of the tf and flfm conventions.
constexpr double kUnguardedStart = 0.5;

/// The share of a warm start's light that is spread evenly, so that a voxel that the last frame
/// drove to zero can light up. On simulated cells, more than this worsens the fit and does not
/// improve their traces.
constexpr double kWarmStartFlatShare = 0.03;

/// No engine pads a volume's height or width by more.
constexpr Index kLargestPadding = 32;

/// Otherwise every voxel's light lands on pixels in the fit, and A'M is 1.
bool needs_weights(const Geometry& geometry, const Options& options) {
  return geometry.boundary == Boundary::pad || has_mask(options) || options.saturation ||
         has_support(options);
}

std::vector<float> for_each_slice(const std::vector<double>& gains, Index depth, bool inverse) {
  std::vector<float> factors;
  for (const double gain : gains) {
    factors.insert(factors.end(), depth, static_cast<float>(inverse && gain > 0 ? 1 / gain : gain));
  }
  return factors;
}

std::optional<PlaneSource> starting_planes(const Start& start) {
  if (const auto* planes = std::get_if<PlaneSource>(&start)) return *planes;
  if (const auto* on_host = std::get_if<StackView>(&start)) return planes_of(*on_host);
  if (const auto* on_gpu = std::get_if<CardStackView>(&start)) return planes_of(*on_gpu);
  return std::nullopt;
}

}  // namespace

Solver::Solver(const Engine& engine, const Geometry& geometry, const Options& options,
               const std::vector<double>& gains)
    : device_(*engine.device),
      convolver_(*engine.convolver),
      frame_(geometry.frame()),
      box_(geometry.box()),
      volume_shape_(geometry.volume_shape()),
      layout_(convolver_.layout()),
      convention_(options.psf.convention),
      guarded_(convention_ == Convention::centered),
      method_(method_of(options)),
      mean_gain_(std::reduce(gains.begin(), gains.end()) / static_cast<double>(gains.size())),
      tv_weight_(options.tv_weight),
      tracks_divergence_(options.track_divergence || method_ == Method::momentum),
      measurement_(device_, geometry, options),
      model_(device_, geometry),
      port_(device_, layout_, geometry, options),
      gains_(device_, for_each_slice(gains, box_.depth, /*inverse=*/false)),
      inverse_gains_(device_, for_each_slice(gains, box_.depth, /*inverse=*/true)),
      fit_(device_, 1),
      host_fits_(device_, 1),
      estimate_(device_, layout_.size()),
      weight_(device_, needs_weights(geometry, options) ? layout_.size() : 0),
      regularised_weight_(device_, tv_weight_ > 0 ? layout_.size() : 0),
      previous_(device_, method_ != Method::plain ? layout_.size() : 0) {
  if (method_ == Method::fast) fast_.emplace(device_, frame_, measurement_, model_, fit_.data());
  const double uniform_light =
      std::accumulate(gains.begin(), gains.end(), 0.0) * static_cast<double>(box_.size());
  device_.upload(&fit_.data()->uniform_light, &uniform_light, sizeof uniform_light);
  if (has_support(options)) confine_to_support(geometry, options);
  // With a saturation level, the mask is not known until there is a frame.
  if (weight_ && !options.saturation) weigh_voxels();
}

Workload Solver::workload(const Geometry& geometry, const Options& options, bool on_host) {
  const Shape box = geometry.box();
  const Shape padded{box.depth, box.height + kLargestPadding, box.width + kLargestPadding};
  const Method method = method_of(options);
  return {.kernels = geometry.kernels,
          .grid = geometry.grid(),
          .box = box,
          .image = geometry.image(),
          .solver_volumes = 1 + int{needs_weights(geometry, options)} +
                            int{method != Method::plain} + int{options.tv_weight > 0},
          .solver_bytes =
              Measurement::bytes(geometry.frame(), options, on_host) + ModelImage::bytes(geometry) +
              (on_host ? 0 : VolumePort::bytes(geometry, options.overlap_transfers)) +
              (has_support(options) ? float_bytes(padded.size()) : 0) +
              (method == Method::fast ? float_bytes(geometry.frame().size()) : 0) +
              float_bytes(2 * geometry.kernels * box.depth) + sizeof(kernels::FitState)};
}

void Solver::confine_to_support(const Geometry& geometry, const Options& options) {
  support_ = {device_, support_bands() * layout_.band_size};
  const Point corner = geometry.point(&GridAxis::box_start);
  std::vector<float> plane;
  for (Index z = 0; z < box_.depth; ++z) {
    plane.clear();
    for_each_point({{corner.z + z, corner.y, corner.x}, {1, box_.height, box_.width}},
                   [&](Point at) { plane.push_back(in_support(options, at) ? 1 : 0); });
    port_.write_plane({.window = port_.whole(), .volume = support_.data()}, z, plane.data());
  }

  device_.map(kernels::Fill{weight_.data(), layout_.band_size, 1}, stored_extent());
  device_.map(
      kernels::SensitivityToWeight{layout_, support_.data(), support_bands(), weight_.data()},
      stored_extent());
  device_.map(flat(1), stored_extent());
  convolver_.project(estimate_.data(), model_.for_convolver());
  model_.from_convolver({}, &fit_.data()->model_maximum);
  measurement_.drop_unlit(model_.on_frame(), &fit_.data()->model_maximum);
}

/// weight = 1 / A'M.
void Solver::weigh_voxels() {
  measurement_.keep_seen({.level = 1}, model_.on_frame());
  model_.to_convolver();
  convolver_.back_project(model_.for_convolver(), weight_.data());
  device_.map(
      kernels::SensitivityToWeight{layout_, support_.data(), support_bands(), weight_.data()},
      stored_extent());
  device_.reduce(kernels::UniformLight{layout_, weight_.data(), gains_.data()}, stored_extent(),
                 &fit_.data()->uniform_light);
}

/// The weights leave out a frame's saturated pixels. On a GPU, making them again takes less than
/// waiting to learn whether it has any.
bool Solver::must_reweigh() {
  if (!measurement_.can_saturate()) return false;
  if (!device_.runs_on_host()) return true;
  const bool clean = await_fit()->frame.unsaturated == static_cast<double>(frame_.size());
  return !(std::exchange(weights_reusable_, clean) && clean);
}

kernels::FillActive Solver::flat(double level) const {
  return {layout_, weight_.data(), gains_.data(), static_cast<float>(level), estimate_.data()};
}

void Solver::clear(float* volume) {
  device_.map(kernels::Fill{volume, layout_.band_size, 0}, stored_extent());
}

void Solver::start(const AnyStackView& frame, const Start& start) {
  // A warm start carries on from the last result, whose cut needs the last frame.
  const float* last_result = std::holds_alternative<WarmStart>(start) ? result() : nullptr;
  image_ = Image::nothing;
  measurement_.load(frame, model_.on_frame(), &fit_.data()->frame);
  if (must_reweigh()) weigh_voxels();
  const std::shared_ptr<const kernels::FitState> fit = await_fit();
  const double light = measurement_.accept(frame, fit->frame);

  const double level = !guarded_                ? kUnguardedStart
                       : fit->uniform_light > 0 ? light / fit->uniform_light
                                                : 0;
  // The last run may have been only queued, and so not checked yet.
  const double last_light = std::isfinite(fit->result_total) ? fitted_light_ : 0;
  discard_result();
  nothing_to_fit_ = false;
  if (const auto* value = std::get_if<float>(&start)) {
    device_.map(flat(*value), stored_extent());
  } else if (const std::optional<PlaneSource> volume = starting_planes(start)) {
    device_.map(flat(level), stored_extent());
    if (!import_start_in_place(start)) import_start(*volume);
  } else if (std::holds_alternative<WarmStart>(start) && last_light > 0 && level > 0) {
    const auto keep = static_cast<float>((1 - kWarmStartFlatShare) * light / last_light);
    device_.map(kernels::Rewarm{flat(kWarmStartFlatShare * level), last_result, keep},
                stored_extent());
  } else {
    device_.map(flat(level), stored_extent());
    nothing_to_fit_ = level == 0;
  }
  // With no voxel to explain the frame, the ratio would overflow.
  if (guarded_ && fit->uniform_light == 0) nothing_to_fit_ = true;

  if (previous_) clear(previous_.data());
  device_.map(kernels::ResetFit{fit_.data()}, {});
  if (fast_) fast_->start(level * mean_gain_);
  iterations_ = 0;
  fitted_light_ = nothing_to_fit_ ? 0 : light;
  started_ = true;
}

void Solver::import_start(const PlaneSource& volume) {
  const std::string what = named(volume.name, "the starting volume");
  if (volume.shape != volume_shape_) {
    throw InputError(what + " is " + to_string(volume.shape) + ", but the result will be " +
                     to_string(volume_shape_));
  }
  Stack plane({1, volume_shape_.height, volume_shape_.width});
  bool any_light = false;
  for (Index z = 0; z < volume_shape_.depth; ++z) {
    volume.read(z, plane.mutable_view().samples());
    check_finite(plane, what, z);
    any_light = any_light || std::ranges::max(plane.view().samples()) > 0;
    port_.write_plane(start_import(), z, plane.view().data);
  }
  if (!any_light) throw InputError(what + " has no voxel above 0, and a voxel at 0 stays there");
}

bool Solver::import_start_in_place(const Start& start) {
  kernels::ImportVolume import = start_import();
  const auto take = [&](const auto* volume) {
    if (volume != nullptr && volume->shape == volume_shape_) import.source = volume->data;
  };
  take(std::get_if<CardStackView>(&start));
  if (device_.runs_on_host()) take(std::get_if<StackView>(&start));
  if (import.source == nullptr) return false;
  const double total = device_.sum(import.source, volume_shape_.size());
  if (!std::isfinite(total) || total <= 0) return false;
  device_.map(import, extent_of(volume_shape_));
  return true;
}

kernels::ImportVolume Solver::start_import() const {
  return {.window = port_.output(),
          .lowest = guarded_ ? 0 : -INFINITY,
          .gains = gains_.data(),
          .weight = weight_.data(),
          .volume = estimate_.data()};
}

}  // namespace rldecon
