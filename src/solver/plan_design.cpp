#include "src/solver/plan_design.hpp"

#include <algorithm>
#include <cmath>

#include "rldecon/error.hpp"
#include "src/base/host_memory.hpp"
#include "src/base/stack_checks.hpp"
#include "src/convolve/cpu/engine.hpp"
#include "src/convolve/cuda/engine.hpp"
#include "src/convolve/views/cost_model.hpp"
#include "src/device/cuda/backend.hpp"
#include "src/solver/geometry.hpp"
#include "src/solver/solver_setup.hpp"

namespace rldecon {
namespace {

/// A GPU's engine has failed its check, and `remedy` takes its place.
void report_disagreement(const std::string& finding, const std::string& remedy,
                         const Options& options) {
  if (options.fails_on_disagreement || options.views == Views::on)
    throw DeviceError(finding + ". Use " + remedy + ".");
  if (options.warn) options.warn(finding + ", so this runs as with " + remedy + ".");
}

}  // namespace

DeviceChoice device_for(const Options& options) {
  const bool names_engine = options.cuda_engine != CudaEngine::automatic;
  require(options.views != Views::on || options.cuda_engine != CudaEngine::fused,
          "--engine fused works on the full grid, so it cannot have --views on");
  require(!names_engine || options.device.kind != DeviceKind::cpu,
          "--engine chooses among the CUDA engines, but the device is the CPU");
  DeviceChoice choice = choose_device(options.device);
  // Where there is no GPU to be had, asking for the first throws the reason.
  return !names_engine || choice.device.kind == DeviceKind::cuda
             ? choice
             : choose_device({DeviceKind::cuda});
}

bool may_use_views(const Options& options) {
  if (options.psf.model != Model::light_field || options.views == Views::off) return false;
  return options.views == Views::on ||
         (has_support(options) && options.cuda_engine == CudaEngine::automatic);
}

PlanDesign::PlanDesign(const KernelSurvey& kernels, Point psf_origin, Shape frame,
                       const Options& options)
    : origin(psf_origin),
      geometry(kernels.psf, kernels.part, origin, frame, options),
      device(device_for(options)) {
  if (kernels.sparse) consider_views(*kernels.sparse, options);
  outline = {.volume = geometry.volume_shape(),
             .corner = geometry.output.corner,
             .grid = geometry.grid(),
             .boundary = geometry.boundary,
             .bytes = bytes(geometry, options, std::max(options.batch, 1)),
             .views = std::ssize(geometry.views),
             .batch = options.batch > 0 ? options.batch : choose_batch(options)};
}

std::size_t PlanDesign::device_memory() const {
  return on_host() ? host_memory_limit().value_or(SIZE_MAX)
                   : cuda::examine_gpu(device.device.index).memory;
}

std::size_t PlanDesign::bytes(const Geometry& candidate, const Options& options, int batch) const {
  const Workload workload = workload_of(candidate, options, on_host(), batch);
  return on_host() ? cpu::least_bytes(workload, cpu::kernel_set_for(options.simd), options.threads)
                   : cuda::least_bytes(workload);
}

/// Small cells tell close lenslets apart, and large ones join a spot that jumps from depth to
/// depth.
void PlanDesign::consider_views(const SparsePsf& psf, const Options& options) {
  constexpr int kSmallestCell = 4;
  const bool forced = options.views == Views::on;
  const auto cost_of = [&](const Geometry& candidate) {
    return iteration_cost(workload_of(candidate, options, /*on_host=*/true, 1), on_host());
  };
  const std::size_t memory = device_memory();
  const Geometry full = geometry;
  double least = forced ? INFINITY : cost_of(full);
  for (int cell = kSmallestCell;; cell *= 2) {
    Patches grouping(psf, cell);
    // One patch shows no lenslets, so it serves only where views are forced and there is no other.
    const bool is_last = grouping.boxes().size() <= 1;
    if (grouping.boxes().empty() || (is_last && (!forced || patches))) return;
    Geometry candidate = full.on_views(grouping.boxes(), origin);
    const double cost = cost_of(candidate);
    if (cost < least && (forced || bytes(candidate, options, 1) <= memory)) {
      least = cost;
      geometry = std::move(candidate);
      patches = std::move(grouping);
    }
    if (is_last) return;
  }
}

/// Half of the memory is left for the caller's frames and volumes.
int PlanDesign::choose_batch(const Options& options) const {
  int batch = useful_batch(workload_of(geometry, options, on_host(), 1));
  if (batch == 1) return 1;
  const std::size_t allowed = device_memory() / 2;
  while (batch > 1 && bytes(geometry, options, batch) > allowed) --batch;
  return batch;
}

Engine PlanDesign::make_engine(const Options& options) const {
  const Workload workload = workload_of(geometry, options, on_host(), std::max(options.batch, 1));
  if (on_host())
    return cpu::make_engine(workload, cpu::kernel_set_for(options.simd), options.threads);
  Engine engine = cuda::make_engine(workload, device.device.index, options.cuda_engine);
  if (engine.replaces_a_wrong_one) report_disagreement(engine.reason, "--engine cufft", options);
  return engine;
}

bool PlanDesign::has_sound_views(const Options& options) const {
  if (!patches || on_host()) return patches.has_value();
  const std::string finding =
      cuda::check_views(workload_of(geometry, options, on_host(), 1), device.device.index);
  if (!finding.empty()) report_disagreement(finding, "--views off", options);
  return finding.empty();
}

}  // namespace rldecon
