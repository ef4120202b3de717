#include "src/job/psf_making/make.hpp"

#include <fmt/ranges.h>

#include "src/base/stack_checks.hpp"
#include "src/job/wording.hpp"
#include "src/psf/models.hpp"

namespace rldecon::job {
namespace {

using OpticsValue = std::optional<double> io::Channel::*;

constexpr std::array<std::pair<const char*, OpticsValue>, 5> kStatedOptics{
    {{"na", &io::Channel::na},
     {"index", &io::Channel::index},
     {"wavelength", &io::Channel::emission},
     {"excitation", &io::Channel::excitation},
     {"pinhole", &io::Channel::pinhole_airy}}};

void require_values(const PsfRequest& request, bool flat, const io::Hyperstack* like) {
  std::vector<std::string> missing;
  for (const std::string name : {"na", "index", "wavelength", "excitation", "pinhole", "thickness",
                                 "fwhm", "pixel_size", "fourier_lens", "lenslets", "lenslet_pitch",
                                 "lenslet_focal_length", "camera_pixel", "z_step"}) {
    const Option& option = option_named(name, psf_option_table());
    if (request.takes(name) && !request.has(name) && !(flat && name == "z_step"))
      missing.push_back(option.flag() + " " + option.value_name);
  }
  if (request.kind == PsfKind::lightfield) {
    if (!request.magnification())
      missing.emplace_back("--magnification M (or --objective-focal-length and --tube-lens)");
    if (!request.has("shape") && like == nullptr) missing.emplace_back("--shape Z,Y,X");
    if (!request.has("shape") && like != nullptr && !request.has("depths"))
      missing.emplace_back("--depths FIRST,LAST");
  }
  if (missing.empty()) return;
  std::string text =
      fmt::format("a {} PSF needs {}", to_string(request.kind), fmt::join(missing, ", "));
  if (like == nullptr) throw InputError(text + ". --like STACK takes what a file's metadata hold.");
  text += ", which " + like->info().name + " does not state";
  if (like->dimensions().channels == 1) throw InputError(text + ".");
  if (request.has("channel")) text += fmt::format(" for channel {}", *request.number("channel"));
  throw InputError(text + ". A/B gives each channel its own value, and --channel picks one.");
}

}  // namespace

std::optional<Shape> PsfRequest::shape() const {
  if (!has("shape")) return std::nullopt;
  const Json& sides = values.at("shape");
  return Shape{sides[0], sides[1], sides[2]};
}

std::optional<double> PsfRequest::magnification() const {
  if (!has("objective_focal_length") || !has("tube_lens")) return number("magnification");
  return *number("tube_lens") / *number("objective_focal_length");
}

io::VoxelSize PsfRequest::voxel_size() const {
  if (magnification() && has("camera_pixel") && has("fourier_lens") &&
      has("lenslet_focal_length")) {
    const double side = *number("camera_pixel") * *number("fourier_lens") /
                        (*magnification() * *number("lenslet_focal_length"));
    return {number("z_step"), side, side};
  }
  if (!has("pixel_size")) return {number("z_step")};
  const Json& sides = values.at("pixel_size");
  return {number("z_step"), sides.front().get<double>(), sides.back().get<double>()};
}

Index PsfRequest::listed_channels() const {
  for (const Json& value : values) {
    if (value.is_object()) return std::ssize(value.at("channels"));
  }
  return 1;
}

PsfRequest PsfRequest::of_channel(Index channel, Index count) const {
  PsfRequest own = *this;
  for (const auto& [name, value] : values.items()) {
    if (!value.is_object()) continue;
    const Json& each = value.at("channels");
    require(std::ssize(each) == count && channel < count,
            fmt::format("{} has {} values, for {}", Option{name}.flag(), each.size(),
                        counted(count, "channel")));
    own.values[name] = each[channel];
  }
  return own;
}

std::string take_metadata(PsfRequest& request, const io::DatasetInfo& input,
                          const io::Channel& channel, Monitor& monitor) {
  std::string taken;
  const auto wants = [&](const char* name) { return request.takes(name) && !request.has(name); };
  const auto take = [&](const char* name, const std::string& text) {
    const Option& option = option_named(name, psf_option_table());
    try {
      Job stated;
      option.set(stated, text);
      request.values.update(stated.psf_values);
    } catch (const InputError& error) {
      throw InputError(fmt::format("{}: in its metadata, {}. Give {}.", input.name, error.what(),
                                   option.flag()));
    }
    taken += " " + option.flag() + " " + text;
  };
  // Seven digits leave out what a change of units has added.
  const auto rounded = [](double value) { return fmt::format("{:.7g}", value); };
  const auto [z, y, x] = input.voxel_size;
  if (x && wants("pixel_size"))
    take("pixel_size", (y && y != x ? rounded(*y) + "," : "") + rounded(*x));
  // The planes of a light field's recording are no depths.
  if (z && wants("z_step") && request.kind != PsfKind::lightfield) take("z_step", rounded(*z));

  for (const auto& [name, value] : kStatedOptics) {
    if (channel.*value && wants(name)) take(name, rounded(*(channel.*value)));
  }
  const std::optional<double> pinhole = channel.pinhole;
  const std::optional<double> magnification = channel.magnification;
  if (wants("pinhole") && pinhole && magnification && request.has("na") &&
      request.has("wavelength")) {
    const double airy = psf::airy_unit(*request.number("wavelength") / 1e3, *request.number("na"));
    take("pinhole", fmt::format("{:.3g}", *pinhole / *magnification / airy));
    monitor.warn(fmt::format(
        "{}: its pinhole of {:g} micrometres is {} Airy units if the objective's {:g}x is all the "
        "magnification before it. Most scan heads add some: if yours does, give --pinhole.",
        input.name, *pinhole, *request.number("pinhole"), *magnification));
  }
  return taken;
}

void check_optics(const PsfRequest& request, bool flat, const io::Hyperstack* like) {
  require_values(request, flat, like);
  if (request.kind == PsfKind::gaussian) {
    if (flat || request.values.at("fwhm").size() != 2) return;
    throw InputError("--fwhm has two widths, Y,X, but this PSF is 3D. Give Z,Y,X.");
  }
  const double na = *request.number("na");
  const double index = *request.number("index");
  require(na < index, fmt::format("--na {} must be below the immersion's --index, {}", na, index));
  if (request.number("excitation") > request.number("wavelength")) {
    throw InputError(fmt::format(
        "--excitation {} is longer than the emitted --wavelength, {}. Are they swapped? Two-photon "
        "excitation is not modelled.",
        *request.number("excitation"), *request.number("wavelength")));
  }
}

}  // namespace rldecon::job
