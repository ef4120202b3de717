#include "src/job/output_names.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <filesystem>

#include "rldecon/error.hpp"
#include "src/formats/folder.hpp"
#include "src/formats/volume_writer.hpp"
#include "src/formats/zarr/store.hpp"

namespace rldecon::job {

bool is_output_format(const std::filesystem::path& file) {
  try {
    (void)io::output_format(file);
    return true;
  } catch (const InputError&) {
    return false;
  }
}

bool is_folder_name(const std::string& output) {
  std::error_code ignored;
  if (io::zarr::has_store_name(output) &&
      (std::filesystem::is_empty(output, ignored) || io::zarr::is_store(output)))
    return false;
  return output.ends_with('/') || std::filesystem::is_directory(output, ignored);
}

std::string position_suffix(const std::vector<std::string>& images, const std::string& image) {
  if (std::ranges::count(images, image) == 0 || image == images.front()) return {};
  std::string suffix = (image.starts_with('/') ? "" : "_") + image;
  std::ranges::replace(suffix, '/', '_');
  return suffix;
}

std::string output_name(const Input& input, Index index, const std::string& extension) {
  std::filesystem::path file =
      std::filesystem::absolute(io::split_input(input.name).file).lexically_normal();
  if (!file.has_filename()) file = file.parent_path();
  // The parts of a store have names like "0", so plate.zarr/B/2/0 becomes plate_B_2_0.zarr.
  std::string part;
  while (!io::zarr::has_store_name(file) && io::zarr::is_store(file) && file.has_relative_path() &&
         io::zarr::is_store(file.parent_path())) {
    part.insert(0, "_" + file.filename().string());
    file = file.parent_path();
  }
  std::filesystem::path stem = file.stem();
  if (io::lower_case_extension(stem) == ".ome") stem = stem.stem();

  std::string name = stem.string();
  const std::string own_extension = file.filename().string().substr(name.size());
  name += part + input.suffix;
  // An array is called "<image>".
  if (name == "<image>") name = "image";
  if (input.dimensions.frames > 1) {
    // At least four digits, so that most recordings' names have the same form.
    name += fmt::format(
        "_{:0{}}", index,
        std::max<std::size_t>(4, fmt::formatted_size("{}", input.dimensions.frames - 1)));
  }
  if (!extension.empty()) return name + extension;
  return name + (is_output_format(file) ? own_extension : ".tif");
}

}  // namespace rldecon::job
