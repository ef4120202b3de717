#include <link.h>

#include <filesystem>
#include <fstream>
#include <map>

#include "kernels/cuda/fused_lengths.hpp"
#include "rldecon/rldecon.hpp"
#include "src/base/own_file.hpp"
#include "src/convolve/cuda/engine.hpp"
#include "src/device/cuda/backend.hpp"
#include "src/device/cuda/cufft_library.hpp"
#include "src/device/cuda/loaded_code.hpp"
#include "tests/support/catch.hpp"
#include "tests/support/scoped_variable.hpp"
#include "tests/support/scratch_folder.hpp"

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

TEST_CASE("A library is found where pip's wheels put it, or the loader says what is wrong") {
  const test::ScratchFolder scratch;
  const std::filesystem::path site = scratch / "env/lib/python3.12/site-packages";
  const std::filesystem::path folder =
      site / (CUFFT_VER_MAJOR < 12 ? "nvidia/cufft/lib" : "nvidia/cu13/lib");
  std::filesystem::create_directories(folder);
  std::filesystem::create_symlink(RLDECON_SOME_LIBRARY, folder / "libsound.so");
  std::ofstream(folder / "libdamaged.so") << "cut";

  using Case = std::pair<std::string, std::string>;
  const auto [own_file, environment] =
      GENERATE(Case{"rldecon/_core.so", ""}, Case{"/usr/bin/rldecon", "env"});
  const test::ScopedVariable active("VIRTUAL_ENV",
                                    environment.empty() ? "" : scratch / environment);
  const auto folders = cuda::wheel_folders(site / own_file);
  CHECK(cuda::open_library("libsound.so", folders) != nullptr);
  CHECK_THROWS_WITH(cuda::open_library("libdamaged.so", folders), ContainsSubstring("too short"));
  CHECK_THROWS_WITH(cuda::open_library("libabsent.so", folders),
                    ContainsSubstring("libabsent.so: cannot open shared object file"));
  CHECK(rldecon::own_file().filename() == "cuda_runtime_tests");
}

TEST_CASE("Without a GPU the real runtime gives a reason and no silent fallback") {
  const cuda::DeviceList devices = cuda::list_devices();
  if (!devices.gpus.empty()) SKIP("this machine has a GPU");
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
    constexpr int kFusedKernels = 3 * std::size(kernels::kFusedLengths);
    CHECK(count > kFusedKernels);
  }
}

}  // namespace
}  // namespace rldecon
