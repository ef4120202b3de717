// Every option of `rldecon psf`.
#include "src/options/rows.hpp"

namespace rldecon::job {
namespace {

using rows::as_is;
using rows::within;

/// From a tenth of a nanometre to a centimetre.
double parse_length(const std::string& text) { return parse_number(text, 1e-4, 1e4); }

double parse_wavelength(const std::string& text) {
  const double wavelength = as_number<double>(text).value_or(0);
  if (wavelength >= 100 && wavelength <= 5000) return wavelength;
  throw InputError("'" + text + "' is not a wavelength in nanometres, from 100 to 5000");
}

auto lengths(std::size_t most, const std::string& form) {
  return [=](const std::string& text) {
    Json found = Json::array();
    for (const std::string& piece : split(text, ',')) found.push_back(parse_length(piece));
    if (found.size() > most) throw InputError("'" + text + "' is not " + form);
    return found;
  };
}

template <class Read>
Option row(const char* name, Option::Type type, const char* value_name, const char* help,
           Read read) {
  return rows::setting(
      name, type, value_name, help, [=](Job& job) -> Json& { return job.psf_values[name]; }, read);
}

/// For a value that may be given for each channel, with slashes between.
template <class Read>
auto for_each_channel(Read read) {
  return [=](const std::string& text) -> Json {
    if (text.find('/') == std::string::npos) return read(text);
    Json each = Json::array();
    for (const std::string& piece : split(text, '/')) each.push_back(read(piece));
    return {{"channels", each}};
  };
}

/// It is among the values only while it is on.
Option toggle_row(const char* name, const char* help) {
  return {name, Option::Type::toggle, "", help, [=](Job& job, const std::string& text) {
            job.psf_values.erase(name);
            if (rows::true_or_false(text)) job.psf_values[name] = true;
          }};
}

std::vector<Option> all_psf_options() {
  using enum PsfKind;
  using enum Option::Type;
  std::vector<Option> table;
  const auto add = [&](const char* group, const std::vector<PsfKind>& kinds,
                       const std::vector<Option>& options) {
    for (const Option& option : options) {
      table.push_back(option);
      table.back().group = group;
      table.back().kinds = kinds;
    }
  };
  add("Options", {widefield, confocal, lightsheet, gaussian, beads},
      {row("output", path, "FILE", "The PSF: a .tif, .ome.tif, .ome.zarr, .h5 or .npy", as_is),
       row("preview", path, "P.png", "Draw its three projections", as_is),
       toggle_row("overwrite", "Replace outputs that exist"),
       row("pixel_size", numbers, "[Y,]X", "In micrometres, in the sample",
           lengths(2, "X or Y,X. The depth is --z-step.")),
       row("z_step", number, "MICROMETRES", "How far the focus moves between planes", parse_length),
       row("shape", wholes, "[Z,]Y,X", "Its size (default: what holds its light)",
           [](const std::string& text) { return json_of(parse_shape(text)); }),
       row("channel", whole, "C", "Only this channel of --like or of the beads, from 0", within(0)),
       row("axes", word, "LETTERS", "What the axes of that file are: ZYX, say", as_is),
       row("threads", whole, "N", "CPU threads (default: every core)", within(0, 4096))});
  add("Options", {widefield, confocal, lightsheet, gaussian},
      {row("like", inputs, "STACK", "Take the voxel size and any optics from this file", as_is)});
  add("widefield, confocal and lightsheet", {widefield, confocal, lightsheet},
      {row("na", number, "NA", "The objective's numerical aperture", within(0.001, 2.0)),
       row("index", number, "N", "The immersion's refractive index: air 1, water 1.333, oil 1.518",
           within(1.0, 2.0)),
       row("wavelength", number, "NANOMETRES",
           "Of the emitted light. A/B gives each channel its own",
           for_each_channel(parse_wavelength)),
       row("sample_index", number, "N", "The sample's refractive index (default: the immersion's)",
           within(1.0, 2.0)),
       row("depth", number, "MICROMETRES",
           "How far beyond the coverslip the specimen is (default 0)", within(0.0, 1e4)),
       toggle_row("flip_z", "The stack runs towards the coverslip")});
  add("confocal", {confocal},
      {row("excitation", number, "NANOMETRES", "The laser's wavelength, or A/B",
           for_each_channel(parse_wavelength)),
       row("pinhole", number, "AIRY_UNITS", "Its diameter, or A/B",
           for_each_channel(within(0.01, 20.0)))});
  add("lightsheet", {lightsheet},
      {row("thickness", number, "MICROMETRES", "The sheet's full width at half maximum, or A/B",
           for_each_channel(parse_length))});
  add("gaussian", {gaussian},
      {row("fwhm", numbers, "[Z,]Y,X",
           "The full widths at half maximum in micrometres, or one for all, or A/B",
           for_each_channel(lengths(3, "Z,Y,X, Y,X or one width")))});
  add("beads", {beads},
      {row("image", inputs, "", "For beads: a stack or an image of separate beads", as_is),
       row("saturation", number, "LEVEL",
           "Drop beads that reach this (default: where the camera clips)", within(0.0F))});
  return table;
}

}  // namespace

const std::vector<Option>& psf_option_table() {
  static const std::vector<Option> kTable = all_psf_options();
  return kTable;
}

}  // namespace rldecon::job
