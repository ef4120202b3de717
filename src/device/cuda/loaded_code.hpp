#pragma once

#include <filesystem>
#include <string>
#include <string_view>
#include <vector>

// The code that is loaded in this process, and how to load more.
namespace rldecon::cuda {

/// The linker's build ID is a hash of what it linked, so it changes with the code and with nothing
/// else. This is that of the program or library that holds rldecon, in hexadecimal. It is empty
/// if that was linked without one.
std::string own_build_id();

/// The real file name and the build ID of each loaded library whose name starts with `prefix`.
std::string describe_libraries(std::string_view prefix);

/// Where pip's NVIDIA wheels would put libraries: beside the wheel that `own_file` belongs to, and
/// in the active virtual or conda environment. The folders need not exist.
std::vector<std::filesystem::path> wheel_folders(const std::filesystem::path& own_file);

/// Opens `file` from the loader's own path, so that LD_LIBRARY_PATH wins, or else from the first of
/// `folders` where that works. Throws DeviceError with what the loader said.
void* open_library(const std::string& file, const std::vector<std::filesystem::path>& folders);

}  // namespace rldecon::cuda
