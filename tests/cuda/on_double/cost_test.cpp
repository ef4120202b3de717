// What a whole plan costs on the test double: memory, calls and traffic.
#include <algorithm>

#include "rldecon/rldecon.hpp"
#include "src/convolve/cuda/engine.hpp"
#include "src/device/cuda/backend.hpp"
#include "src/verify/simulation.hpp"
#include "tests/cuda/on_double/fresh_double.hpp"

namespace rldecon {
namespace {

using cuda_double::counters;

constexpr Shape kHeadlinePlane{1, 2048, 2048};
constexpr Index kHeadlineDepth = 41;
constexpr double kHeadlinePlaneBytes = kHeadlinePlane.size() * sizeof(float);

Options on_gpu(CudaEngine engine) { return {.device = {DeviceKind::cuda}, .cuda_engine = engine}; }

/// What the test double counts for the convolutions of one iteration.
cuda_double::Counters count_update(const cuda_double::Settings& settings, const Workload& job,
                                   CudaEngine kind = CudaEngine::fused, int volumes = 1) {
  const cuda_double::FreshDouble fresh(settings);
  const auto engine = cuda::make_engine(job, 0, kind);
  const DeviceMemory image = engine.device->allocate(job.grid.size() * sizeof(float));
  const DeviceMemory estimate =
      engine.device->allocate(engine.convolver->layout().size() * sizeof(float));
  auto* pixels = static_cast<float*>(image.get());
  auto* voxels = static_cast<float*>(estimate.get());
  engine.full_grid().update(
      pixels, {voxels, volumes > 1 ? voxels : nullptr, volumes > 2 ? voxels : nullptr, pixels},
      true);
  engine.device->synchronize();
  return counters();
}

cuda_double::Settings counting(unsigned sampling, int architecture = 90) {
  return {.architecture = architecture, .count_traffic = true, .block_sampling = sampling};
}

double volumes_moved(const cuda_double::Counters& counts, Shape grid) {
  return static_cast<double>(counts.global_bytes) /
         static_cast<double>(kHeadlineDepth * grid.size() * sizeof(float));
}

TEST_CASE("The fused engine moves under 8 volumes in 5 launches on the commonest sensors") {
  const Shape grid = GENERATE(Shape{1, 2048, 2048}, Shape{1, 2304, 2304}, Shape{1, 2160, 2560});
  // One block of rows from each plane stands for the others, which do the same.
  const auto sampling = static_cast<unsigned>(grid.height / 4);
  const cuda_double::Counters counts =
      count_update(counting(sampling), {kHeadlineDepth, grid, grid, grid});
  const double volumes = volumes_moved(counts, grid);
  CAPTURE(to_string(grid), volumes);
  // the sweeps' own share: less means that the test double has missed something
  CHECK(volumes > 7.5);
  CHECK(volumes < 8);
  CHECK(counts.kernels == 5);
  CHECK(counts.uncoalesced == 0);
}

TEST_CASE("The fused engine moves under 3 volumes for a disc of radius 230") {
  const Workload job{kHeadlineDepth, kHeadlinePlane, {1, 461, 461}, kHeadlinePlane};
  const double volumes =
      volumes_moved(count_update(counting(1024), job, CudaEngine::fused, 2), job.grid);
  CAPTURE(volumes);
  CHECK(volumes < 3);
}

TEST_CASE("No power of two has a bank conflict or an uncoalesced access in the fused engine") {
  const Index side = GENERATE(256, 512, 1024, 2048, 4096);
  const Shape grid{1, side, side};
  const cuda_double::Counters counts = count_update(counting(4096), {2, grid, grid, grid});
  CAPTURE(side);
  CHECK(counts.global_bytes > 0);
  CHECK(counts.uncoalesced == 0);
  CHECK(counts.bank_conflicts == 0);
}

/// A signed index of 32 bits would fault, and an unsigned one would fall short of the end.
TEST_CASE("Both engines reach the end of a volume of over 2^32 voxels") {
  constexpr std::size_t kGigabyte = std::size_t{1} << 30;
  constexpr Shape kGrid{1, 1024, 4096};
  const CudaEngine kind = GENERATE(CudaEngine::cufft, CudaEngine::fused);
  const cuda_double::Counters counts = count_update({.memory = 80 * kGigabyte,
                                                     .architecture = 90,
                                                     .block_sampling = UINT32_MAX,
                                                     .watched_bytes = 8 * kGigabyte},
                                                    {1100, kGrid, kGrid, kGrid}, kind, 3);
  CHECK(counts.reach.size() >= 7);
  for (const auto& [site, reach] : counts.reach) {
    CAPTURE(to_string(kind), site.first);
    CHECK(reach > 0.99);
  }
}

TEST_CASE("The headline size is planned into a 4 GB GPU") {
  const CudaEngine engine = GENERATE(CudaEngine::cufft, CudaEngine::fused);
  // A GPU's own context takes a few hundred megabytes of the 4 GB.
  constexpr std::size_t kFree = 3'500'000'000;
  const cuda_double::FreshDouble fresh(
      {.memory = kFree, .work_area_share = 4, .block_sampling = UINT32_MAX});
  const PlaneSource point{{kHeadlineDepth, 1, 1},
                          [](Index, std::span<float> plane) { plane[0] = 1; }};
  Options options = on_gpu(engine);
  options.boundary = Boundary::wrap;
  options.overlap_transfers = true;
  Plan plan(point, kHeadlinePlane, options);
  plan.synchronize();
  CHECK(plan.outline().grid == kHeadlinePlane);
  CHECK(plan.engine().name == to_string(engine));
  CHECK(plan.engine().bytes > 2 * kHeadlineDepth * kHeadlinePlaneBytes);
  CHECK(plan.engine().bytes < kFree);
}

TEST_CASE("Iterations neither allocate nor synchronise") {
  const bool fused = GENERATE(false, true);
  const cuda_double::FreshDouble fresh;
  const verify::Simulation simulation({.volume = fused ? Shape{1, 64, 64} : Shape{3, 31, 37}});
  Options options = on_gpu(fused ? CudaEngine::fused : CudaEngine::cufft);
  options.accelerate = !fused;
  options.tv_weight = fused ? 0 : 0.002F;
  Plan plan(simulation.psf(), simulation.frame_shape(), options);
  plan.start(simulation.frame());
  plan.synchronize();
  const cuda_double::Counters before = counters();
  plan.iterate(3);
  CHECK(counters().allocations == before.allocations);
  CHECK(counters().synchronizations == before.synchronizations);
  CHECK(counters().kernels == before.kernels);
  plan.synchronize();
  CHECK(counters().allocations == before.allocations);
  CHECK(counters().kernels > before.kernels);
}

TEST_CASE("Any allocation may fail without a leak or a wrong kind of error") {
  const bool fused = GENERATE(false, true);
  const verify::Simulation simulation({.volume = fused ? Shape{1, 64, 64} : Shape{3, 31, 37}});
  const Stack frame = simulation.frame();
  Options options = on_gpu(fused ? CudaEngine::fused : CudaEngine::cufft);
  options.accelerate = !fused;
  const std::size_t needed = [&] {
    const cuda_double::FreshDouble fresh({.block_sampling = UINT32_MAX});
    return Plan(simulation.psf(), frame.shape(), options).outline().bytes;
  }();
  int failures = 0;
  for (std::int64_t nth = 1;; ++nth) {
    const cuda_double::FreshDouble fresh(
        {.failing_allocation = nth, .block_sampling = fused ? UINT32_MAX : 1});
    try {
      Plan plan(simulation.psf(), frame.shape(), options);
      if (!fused) plan.run(frame, {.iterations = 1});
    } catch (const OutOfMemory& error) {
      ++failures;
      CHECK(error.bytes_needed() >= needed);
    }
    CHECK(cuda_double::violation().empty());
    if (counters().allocations < nth) break;
  }
  CHECK(failures > 5);
}

}  // namespace
}  // namespace rldecon
