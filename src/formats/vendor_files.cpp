#include "src/formats/vendor_files.hpp"

#include <algorithm>
#include <array>

#include "src/formats/folder.hpp"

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

VendorOpener& vendor_opener() {
  static VendorOpener opener = nullptr;
  return opener;
}

}  // namespace

bool has_vendor_name(const std::filesystem::path& file) {
  static constexpr std::array<std::string_view, 5> kExtensions{".nd2", ".czi", ".lif", ".dv",
                                                               ".r3d"};
  return std::ranges::count(kExtensions, lower_case_extension(file)) > 0;
}

void read_vendor_files_with(VendorOpener opener) { vendor_opener() = opener; }

OpenedInput open_vendor_file(const InputPath& input) {
  const bool part = !input.member.empty();
  const std::string name = input.file.string() + (part ? ":" + input.member : "");
  if (vendor_opener() != nullptr) return vendor_opener()(name);
  const std::string store =
      input.file.stem().string() + (part ? "_" + input.member : "") + ".ome.zarr";
  throw Malformed(
      "a {} file is read through Python, so it needs the rldecon command that pip installs. With "
      "rldecon's wheel or source folder as PACKAGE:\n"
      "  python -m pip install 'PACKAGE[vendors]'\n"
      "Then give the same arguments to 'python -m rldecon', or make a copy that this program "
      "reads:\n"
      "  python -m rldecon.convert {} {}",
      lower_case_extension(input.file), as_shell_word(name), as_shell_word(store));
}

}  // namespace rldecon::io
