// Views on the test double: what they cost, their check, and two GPUs.
#include <future>

#include "rldecon/rldecon.hpp"
#include "src/base/box.hpp"
#include "src/convolve/cuda/engine.hpp"
#include "src/verify/benchmark.hpp"
#include "src/verify/compare.hpp"
#include "tests/cuda/gpu/checks.hpp"
#include "tests/cuda/gpu/view_job.hpp"
#include "tests/cuda/on_double/fresh_double.hpp"

namespace rldecon {
namespace {

using gpu_checks::ViewJob;

TEST_CASE("Views move each matrix once for a batch and each spectrum once") {
  constexpr int kFrames = 8;
  const cuda_double::FreshDouble fresh(
      {.architecture = 90, .count_traffic = true, .block_sampling = 211});
  Workload job{.kernels = 41,
               .grid = {1, 576, 576},
               .box = {1, 461, 461},
               .image = {1, 2048, 2048},
               .batch = kFrames};
  for_each_point({{}, {1, 3, 3}}, [&](Point at) {
    job.views.push_back({{0, 136 + 600 * at.y, 136 + 600 * at.x}, job.grid});
  });
  const Engine engine = cuda::make_engine(job, 0, CudaEngine::automatic);
  const Index voxels = engine.convolver->layout().size();
  const DeviceArray<float> image(*engine.device, job.image.size());
  const DeviceArray<float> volume(*engine.device, voxels);
  // The fast method's rule, which moves the most. The results are garbage, so all can share.
  const Operands frame{image.data(), {volume.data(), volume.data(), volume.data(), image.data()}};
  engine.convolver->update_batch(std::vector(kFrames, frame), true);
  engine.device->synchronize();

  const Index products = 2 * Index{sizeof(float2)} * 576 * 289 * (41 * 9 + kFrames * (41 + 9));
  const Index update = kFrames * float_bytes(5 * voxels + 41 * (job.box.size() + job.grid.size()));
  const Index placing = kFrames * float_bytes(4 * job.grid.size() * 9);
  const cuda_double::Counters counts = cuda_double::counters();
  const double megabytes_a_frame = static_cast<double>(counts.global_bytes) / kFrames / 1e6;
  const double against_least =
      static_cast<double>(counts.global_bytes) / static_cast<double>(products + update + placing);
  CAPTURE(megabytes_a_frame, against_least);
  CHECK(against_least > 1);
  // A box's rows begin anywhere in a sector, which adds a quarter to most of the update's accesses.
  CHECK(against_least < 1.1);
  CHECK(counts.kernels == 5);
  CHECK(counts.uncoalesced == 0);
  CHECK(counts.bank_conflicts == 0);
}

TEST_CASE("A batch on views shares its launches and waits only at its two ends") {
  const cuda_double::FreshDouble fresh;
  ViewJob job(41, 3, 3, 2, 8);
  job.options.method = Method::fast;
  job.options.track_divergence = false;
  job.options.batch = 8;
  Plan plan = job.plan();
  REQUIRE(plan.outline().views == 9);
  const auto cost_of = [&](std::size_t frames, int iterations) {
    std::vector<AnyStackView> batch;
    for (std::size_t i = 0; i < frames; ++i) batch.emplace_back(job.images[i].view());
    plan.synchronize();
    cuda_double::reset({});
    plan.run_batch(batch, {.iterations = iterations});
    return cuda_double::counters();
  };
  const cuda_double::Counters one = cost_of(8, 1);
  const cuda_double::Counters two = cost_of(8, 2);
  const auto launches = two.kernels + two.transforms - one.kernels - one.transforms;
  CAPTURE(launches, two.kernels - one.kernels, one.kernels);
  CHECK(launches <= 4 * 8);
  CHECK(cost_of(1, 2).kernels == two.kernels);
  CHECK(two.synchronizations == 2);
}

TEST_CASE("Views that disagree with the full grid are named and replaced, or are an error") {
  const bool wrong = GENERATE(false, true);
  const cuda_double::FreshDouble fresh({.transform_noise = wrong ? 1e-5 : 3e-7});
  ViewJob job(2, 2, 2, 3, 1);
  job.options.views = Views::automatic;
  std::string warnings;
  job.options.warn = [&](const std::string& warning) { warnings += warning; };
  CHECK(job.plan().outline().views == (wrong ? 0 : 4));
  const verify::BenchmarkJob timed{.volume = job.psf.shape(),
                                   .psf = planes_of(job.psf),
                                   .options = job.options,
                                   .warm_iterations = 1};
  const auto finding = ContainsSubstring("views differ from the full grid");
  if (!wrong) {
    CHECK(verify::benchmark(timed).outline.views == 4);
    CHECK_THAT(warnings, !finding);
    job.options.cuda_engine = CudaEngine::cufft;
    CHECK(job.plan().outline().views == 0);
    return;
  }
  CHECK_THAT(warnings, finding);
  CHECK_THROWS_WITH(verify::benchmark(timed), finding);
  // The selftest insists on views too.
  job.options.views = Views::on;
  CHECK_THROWS_WITH(job.plan(), finding);
}

TEST_CASE("A fused engine that disagrees is named, and fails a benchmark") {
  const cuda_double::FreshDouble fresh({.transform_noise = 3e-5});
  std::string warnings;
  const verify::BenchmarkJob job{
      .volume = {1, 64, 64},
      .options = {.device = {DeviceKind::cuda},
                  .warn = [&](const std::string& warning) { warnings += warning; }}};
  const verify::Simulation simulation({.volume = job.volume});
  CHECK(Plan(simulation.psf(), job.volume, job.options).engine().name == "cufft");
  CHECK_THAT(warnings, ContainsSubstring("differs from cuFFT"));
  CHECK_THROWS_WITH(verify::benchmark(job), ContainsSubstring("differs from cuFFT"));
}

TEST_CASE("Views on two GPUs work from two threads") {
  const cuda_double::FreshDouble fresh({.gpus = 2});
  const auto error_on = [](int gpu) {
    ViewJob job(2, 2, 2, 5, 2);
    job.options.device.index = gpu;
    return job.error();
  };
  auto second = std::async(std::launch::async, error_on, 1);
  CHECK(error_on(0) < gpu_checks::kPromisedAccuracy);
  CHECK(second.get() < gpu_checks::kPromisedAccuracy);
  CHECK(cuda_double::violation().empty());
}

TEST_CASE(
    "Views that the GPU has no room for give way to the full grid, unless they are asked for") {
  // The first few are cuFFT's tables, for which a smaller plan is tried.
  const cuda_double::Settings full{.failing_allocation = 10};
  const cuda_double::FreshDouble fresh(full);
  ViewJob job(2, 2, 2, 3, 1);
  CHECK_THROWS_AS(job.plan(), OutOfMemory);
  job.options.views = Views::automatic;
  std::string warnings;
  job.options.warn = [&](const std::string& warning) { warnings += warning; };
  cuda_double::reset(full);
  CHECK(job.plan().outline().views == 0);
  CHECK_THAT(warnings, ContainsSubstring("do not fit"));
}

TEST_CASE("A plan on views survives any allocation's failing as its batch grows") {
  const cuda_double::FreshDouble fresh;
  const ViewJob job(2, 2, 2, 3, 1);
  const std::vector<AnyStackView> batch(3, job.images[0].view());
  Plan plan = job.plan();
  CHECK(plan.engine().bytes <= plan.outline().bytes);
  plan.run(job.images[0], {.iterations = 1});
  const Stack expected = plan.volume();
  for (const int nth : {1, 2, 3, 4}) {
    cuda_double::reset({.failing_allocation = nth});
    CHECK_THROWS_AS(plan.run_batch(batch, {.iterations = 1}), OutOfMemory);
    plan.run(job.images[0], {.iterations = 1});
    CHECK(verify::relative_l2(plan.volume(), expected) == 0);
  }
}

}  // namespace
}  // namespace rldecon
