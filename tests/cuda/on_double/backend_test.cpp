// Finding cards, choosing an engine and fitting memory.
#include "src/cuda/backend.hpp"

#include <thread>

#include "rldecon/rldecon.hpp"
#include "src/verify/compare.hpp"
#include "tests/cuda/card/checks.hpp"
#include "tests/cuda/card/engine_rig.hpp"
#include "tests/cuda/on_double/fresh_double.hpp"

namespace rldecon {
namespace {

using card_checks::EngineRig;
using cuda_double::FreshDouble;

constexpr Shape kFusedGrid{1, 256, 256};
/// The box is small to keep the double quick.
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

TEST_CASE("Each reason for having no card is named") {
  using Case = std::pair<cuda_double::Settings, std::string>;
  const auto [settings, reason] =
      GENERATE(Case{{.driver_version = 0}, "no CUDA driver is installed"},
               Case{{.driver_version = 11040}, "the driver supports CUDA 11.4"},
               Case{{.cards = 0}, "no CUDA card was found"},
               Case{{.architecture = 70}, "compute capability 7.0, and this build needs 7.5"},
               Case{{.cufft_installed = false}, "cuFFT"});
  const FreshDouble fresh(settings);
  const DeviceChoice choice = choose_device({});
  CHECK(choice.device.kind == DeviceKind::cpu);
  CHECK_THAT(choice.reason, ContainsSubstring(reason));
  CHECK_THROWS_WITH(choose_device({DeviceKind::cuda}), ContainsSubstring(reason));
}

TEST_CASE("The automatic engine is fused only if that agrees and is faster") {
  using Case = std::tuple<cuda_double::Settings, std::string, std::string>;
  const auto [settings, name, reason] =
      GENERATE(Case{{}, "fused", "agrees with cuFFT"},
               Case{{.transform_ticks = 0}, "cufft", "agrees with cuFFT"},
               Case{{.transform_noise = 3e-5}, "cufft", "differs from cuFFT"});
  const FreshDouble fresh(settings);
  const auto description = cuda::make_engine(fusable, 0, CudaEngine::automatic)->describe();
  CHECK(description.name == name);
  CHECK_THAT(description.reason, ContainsSubstring(reason));
}

TEST_CASE("A grid that the fused engine lacks goes to cuFFT unless fused was asked for") {
  const FreshDouble fresh;
  const Shape grid =
      GENERATE(Shape{1, 128, 256}, Shape{1, 256, 384}, Shape{2, 256, 256}, Shape{1, 256, 8192});
  const Workload workload{1, grid, grid, grid};
  CHECK(cuda::make_engine(workload, 0, CudaEngine::automatic)->describe().name == "cufft");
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
  CHECK(cuda::make_engine(fusable, 0, kind)->describe().bytes <= needed);
}

TEST_CASE("Batches shrink to the memory that is free and give the same answer") {
  constexpr Shape kGrid{1, 45, 63};
  const Workload workload{7, kGrid, kGrid, kGrid};
  const FreshDouble fresh({.memory = 1 << 20, .work_area_share = 3});
  const std::size_t least = bytes_needed_for(workload, CudaEngine::cufft);
  std::vector<std::int64_t> transforms;
  for (const std::size_t spare : {0, 200'000, 2'000'000}) {
    cuda_double::reset({.memory = least + spare, .work_area_share = 3});
    CHECK(card_checks::convolution_error(workload, CudaEngine::cufft) <
          card_checks::kPromisedAccuracy);
    transforms.push_back(cuda_double::counters().transforms);
  }
  CHECK(transforms[0] > transforms[1]);
  CHECK(transforms[1] > transforms[2]);
}

TEST_CASE("Two cards work from two threads and agree") {
  const FreshDouble fresh({.cards = 2});
  constexpr Shape kGrid{1, 20, 27};
  std::vector<EngineRig> rigs;
  rigs.reserve(2);
  for (const int card : {0, 1}) {
    rigs.emplace_back(Workload{3, kGrid, kGrid, kGrid}, CudaEngine::cufft, card);
  }
  Stack results[2];
  const auto iterate_on = [&](int card) {
    EngineRig& rig = rigs[card];
    float* volume = rig.put_volume(card_checks::random_stack(rig.volume_shape(), 1));
    float* image = rig.put(card_checks::random_stack(kGrid, 2));
    rig.engine().record([&] { rig.engine().update(image, {volume}, true); })();
    results[card] = rig.get_volume(volume);
  };
  {
    const std::jthread first(iterate_on, 0);
    const std::jthread second(iterate_on, 1);
  }
  CHECK(verify::same_bits(results[0], results[1]));
  CHECK(cuda_double::violation().empty());
}

TEST_CASE("A recording that throws leaves the engine usable") {
  const FreshDouble fresh;
  EngineRig rig({}, CudaEngine::cufft);
  CHECK_THROWS_AS(rig.engine().record([] { throw Cancelled(); }), Cancelled);
  CHECK_THROWS_AS(rig.engine().record([&] { rig.engine().synchronize(); }), DeviceError);
  const Stack pixel = card_checks::random_stack({}, 1);
  CHECK(rig.engine().sum(rig.put(pixel), 1) == *pixel.view().data);
}

}  // namespace
}  // namespace rldecon
