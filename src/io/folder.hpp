#pragma once

#include <filesystem>
#include <string>
#include <string_view>
#include <vector>

namespace rldecon::io {

/// Orders runs of digits by value and letters regardless of case: "f2" comes before "F10".
bool natural_less(std::string_view left, std::string_view right);

/// Puts files in natural order.
void sort_by_name(std::vector<std::filesystem::path>& files);

/// ".tif" for "A.TIF".
std::string lower_case_extension(const std::filesystem::path& path);

/// The files in `folder` with an image's extension, in natural order. Hidden files and folders are
/// left out. Throws InputError if there is none.
std::vector<std::filesystem::path> list_images(const std::filesystem::path& folder);

}  // namespace rldecon::io
