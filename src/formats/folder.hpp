#pragma once

#include <filesystem>
#include <functional>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace rldecon::io {

/// ".tif" for "A.TIF".
std::string lower_case_extension(const std::filesystem::path& path);

/// Whether it is a folder, and not a Zarr store.
bool is_plain_folder(const std::filesystem::path& path);

using FileTest = std::function<bool(const std::filesystem::path&)>;

/// The files in `folder` with an image's extension, sorted by name. Throws InputError if there is
/// none. Hidden files, folders and those for which `is_left_out` holds are left out. So are PNG
/// files if any other image remains, since beside one they are usually previews. Zarr stores
/// count only where no other images do, and vendors' files only without copies in any format.
std::vector<std::filesystem::path> list_images(const std::filesystem::path& folder,
                                               const FileTest& is_left_out = {});

/// A note if list_images skipped vendors' files, or more PNG files than it `listed`.
std::optional<std::string> skipped_files_note(const std::filesystem::path& folder,
                                              const std::vector<std::filesystem::path>& listed);

/// Orders runs of digits by value and letters regardless of case: "f2" comes before "F10".
bool natural_less(std::string_view left, std::string_view right);

/// Puts files in natural order. A hyphen is a minus, and a point a decimal point, where the names
/// as a whole show that it is: "z-5" comes before "z0", but "img-5" after "img-1".
void sort_by_name(std::vector<std::filesystem::path>& files);

/// How sort_by_name read the names, if they could as well mean another order.
std::optional<std::string> name_order_note(const std::vector<std::filesystem::path>& files);

}  // namespace rldecon::io
