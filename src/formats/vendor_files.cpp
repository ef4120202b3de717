#include <algorithm>

#include "src/formats/folder.hpp"
#include "src/formats/plane_reader.hpp"

namespace rldecon::io {
namespace {

/// A file's name as one word of a shell's command.
std::string as_shell_word(const std::string& name) {
  const auto is_plain = [](unsigned char letter) {
    return std::isalnum(letter) != 0 || std::string_view("_-./:").find(letter) != std::string::npos;
  };
  std::string path = name.starts_with('-') ? "./" + name : name;
  if (std::ranges::all_of(path, is_plain)) return path;
  std::string word = "'";
  for (const char letter : path) word += letter == '\'' ? R"('\'')" : std::string(1, letter);
  return word + "'";
}

}  // namespace

void refuse_vendor_file(const InputPath& input) {
  // src/python/rldecon/_vendors.py reads these.
  static constexpr std::pair<std::string_view, std::string_view> kReaders[] = {
      {".nd2", "nd2"},
      {".czi", "pylibCZIrw"},
      {".lif", "liffile"},
      {".dv", "mrc"},
      {".r3d", "mrc"}};
  for (const auto& [extension, package] : kReaders) {
    if (extension != lower_case_extension(input.file)) continue;
    const bool part = !input.member.empty();
    const std::string store =
        input.file.stem().string() + (part ? "_" + input.member : "") + ".ome.zarr";
    throw Malformed(
        "a {} file is read through Python. Where rldecon's Python package is installed, run\n"
        "  python -m pip install {}\n"
        "  python -m rldecon.convert {} {}\n"
        "and give the latter in its place. rldecon.run() takes the file's own name, with no copy.",
        extension, package, as_shell_word(input.file.string() + (part ? ":" + input.member : "")),
        as_shell_word(store));
  }
}

}  // namespace rldecon::io
