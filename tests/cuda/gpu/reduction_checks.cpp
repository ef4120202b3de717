// Queued runs and the reductions behind the sinks, against the volumes that plain runs give.
#include <algorithm>
#include <cmath>

#include "src/base/box.hpp"
#include "src/solver/plan_internals.hpp"
#include "src/verify/compare.hpp"
#include "src/verify/simulation.hpp"
#include "tests/cuda/gpu/checks.hpp"

namespace rldecon::gpu_checks {
namespace {

constexpr int kQueuedFrames = 3;

/// Every frame is queued before any result is looked at, as far ahead as a pipeline could be.
double queued_reduction_error(CudaEngine kind, Shape shape) {
  const verify::Simulation simulation({.volume = shape, .frames = kQueuedFrames});
  Plan plan(simulation.psf(), simulation.frame_shape(),
            {.device = {DeviceKind::cuda}, .cuda_engine = kind, .overlap_uploads = true});
  ComputeDevice& device = PlanInternals::device(plan);
  // One label is the first plane in single voxels, which takes several levels of sums. One is
  // empty.
  std::vector<std::vector<kernels::VoxelRun>> runs{{}, {}, {{1, 5, 3, 9}}};
  for_each_point({{}, {1, shape.height, shape.width}}, [&](Point at) {
    runs[0].push_back({0, static_cast<int>(at.y), static_cast<int>(at.x), 1});
  });
  MaximumProjection projection(device, shape);
  RunningMoments moments(device, shape);
  LabelSums labels(device, runs);
  std::vector<std::shared_ptr<const float>> images;
  std::vector<std::shared_ptr<const double>> sums;
  Stack pinned = plan.host_stack(simulation.frame_shape());
  for (int time = 0; time < kQueuedFrames; ++time) {
    std::ranges::copy(simulation.frame(time).view().samples(), pinned.mutable_view().data);
    (void)PlanInternals::queue_run(plan, pinned, {.iterations = 1});
    const DeviceVolume volume = PlanInternals::result(plan, {{}, shape});
    images.push_back(projection.queue(volume, 0, shape.depth));
    sums.push_back(labels.queue(volume));
    moments.add(volume);
  }
  std::vector<kernels::Moments> last_plane(shape.plane_size());
  moments.read_plane(shape.depth - 1, last_plane);

  // A sum, unlike a maximum, keeps a NaN.
  double error = 0;
  const Shape plane{1, shape.height, shape.width};
  std::vector<Stack> volumes;
  for (int time = 0; time < kQueuedFrames; ++time) {
    plan.run(simulation.frame(time), {.iterations = 1});
    const StackView volume = volumes.emplace_back(plan.volume());
    Stack largest(plane);
    for_each_point({{}, shape}, [&](Point at) {
      float& pixel = largest.mutable_view()(0, at.y, at.x);
      pixel = std::max(pixel, volume(at.z, at.y, at.x));
    });
    const double* sum = sums[time].get();
    error += verify::relative_l2({images[time].get(), plane}, largest) +
             std::abs(sum[0] / verify::total({volume.data, plane}) - 1) + std::abs(sum[1]) +
             std::abs(sum[2] / verify::total({&volume(1, 5, 3), {1, 1, 9}}) - 1);
  }
  Stack actual({3, shape.height, shape.width});
  Stack expected(actual.shape());
  for (Index i = 0; i < plane.size(); ++i) {
    kernels::Moments own{};
    for (const Stack& volume : volumes) {
      own.mean += double{volume.view().plane(shape.depth - 1)[i]} / kQueuedFrames;
    }
    for (const Stack& volume : volumes) {
      const double value = volume.view().plane(shape.depth - 1)[i];
      own = {own.mean, own.squares + std::pow(value - own.mean, 2), std::max(own.maximum, value)};
    }
    for (const auto& [target, voxel] :
         {std::pair{&actual, last_plane[i]}, std::pair{&expected, own}}) {
      target->mutable_view().plane(0)[i] = static_cast<float>(voxel.mean);
      target->mutable_view().plane(1)[i] = static_cast<float>(std::sqrt(voxel.squares));
      target->mutable_view().plane(2)[i] = static_cast<float>(voxel.maximum);
    }
  }
  return error + verify::relative_l2(actual, expected);
}

}  // namespace

GpuChecks reduction_checks() {
  GpuChecks checks;
  for (const CudaEngine kind : {CudaEngine::cufft, CudaEngine::fused}) {
    const Shape shape = kind == CudaEngine::fused ? Shape{2, 256, 256} : Shape{3, 31, 37};
    checks.push_back({"queued frames reduce to their own volumes' results", kind,
                      [=] { return queued_reduction_error(kind, shape); }});
  }
  return checks;
}

}  // namespace rldecon::gpu_checks
