// What only the driver can tell. The test double has its own.
#include <dlfcn.h>

#include "src/device/cuda/runtime.hpp"

namespace rldecon::cuda {

bool has_context(int gpu) {
  using GetState = int (*)(int device, unsigned* flags, int* is_active);
  // The runtime has loaded the driver by now.
  static const auto get_state = reinterpret_cast<GetState>(
      dlsym(dlopen("libcuda.so.1", RTLD_LAZY | RTLD_NOLOAD), "cuDevicePrimaryCtxGetState"));
  unsigned flags = 0;
  int is_active = 0;
  return get_state == nullptr || get_state(gpu, &flags, &is_active) != 0 || is_active != 0;
}

}  // namespace rldecon::cuda
