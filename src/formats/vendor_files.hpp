#pragma once

#include "src/formats/plane_reader.hpp"

// ND2, CZI, LIF and DeltaVision files, whose well-kept readers are Python's.
namespace rldecon::io {

bool has_vendor_name(const std::filesystem::path& file);

using VendorOpener = OpenedInput (*)(const std::string& name);
/// The Python package calls this once, before it opens anything.
void read_vendor_files_with(VendorOpener opener);

/// Without such an opener, throws Malformed with the commands that get one.
OpenedInput open_vendor_file(const InputPath& input);

}  // namespace rldecon::io
