#include "src/cuda/cufft_library.hpp"

#include <dlfcn.h>

#include <string>

#include "rldecon/error.hpp"

namespace rldecon::cuda {
namespace {

template <class Function>
void bind_symbol(void* library, const char* name, Function& function) {
  function = reinterpret_cast<Function>(dlsym(library, name));
  if (function == nullptr) throw DeviceError("the installed cuFFT lacks " + std::string(name));
}

CufftLibrary load_cufft() {
  const std::string file = "libcufft.so." + std::to_string(CUFFT_VER_MAJOR);
  // The system's search path first, so that LD_LIBRARY_PATH wins; then the toolkit of the build.
  // It is never closed: plans may live until the program ends.
  void* library = dlopen(file.c_str(), RTLD_NOW);
  if (library == nullptr) library = dlopen((RLDECON_CUDA_LIBRARY_DIR "/" + file).c_str(), RTLD_NOW);
  if (library == nullptr) {
    throw DeviceError("cuFFT (" + file + ") is not installed, or not on LD_LIBRARY_PATH");
  }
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
