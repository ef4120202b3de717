#pragma once

#include <optional>

#include "rldecon/plan.hpp"
#include "src/convolve/convolver.hpp"
#include "src/solver/geometry.hpp"
#include "src/solver/sparse_psf.hpp"

namespace rldecon {

/// Naming a CUDA engine asks for a GPU, so that the CPU never runs in its place. Throws InputError
/// and DeviceError.
DeviceChoice device_for(const Options& options);

/// Whether it is worth reading the PSF to look for views. Without a support, a view's grid is no
/// smaller than the frame's. A CUDA engine that is named keeps the full grid.
bool may_use_views(const Options& options);

/// What is known of a PSF's kernels before a plan is made with them.
struct KernelSurvey {
  Shape psf;
  /// They are zero outside this.
  Box part;
  /// Null unless they are sparse, and the options may use views.
  std::shared_ptr<const SparsePsf> sparse;
};

/// All that is decided about a plan before it allocates: its device, its convolver and its batch.
struct PlanDesign {
  /// The options have been checked. Throws InputError and DeviceError.
  PlanDesign(const KernelSurvey& kernels, Point psf_origin, Shape frame, const Options& options);

  /// Whether it has views, and on a GPU they pass their check. Warns or throws DeviceError if they
  /// fail it.
  [[nodiscard]] bool has_sound_views(const Options& options) const;
  /// It has no kernels yet. Throws DeviceError and OutOfMemory.
  [[nodiscard]] Engine make_engine(const Options& options) const;

  Point origin;
  Geometry geometry;
  DeviceChoice device;
  /// Set if it runs on views.
  std::optional<Patches> patches;
  PlanOutline outline;

 private:
  [[nodiscard]] bool on_host() const { return device.device.kind == DeviceKind::cpu; }
  [[nodiscard]] std::size_t device_memory() const;
  [[nodiscard]] std::size_t bytes(const Geometry& candidate, const Options& options,
                                  int batch) const;
  void consider_views(const SparsePsf& psf, const Options& options);
  [[nodiscard]] int choose_batch(const Options& options) const;
};

}  // namespace rldecon
