// What a whole plan costs on the double: memory, calls and traffic.
#include <algorithm>

#include "rldecon/rldecon.hpp"
#include "src/cuda/backend.hpp"
#include "src/verify/simulation.hpp"
#include "tests/cuda/on_double/fresh_double.hpp"

namespace rldecon {
namespace {

using cuda_double::counters;

constexpr Shape kHeadlinePlane{1, 2048, 2048};
constexpr Index kHeadlineDepth = 41;
constexpr double kHeadlinePlaneBytes = kHeadlinePlane.size() * sizeof(float);
/// Every block of a sweep does the same, but for those with the last, unpaired plane.
constexpr unsigned kSampling = 512;

Options on_card(CudaEngine engine) { return {.device = {DeviceKind::cuda}, .cuda_engine = engine}; }

/// What the double counts for the convolutions of one iteration at the headline size.
cuda_double::Counters headline_update(Shape box, bool weighted) {
  const cuda_double::FreshDouble fresh({.count_traffic = true, .block_sampling = kSampling});
  const auto engine = cuda::make_engine({kHeadlineDepth, kHeadlinePlane, box, kHeadlinePlane}, 0,
                                        CudaEngine::fused);
  const DeviceMemory image = engine->allocate(kHeadlinePlane.size() * sizeof(float));
  const DeviceMemory estimate = engine->allocate(engine->layout().size() * sizeof(float));
  auto* voxels = static_cast<float*>(estimate.get());
  engine->update(static_cast<float*>(image.get()), {voxels, weighted ? voxels : nullptr}, true);
  engine->synchronize();
  return counters();
}

TEST_CASE("The fused engine moves under 8 volumes in 5 launches with no bank conflict") {
  const cuda_double::Counters counts = headline_update(kHeadlinePlane, false);
  const double volumes =
      static_cast<double>(counts.global_bytes) / kHeadlinePlaneBytes / kHeadlineDepth;
  CAPTURE(volumes);
  CHECK(volumes > 7.5);  // the sweeps' own share: less means that the double has missed something
  CHECK(volumes < 8);
  CHECK(counts.kernels == 5);
  CHECK(counts.uncoalesced == 0);
  CHECK(counts.bank_conflicts == 0);
}

TEST_CASE("The fused engine moves under 3 volumes for a disc of radius 230") {
  const cuda_double::Counters counts = headline_update({1, 461, 461}, true);
  const double volumes =
      static_cast<double>(counts.global_bytes) / kHeadlinePlaneBytes / kHeadlineDepth;
  CAPTURE(volumes);
  CHECK(volumes < 3);
}

TEST_CASE("No length of the fused engine has a bank conflict or an uncoalesced access") {
  const Index side = GENERATE(256, 512, 1024, 4096);
  const cuda_double::FreshDouble fresh({.count_traffic = true, .block_sampling = 4096});
  const Shape grid{1, side, side};
  const auto engine = cuda::make_engine({2, grid, grid, grid}, 0, CudaEngine::fused);
  const DeviceMemory image = engine->allocate(grid.size() * sizeof(float));
  const DeviceMemory estimate = engine->allocate(engine->layout().size() * sizeof(float));
  engine->update(static_cast<float*>(image.get()), {static_cast<float*>(estimate.get())}, true);
  engine->synchronize();
  CHECK(counters().global_bytes > 0);
  CHECK(counters().uncoalesced == 0);
  CHECK(counters().bank_conflicts == 0);
}

TEST_CASE("The headline size is planned into a 4 GB card") {
  const CudaEngine engine = GENERATE(CudaEngine::cufft, CudaEngine::fused);
  // A card's own context takes a few hundred megabytes of the 4 GB.
  constexpr std::size_t kFree = 3'500'000'000;
  const cuda_double::FreshDouble fresh(
      {.memory = kFree, .work_area_share = 4, .block_sampling = UINT32_MAX});
  const PlaneSource point{{kHeadlineDepth, 1, 1},
                          [](Index, std::span<float> plane) { plane[0] = 1; }};
  Options options = on_card(engine);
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
  const verify::Simulation simulation({.volume = fused ? Shape{1, 256, 256} : Shape{3, 31, 37}});
  Options options = on_card(fused ? CudaEngine::fused : CudaEngine::cufft);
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
  const verify::Simulation simulation({.volume = fused ? Shape{1, 256, 256} : Shape{3, 31, 37}});
  const Stack frame = simulation.frame();
  Options options = on_card(fused ? CudaEngine::fused : CudaEngine::cufft);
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
