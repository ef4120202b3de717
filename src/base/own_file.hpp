#pragma once

#include <dlfcn.h>
#include <link.h>

#include <filesystem>

namespace rldecon {

/// The program or library that holds this code, with links resolved. Empty if it has been removed.
inline std::filesystem::path own_file() {
  Dl_info unused{};
  void* found = nullptr;
  if (dladdr1("any address in it", &unused, &found, RTLD_DL_LINKMAP) == 0) return {};
  // The program itself is listed without a name.
  const char* name = static_cast<const link_map*>(found)->l_name;
  std::error_code ignored;
  return std::filesystem::canonical(*name != 0 ? name : "/proc/self/exe", ignored);
}

}  // namespace rldecon
