// Finding GPUs, choosing an engine and fitting memory.
#include "src/device/cuda/backend.hpp"

#include <thread>

#include "rldecon/rldecon.hpp"
#include "src/convolve/cuda/engine.hpp"
#include "src/convolve/cuda/engine_trial.hpp"
#include "src/device/cuda/loaded_code.hpp"
#include "src/verify/compare.hpp"
#include "tests/cuda/gpu/checks.hpp"
#include "tests/cuda/gpu/engine_rig.hpp"
#include "tests/cuda/on_double/fresh_double.hpp"
#include "tests/support/scoped_variable.hpp"
#include "tests/support/scratch_folder.hpp"

namespace rldecon {
namespace {

using cuda_double::FreshDouble;
using gpu_checks::EngineRig;
using test::ScopedVariable;

constexpr Shape kFusedGrid{1, 64, 64};
/// The box is small to keep the test double quick.
const Workload fusable{2, kFusedGrid, {1, 20, 24}, kFusedGrid};

std::size_t bytes_needed_for(const Workload& workload, CudaEngine kind) {
  try {
    cuda::make_engine(workload, 0, kind);
  } catch (const OutOfMemory& error) {
    CHECK_THAT(error.what(), ContainsSubstring(std::to_string(error.bytes_needed()) + " bytes"));
    return error.bytes_needed();
  }
  FAIL("the job was expected not to fit");
  return 0;
}

/// Turns the cache of trials on, in a folder of its own.
struct ScratchCache {
  test::ScratchFolder folder;
  ScopedVariable home{"HOME", folder / "home"};
  ScopedVariable location{"XDG_CACHE_HOME", folder / "cache"};
  ScopedVariable switch_off{"RLDECON_NO_TRIAL_CACHE", ""};

  [[nodiscard]] std::vector<std::filesystem::path> files() const {
    std::vector<std::filesystem::path> found;
    for (const auto& entry : std::filesystem::recursive_directory_iterator(folder / "")) {
      if (entry.is_regular_file()) found.push_back(entry.path());
    }
    return found;
  }
};

/// One kernel, to keep the many trials quick.
const Workload tried{1, kFusedGrid, fusable.box, kFusedGrid};

bool is_remembered(const Workload& workload = tried, int gpu = 0) {
  const auto engine = cuda::make_engine(workload, gpu, CudaEngine::automatic);
  return engine.reason.find("remembered") != std::string::npos;
}

TEST_CASE("Each reason for having no GPU is named") {
  using Case = std::pair<cuda_double::Settings, std::string>;
  const auto [settings, reason] =
      GENERATE(Case{{.driver_version = 0}, "no CUDA driver is installed"},
               Case{{.driver_version = 11040}, "the driver supports CUDA 11.4"},
               Case{{.gpus = 0}, "no CUDA GPU was found"},
               Case{{.architecture = 70}, "compute capability 7.0, and this build needs 7.5"},
               Case{{.busy_gpus = 1}, "cuda:0 is busy"}, Case{{.cufft_installed = false}, "cuFFT"});
  const FreshDouble fresh(settings);
  const DeviceChoice choice = choose_device({});
  CHECK(choice.device.kind == DeviceKind::cpu);
  CHECK_THAT(choice.reason, ContainsSubstring(reason));
  CHECK_THROWS_WITH(choose_device({DeviceKind::cuda}), ContainsSubstring(reason));
}

TEST_CASE("A GPU that another process has is passed over and no spare one is taken") {
  const FreshDouble fresh({.gpus = 4, .busy_gpus = 2});
  CHECK(usable_cards().size() == 4);
  const DeviceChoice choice = choose_device({});
  CHECK(choice.device == Device{DeviceKind::cuda, 2});
  CHECK_THAT(choice.reason,
             ContainsSubstring("cuda:0 is busy") && ContainsSubstring("cuda:1 is busy"));
  const Stack psf = gpu_checks::random_stack({1, 64, 64}, 1);
  const Plan named(psf, psf.shape(), {.cuda_engine = CudaEngine::cufft});
  CHECK(named.engine().device.device == choice.device);
  CHECK(cuda_double::counters().claimed_gpus == std::set{2});
}

TEST_CASE("A grid that is ours to choose grows to fused lengths only for the fused engine") {
  const FreshDouble fresh;
  const auto grid = [](Shape frame, const Options& options) {
    return outline_plan({3, 31, 31}, frame, options).grid;
  };
  CHECK(grid({1, 2048, 2304}, {}) == Shape{1, 2160, 2400});
  CHECK(grid({1, 2048, 2304}, {.cuda_engine = CudaEngine::cufft}) == Shape{1, 2100, 2352});
  CHECK(grid({1, 2048, 2304}, {.device = {DeviceKind::cpu}}) == Shape{1, 2100, 2352});
  CHECK(grid({1, 2048, 4096}, {}) == Shape{1, 2100, 4200});
  CHECK(grid({1, 500, 560}, {}) == Shape{1, 576, 640});
  // A length with a large prime factor is folded onto a longer one, even when it wraps.
  CHECK(grid({1, 1021, 1200}, {.boundary = Boundary::wrap}) == Shape{1, 1080, 1200});
  CHECK(grid({1, 1231, 1000}, {.boundary = Boundary::wrap}) == Shape{1, 1280, 1000});
}

TEST_CASE("The lengths whose blocks shrink to fit sm_75 also convolve in their full blocks") {
  const FreshDouble fresh({.architecture = 86});
  for (const kernels::FusedLength& entry : kernels::kFusedLengths) {
    if (entry.length() < 1920) continue;
    // The other two have a support, which prunes the butterflies alike in a block of any size.
    const gpu_checks::GpuChecks checks = gpu_checks::fused_length_checks(entry);
    for (const gpu_checks::GpuCheck& check : std::span(checks).first(2)) {
      const verify::Check result = gpu_checks::run(check);
      INFO(to_string(result));
      CHECK(result.passed());
    }
  }
}

TEST_CASE("The automatic engine is fused only if that agrees and is faster") {
  using Case = std::tuple<cuda_double::Settings, std::string, std::string>;
  const auto [settings, name, reason] =
      GENERATE(Case{{}, "fused", "agrees with cuFFT"},
               Case{{.transform_ticks = 0}, "cufft", "agrees with cuFFT"},
               Case{{.transform_noise = 3e-5}, "cufft", "differs from cuFFT"});
  const FreshDouble fresh(settings);
  const auto engine = cuda::make_engine(fusable, 0, CudaEngine::automatic);
  CHECK(engine.convolver->name() == name);
  CHECK_THAT(engine.reason, ContainsSubstring(reason));
}

TEST_CASE("A remembered trial gives the same engine and reason without running") {
  const FreshDouble fresh(GENERATE(cuda_double::Settings{},
                                   cuda_double::Settings{.transform_ticks = 0},
                                   cuda_double::Settings{.transform_noise = 3e-5}));
  const ScratchCache cache;
  const auto first = cuda::make_engine(fusable, 0, CudaEngine::automatic);
  CHECK_THAT(first.reason, !ContainsSubstring("remembered"));
  cuda_double::reset();
  const auto second = cuda::make_engine(fusable, 0, CudaEngine::automatic);
  CHECK(second.convolver->name() == first.convolver->name());
  CHECK(second.reason == first.reason + ", as remembered from an earlier run");
  CHECK(cuda_double::counters().transforms == 0);
  REQUIRE(cache.files().size() == 1);
  CHECK(cache.files()[0].parent_path() == cache.folder / "cache/rldecon");
}

TEST_CASE("A trial is remembered only for its own GPU and driver and build and shape") {
  const FreshDouble fresh({.gpus = 2});
  const ScratchCache cache;
  CHECK_FALSE(is_remembered());
  CHECK(cuda::own_build_id().size() >= 16);
  CHECK_THAT(test::file_contents(cache.files().at(0)), ContainsSubstring(cuda::own_build_id()));
  CHECK_THAT(cuda::describe_libraries("libc.so"), ContainsSubstring("libc"));

  CHECK_FALSE(is_remembered(tried, 1));
  CHECK_FALSE(is_remembered(fusable));
  CHECK_FALSE(is_remembered({1, kFusedGrid, {1, 20, 25}, kFusedGrid}));
  CHECK_FALSE(is_remembered({1, {1, 64, 128}, tried.box, kFusedGrid}));
  cuda_double::reset({.architecture = 90});
  CHECK_FALSE(is_remembered());
  cuda_double::reset({.driver_version = 99010});
  CHECK_FALSE(is_remembered());
  cuda_double::reset({});
  // The trial takes nothing from the solver's options.
  CHECK(is_remembered({1, kFusedGrid, tried.box, kFusedGrid, 3, 100}));
}

TEST_CASE("A damaged verdict is tried again and replaced") {
  const FreshDouble fresh;
  const ScratchCache cache;
  CHECK_FALSE(is_remembered());
  const std::filesystem::path file = cache.files().at(0);
  const std::string whole = test::file_contents(file);
  std::string flipped = whole;
  flipped.at(whole.find("\n1 ") + 1) = '0';
  for (const std::string& damaged : {std::string(), whole.substr(0, whole.size() - 20), flipped}) {
    std::ofstream(file) << damaged;
    CHECK_FALSE(is_remembered());
    CHECK(is_remembered());
  }
  CHECK(cache.files().size() == 1);
}

TEST_CASE("The cache of trials falls back on the home folder and may be unwritable or off") {
  const FreshDouble fresh;
  const ScratchCache cache;
  std::ofstream(cache.folder / "cache") << "A file is in the folder's way.";
  CHECK_FALSE(is_remembered());
  std::filesystem::remove(cache.folder / "cache");
  CHECK(cache.files().empty());

  const ScopedVariable unset("XDG_CACHE_HOME", "");
  CHECK_FALSE(is_remembered());
  CHECK(cache.files().at(0).parent_path() == cache.folder / "home/.cache/rldecon");
  const ScopedVariable off("RLDECON_NO_TRIAL_CACHE", "1");
  CHECK_FALSE(is_remembered());
  CHECK_FALSE(is_remembered(fusable));
  CHECK(cache.files().size() == 1);
}

TEST_CASE("A trial that was short of memory is not remembered") {
  // The work area is so large that memory for cuFFT's smallest batch is ample for the fused engine.
  cuda_double::Settings settings{.memory = 1 << 20, .work_area_share = 20};
  const FreshDouble fresh(settings);
  const ScratchCache cache;
  const auto reason_with = [&](std::size_t memory) {
    settings.memory = memory;
    cuda_double::reset(settings);
    return cuda::make_engine(fusable, 0, CudaEngine::automatic).reason;
  };
  const std::size_t least = bytes_needed_for(cuda::trial_workload(fusable), CudaEngine::cufft);
  CHECK_THAT(reason_with(least - 1), ContainsSubstring("no memory"));
  CHECK_THAT(reason_with(least), ContainsSubstring("agrees"));
  CHECK(cache.files().empty());
  CHECK_THAT(reason_with(4 * least), ContainsSubstring("agrees"));
  CHECK(cache.files().size() == 1);
}

TEST_CASE("Warming up on another thread leaves failures for the engine to report") {
  const FreshDouble fresh({.cufft_installed = GENERATE(true, false)});
  std::jthread(cuda::warm_up, 0).join();
  CHECK_NOTHROW(cuda::warm_up(0));
  CHECK_NOTHROW(cuda::warm_up(5));
  CHECK_THROWS_AS(cuda::make_engine(tried, 5, CudaEngine::cufft), DeviceError);
  cuda_double::configure({});
  CHECK(cuda::make_engine(tried, 0, CudaEngine::cufft).convolver->name() == "cufft");
}

TEST_CASE("A grid that the fused engine lacks goes to cuFFT unless fused was asked for") {
  const FreshDouble fresh;
  const Shape grid =
      GENERATE(Shape{1, 32, 256}, Shape{1, 256, 384}, Shape{2, 256, 256}, Shape{1, 256, 8192});
  const Workload workload{1, grid, grid, grid};
  CHECK(cuda::make_engine(workload, 0, CudaEngine::automatic).convolver->name() == "cufft");
  CHECK_THROWS_AS(cuda::make_engine(workload, 0, CudaEngine::fused), InputError);
}

TEST_CASE("A job that does not fit is told the bytes that it then runs in") {
  const CudaEngine kind = GENERATE(CudaEngine::cufft, CudaEngine::fused);
  const FreshDouble fresh({.memory = 1 << 20});
  const std::size_t needed = bytes_needed_for(fusable, kind);
  CHECK(needed >= cuda::least_bytes(fusable));
  cuda_double::reset({.memory = needed - 1});
  CHECK(bytes_needed_for(fusable, kind) == needed);
  cuda_double::reset({.memory = needed});
  CHECK(cuda::make_engine(fusable, 0, kind).device->bytes_held() <= needed);
}

TEST_CASE("Batches shrink to the memory that is free and give the same answer") {
  // At an even size cuFFT reads the volume itself, and not a copy.
  const Shape grid = GENERATE(Shape{1, 45, 63}, Shape{1, 48, 60});
  const Workload workload{7, grid, grid, grid};
  const FreshDouble fresh({.memory = 1 << 20, .work_area_share = 3});
  const std::size_t least = bytes_needed_for(workload, CudaEngine::cufft);
  std::vector<std::int64_t> transforms;
  for (const std::size_t spare : {0, 200'000, 2'000'000}) {
    cuda_double::reset({.memory = least + spare, .work_area_share = 3});
    CHECK(gpu_checks::convolution_error(workload, CudaEngine::cufft) <
          gpu_checks::kPromisedAccuracy);
    transforms.push_back(cuda_double::counters().transforms);
  }
  CHECK(transforms[0] > transforms[1]);
  CHECK(transforms[1] > transforms[2]);
}

TEST_CASE("Two GPUs work from two threads and agree") {
  const FreshDouble fresh({.gpus = 2});
  constexpr Shape kGrid{1, 20, 27};
  std::vector<EngineRig> rigs;
  rigs.reserve(2);
  for (const int gpu : {0, 1}) {
    rigs.emplace_back(Workload{3, kGrid, kGrid, kGrid}, CudaEngine::cufft, gpu);
  }
  Stack results[2];
  const auto iterate_on = [&](int gpu) {
    EngineRig& rig = rigs[gpu];
    float* volume = rig.put_volume(gpu_checks::random_stack(rig.volume_shape(), 1));
    float* image = rig.put(gpu_checks::random_stack(kGrid, 2));
    rig.convolver().update(image, {volume}, true);
    results[gpu] = rig.get_volume(volume);
  };
  {
    const std::jthread first(iterate_on, 0);
    const std::jthread second(iterate_on, 1);
  }
  CHECK(verify::same_bits(results[0], results[1]));
  CHECK(cuda_double::violation().empty());
}

}  // namespace
}  // namespace rldecon
