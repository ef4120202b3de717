#include "src/device/cuda/cufft_library.hpp"

#include <dlfcn.h>

#include <string>

#include "rldecon/error.hpp"
#include "src/base/own_file.hpp"
#include "src/device/cuda/loaded_code.hpp"

namespace rldecon::cuda {
namespace {

template <class Function>
void bind_symbol(void* library, const char* name, Function& function) {
  function = reinterpret_cast<Function>(dlsym(library, name));
  if (function == nullptr) throw DeviceError("the installed cuFFT lacks " + std::string(name));
}

/// It is never closed: plans may live until the program ends.
void* open_cufft() try {
  std::vector<std::filesystem::path> folders = wheel_folders(own_file());
  folders.emplace_back(RLDECON_CUDA_LIBRARY_DIR);
  return open_library("libcufft.so." + std::to_string(CUFFT_VER_MAJOR), folders);
} catch (const DeviceError& error) {
  const std::string package = CUFFT_VER_MAJOR < 12 ? "nvidia-cufft-cu12" : "'nvidia-cufft<13'";
  throw DeviceError("cuFFT cannot be loaded (" + std::string(error.what()) + "); pip install " +
                    package + ", or put its folder on LD_LIBRARY_PATH");
}

CufftLibrary load_cufft() {
  void* library = open_cufft();
  CufftLibrary calls{};
  bind_symbol(library, "cufftCreate", calls.create);
  bind_symbol(library, "cufftDestroy", calls.destroy);
  bind_symbol(library, "cufftSetAutoAllocation", calls.set_auto_allocation);
  bind_symbol(library, "cufftMakePlanMany64", calls.make_plan);
  bind_symbol(library, "cufftSetWorkArea", calls.set_work_area);
  bind_symbol(library, "cufftSetStream", calls.set_stream);
  bind_symbol(library, "cufftExecR2C", calls.forward);
  bind_symbol(library, "cufftExecC2R", calls.inverse);
  bind_symbol(library, "cufftGetVersion", calls.get_version);
  return calls;
}

}  // namespace

const CufftLibrary& cufft_library() {
  static const CufftLibrary library = load_cufft();
  return library;
}

}  // namespace rldecon::cuda
