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

double parse_millimetres(const std::string& text) { return parse_number(text, 1e-3, 1e4); }

/// From `least` to `most` pairs of numbers of either sign.
Json parse_pairs(const std::string& text, std::size_t least, std::size_t most,
                 const std::string& form) {
  const std::vector<std::string> pieces = split(text, ',');
  if (pieces.size() % 2 != 0 || pieces.size() < 2 * least || pieces.size() > 2 * most)
    throw InputError("'" + text + "' is not " + form);
  Json found = Json::array();
  for (const std::string& piece : pieces) found.push_back(parse_number(piece, -1e4, 1e4));
  return found;
}

auto one_of(std::string words) {
  return [=](const std::string& text) {
    if (std::ranges::count(split(words, '|'), text) > 0) return text;
    throw InputError("'" + text + "' is not one of " + words);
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

std::vector<Option> light_field_rows() {
  using enum Option::Type;
  const auto millimetres = [](const char* name, const char* help) {
    return row(name, number, "MILLIMETRES", help, parse_millimetres);
  };
  return {
      row("magnification", number, "M", "Of the objective with its tube lens", within(0.1, 1e3)),
      millimetres("objective_focal_length", "With --tube-lens, in place of --magnification"),
      millimetres("tube_lens", "Its focal length"),
      millimetres("fourier_lens", "The focal length of the lens that images the pupil"),
      row("lenslets", numbers, "square|hexagonal|Y,X,...",
          "Their grid, or each one's centre in millimetres from the axis",
          [](const std::string& text) {
            if (text == "square" || text == "hexagonal") return Json(text);
            return parse_pairs(text, 2, 1000, "square, hexagonal, or Y,X for two or more lenslets");
          }),
      millimetres("lenslet_pitch", "From the centre of one lenslet to the next"),
      millimetres("lenslet_focal_length", "The camera lies this far behind them"),
      row("lenslet_shape", word, "round|square|hexagonal", "Of a lenslet (default round)",
          one_of("round|square|hexagonal")),
      millimetres("lenslet_size", "A lenslet's diameter or width (default: the pitch)"),
      row("lenslet_angle", number, "DEGREES", "How far the array is turned, from x towards y",
          within(-360.0, 360.0)),
      row("lenslet_offset", numbers, "Y,X", "How far it is off the axis, in millimetres",
          [](const std::string& text) { return parse_pairs(text, 1, 1, "Y,X"); }),
      row("camera_pixel", number, "MICROMETRES", "At the camera, after any binning: 6.5, say",
          within(0.5, 1e3)),
      row("depths", numbers, "FIRST,LAST",
          "In micrometres beyond the focal plane (default: --shape's planes around it)",
          [](const std::string& text) {
            Json ends = parse_pairs(text, 1, 1, "FIRST,LAST");
            if (ends[0] > ends[1]) throw InputError("'" + text + "' must rise; see --flip-z");
            return ends;
          })};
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
  add("Options", {widefield, confocal, lightsheet, lightfield, gaussian, beads},
      {row("output", path, "FILE", "The PSF: a .tif, .ome.tif, .ome.zarr, .h5 or .npy", as_is),
       row("preview", path, "P.png", "Draw its three projections", as_is),
       toggle_row("overwrite", "Replace outputs that exist"),
       row("z_step", number, "MICROMETRES", "How far the focus moves between planes", parse_length),
       row("shape", wholes, "[Z,]Y,X", "Its size (default: what holds its light)",
           [](const std::string& text) { return json_of(parse_shape(text)); }),
       row("channel", whole, "C", "Only this channel of --like or of the beads, from 0", within(0)),
       row("axes", word, "LETTERS", "What the axes of that file are: ZYX, say", as_is),
       row("threads", whole, "N", "CPU threads (default: every core)", within(0, 4096))});
  add("Options", {widefield, confocal, lightsheet, gaussian, beads},
      {row("pixel_size", numbers, "[Y,]X", "In micrometres, in the sample",
           lengths(2, "X or Y,X. The depth is --z-step."))});
  add("Options", {widefield, confocal, lightsheet, lightfield, gaussian},
      {row("like", inputs, "STACK", "Take the voxel size and any optics from this file", as_is)});
  add("widefield, confocal, lightsheet and lightfield",
      {widefield, confocal, lightsheet, lightfield},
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
  add("lightfield", {lightfield}, light_field_rows());
  add("gaussian", {gaussian},
      {row("fwhm", numbers, "[Z,]Y,X",
           "The full widths at half maximum in micrometres, or one for all, or A/B",
           for_each_channel(lengths(3, "Z,Y,X, Y,X or one width")))});
  add("beads", {beads},
      {row("image", inputs, "", "For beads: separate beads, or one bead behind lenslets", as_is),
       row("model", word, "volume|light-field", "Which of those it is (default: what it shows)",
           one_of("volume|light-field")),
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
