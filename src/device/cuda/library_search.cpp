#include "src/device/cuda/library_search.hpp"

#include <cuda_runtime_api.h>
#include <dlfcn.h>

#include <cstdlib>

#include "rldecon/error.hpp"

namespace rldecon::cuda {

std::vector<std::filesystem::path> wheel_folders(const std::filesystem::path& own_file) {
  // The wheel has its modules one folder below site-packages, and its command two.
  const std::filesystem::path above = own_file.parent_path().parent_path();
  std::vector<std::filesystem::path> sites;
  if (above.is_absolute()) sites = {above, above.parent_path()};
  for (const char* variable : {"VIRTUAL_ENV", "CONDA_PREFIX"}) {
    const char* prefix = std::getenv(variable);  // NOLINT(concurrency-mt-unsafe)
    if (prefix == nullptr || *prefix == 0) continue;
    std::error_code absent;
    for (const auto& entry :
         std::filesystem::directory_iterator(std::filesystem::path(prefix) / "lib", absent)) {
      if (entry.path().filename().string().starts_with("python3")) {
        sites.push_back(entry.path() / "site-packages");
      }
    }
  }
  // Up to CUDA 12, each library had a folder of its own.
  const int major = CUDART_VERSION / 1000;
  const std::string package = major < 13 ? "cufft" : "cu" + std::to_string(major);
  for (std::filesystem::path& site : sites) site = site / "nvidia" / package / "lib";
  return sites;
}

void* open_library(const std::string& file, const std::vector<std::filesystem::path>& folders) {
  std::vector<std::filesystem::path> candidates{file};
  for (const std::filesystem::path& folder : folders) {
    if (std::error_code unreadable; exists(folder / file, unreadable)) {
      candidates.push_back(folder / file);
    }
  }
  std::string complaints;
  for (const std::filesystem::path& candidate : candidates) {
    if (void* library = dlopen(candidate.c_str(), RTLD_NOW)) return library;
    complaints +=
        (complaints.empty() ? "" : "; ") + std::string(dlerror());  // NOLINT(concurrency-mt-unsafe)
  }
  throw DeviceError(complaints);
}

}  // namespace rldecon::cuda
