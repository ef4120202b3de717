#pragma once

#include <filesystem>
#include <string>
#include <vector>

// Where to look for a library of CUDA's that is loaded on first use.
namespace rldecon::cuda {

/// Where pip's NVIDIA wheels would put libraries: beside the wheel that `own_file` belongs to, and
/// in the active virtual or conda environment. The folders need not exist.
std::vector<std::filesystem::path> wheel_folders(const std::filesystem::path& own_file);

/// Opens `file` from the loader's own path, so that LD_LIBRARY_PATH wins, or else from the first of
/// `folders` where that works. Throws DeviceError with what the loader said.
void* open_library(const std::string& file, const std::vector<std::filesystem::path>& folders);

}  // namespace rldecon::cuda
