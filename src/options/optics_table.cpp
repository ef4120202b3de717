// The options of a run that makes its own PSFs. But for the first, they are those of `rldecon psf`.
#include "src/options/rows.hpp"

namespace rldecon::job::rows {
namespace {

constexpr const char* kMicroscopes = "widefield|confocal|lightsheet|transmitted";

void check_microscope(Job& /*job*/, Text text) {
  if (std::ranges::count(split(kMicroscopes, '|'), text) == 0)
    throw InputError("'" + text + "' is not widefield, confocal, lightsheet or transmitted");
}

/// An empty value between slashes leaves that channel to its file.
Option for_optics(Option option) {
  option.parse = [check = option.parse, name = option.name](Job& job, Text text) {
    const std::vector<std::string> values = split(text, '/');
    for (const std::string& value : values) {
      if (Job unused; !value.empty()) check(unused, value);
    }
    job.optics[name] = values;
    if (text == "false") job.optics.erase(name);
  };
  return option;
}

}  // namespace

std::vector<Option> optics_rows() {
  std::vector<Option> table{for_optics(
      {"microscope", Type::word, kMicroscopes,
       "Its kind; transmitted light is copied. A/B gives each channel its own", check_microscope})};
  for (const char* name : {"na", "index", "wavelength", "excitation", "pinhole", "thickness",
                           "sample_index", "depth", "flip_z"})
    table.push_back(for_optics(option_named(name, psf_option_table())));
  return table;
}

}  // namespace rldecon::job::rows
