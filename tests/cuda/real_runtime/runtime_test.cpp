#include <link.h>

#include <filesystem>
#include <fstream>
#include <map>

#include "rldecon/rldecon.hpp"
#include "src/cuda/backend.hpp"
#include "src/cuda/cufft_library.hpp"
#include "tests/support/catch.hpp"

namespace rldecon {
namespace {

std::string loaded_libraries() {
  std::string names;
  dl_iterate_phdr(
      [](dl_phdr_info* library, std::size_t /*size*/, void* list) {
        *static_cast<std::string*>(list) += std::string(library->dlpi_name) + "\n";
        return 0;
      },
      &names);
  return names;
}

const std::string libraries_at_start = loaded_libraries();

TEST_CASE("A program starts without any library of CUDA") {
  CHECK_THAT(libraries_at_start, ContainsSubstring("libc.so"));
  CHECK_THAT(libraries_at_start, !ContainsSubstring("libcu"));
}

TEST_CASE("cuFFT loads on demand with every call that we make") {
  CHECK(cuda::cufft_library().inverse != nullptr);
  CHECK_THAT(loaded_libraries(), ContainsSubstring("libcufft.so"));
}

TEST_CASE("Without a card the real runtime gives a reason and no silent fallback") {
  const cuda::DeviceList devices = cuda::list_devices();
  if (!devices.cards.empty()) SKIP("this machine has a card");
  REQUIRE_FALSE(devices.why_none.empty());
  const DeviceChoice choice = choose_device({});
  CHECK(choice.device.kind == DeviceKind::cpu);
  CHECK(choice.reason == devices.why_none);
  CHECK_THROWS_AS(choose_device({DeviceKind::cuda}), DeviceError);
  CHECK_THROWS_AS(cuda::make_engine({}, 0, CudaEngine::automatic), DeviceError);
}

TEST_CASE("No kernel spills for sm_80 or sm_86 or sm_90") {
  std::map<std::string, int> kernels_checked{{"sm_80", 0}, {"sm_86", 0}, {"sm_90", 0}};
  for (const auto& file : std::filesystem::directory_iterator(RLDECON_NVCC_LOGS)) {
    if (file.path().extension() != ".log") continue;
    std::ifstream log(file.path());
    std::string kernel;
    for (std::string line; std::getline(log, line);) {
      if (line.find("Compiling entry function") != std::string::npos) kernel = line;
      if (line.find("bytes spill stores") == std::string::npos) continue;
      for (auto& [architecture, count] : kernels_checked) {
        if (!kernel.ends_with("'" + architecture + "'")) continue;
        ++count;
        INFO(kernel);
        // A stack frame is an array that has gone to local memory, which is as slow as a spill.
        CHECK_THAT(line, ContainsSubstring(
                             " 0 bytes stack frame, 0 bytes spill stores, 0 bytes spill loads"));
      }
    }
  }
  for (const auto& [architecture, count] : kernels_checked) {
    if (count == 0) SKIP("ptxas reported nothing for " + architecture + " in this build");
    constexpr int kFusedKernels = 6 * 5;
    CHECK(count > kFusedKernels);
  }
}

}  // namespace
}  // namespace rldecon
