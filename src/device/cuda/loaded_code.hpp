#pragma once

#include <filesystem>
#include <string>
#include <string_view>

// Tells builds of the code in this process apart. The linker's build ID is a hash of what it
// linked, so it changes with the code and with nothing else.
namespace rldecon::cuda {

/// Of the program or library that holds rldecon, in hexadecimal. Empty if it was linked without.
std::string own_build_id();
/// That program or library.
std::filesystem::path own_file();

/// The real file name and the build ID of each loaded library whose name starts with `prefix`.
std::string describe_libraries(std::string_view prefix);

}  // namespace rldecon::cuda
