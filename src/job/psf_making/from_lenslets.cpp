// The PSF of a Fourier light-field microscope, from its optics.
#include <numbers>

#include "src/base/stack_checks.hpp"
#include "src/job/psf_making/channel_psf.hpp"
#include "src/job/wording.hpp"
#include "src/psf/light_field.hpp"

namespace rldecon::job {
namespace {

using measure::Position;
using measure::real;

constexpr double kMillimetre = 1e3;
constexpr Index kMostLenslets = 400;

Position position_in(const Json& millimetres, std::size_t first) {
  return Position{millimetres.at(first), millimetres.at(first + 1)} * kMillimetre;
}

/// Those of a square or hexagonal grid that lie within `radius` of its middle lenslet.
std::vector<Position> grid_places(bool hexagonal, double pitch, double radius) {
  require(
      radius / pitch < kMostLenslets,
      "--lenslet-pitch is tiny beside the pupil and --lenslet-offset. Are they in millimetres?");
  const Index reach = 2 * std::llround(radius / pitch) + 1;
  std::vector<Position> places;
  for_each_point({{0, -reach, -reach}, {1, 2 * reach + 1, 2 * reach + 1}}, [&](Point at) {
    const Position place =
        hexagonal ? Position{real(at.y) * std::numbers::sqrt3 / 2, real(at.x) + real(at.y) / 2}
                  : Position{real(at.y), real(at.x)};
    if (place.length() * pitch < radius) places.push_back(place * pitch);
  });
  return places;
}

psf::LensletArray array_of(const PsfRequest& request, double pupil_radius) {
  const Json& layout = request.values.at("lenslets");
  const std::string shape = request.text("lenslet_shape");
  psf::LensletArray array{
      .pitch = request.number("lenslet_pitch").value_or(0) * kMillimetre,
      .aperture = shape == "square"      ? psf::Aperture::square
                  : shape == "hexagonal" ? psf::Aperture::hexagonal
                                         : psf::Aperture::round,
      .angle = request.number("lenslet_angle").value_or(0) * std::numbers::pi / 180,
      .focal_length = *request.number("lenslet_focal_length") * kMillimetre};
  const Position offset = position_in(request.values.value("lenslet_offset", Json{0, 0}), 0);
  std::vector<Position> places;
  if (layout.is_string()) {
    places = grid_places(layout == "hexagonal", array.pitch,
                         pupil_radius + offset.length() + array.pitch);
  } else {
    for (std::size_t i = 0; i < layout.size(); i += 2) {
      for (const Position& other : places) {
        require((other - position_in(layout, i)).length() > 0.95 * array.pitch,
                "--lenslets lists two that are nearer to each other than --lenslet-pitch");
      }
      places.push_back(position_in(layout, i));
    }
  }
  array.size =
      request.has("lenslet_size") ? *request.number("lenslet_size") * kMillimetre : array.pitch;
  require(array.size <= array.pitch, "--lenslet-size is larger than --lenslet-pitch");
  const double sine = std::sin(array.angle);
  const double cosine = std::cos(array.angle);
  for (const auto [y, x] : places) {
    const Position place = offset + Position{y * cosine + x * sine, x * cosine - y * sine};
    if (place.length() < pupil_radius + 0.75 * array.size) array.places.push_back(place);
  }
  return array;
}

/// Of each plane, from the focal plane and away from the objective.
std::vector<double> depths_of(const PsfRequest& request) {
  const double step = request.number("z_step").value_or(0);
  Index count = request.shape().value_or(Shape{}).depth;
  double first = -step * real(count / 2);
  if (request.has("depths")) {
    require(count == 1, "--depths and --shape Z,Y,X both count the planes. Give --shape Y,X.");
    first = request.values.at("depths")[0];
    count = std::llround((request.values.at("depths")[1].get<double>() - first) / step) + 1;
  }
  constexpr Index kMostDepths = 2000;
  require(count <= kMostDepths, fmt::format("{} planes are too many. Are --depths and --z-step in "
                                            "micrometres?",
                                            count));
  std::vector<double> depths(count);
  for (Index z = 0; z < count; ++z) depths[z] = first + step * real(z);
  if (request.has("flip_z")) std::ranges::reverse(depths);
  return depths;
}

}  // namespace

ChannelPsf psf_from_lenslets(const PsfRequest& request, const io::Hyperstack* like,
                             Monitor& monitor) {
  check_optics(request, false, like);
  require(!request.has("magnification") || !request.has("objective_focal_length"),
          "--magnification and --objective-focal-length say the same thing. Give one.");
  if (request.has("magnification") && request.has("tube_lens")) {
    monitor.tell(Severity::info,
                 "--magnification is taken as that with this --tube-lens. If the objective was "
                 "made for another, give --objective-focal-length in its place.");
  }
  psf::LightFieldMicroscope microscope{
      .lens = objective_of(request),
      .emission = *request.number("wavelength") / 1e3,
      .magnification = *request.magnification(),
      .fourier_lens = *request.number("fourier_lens") * kMillimetre,
      .camera_pixel = *request.number("camera_pixel")};
  microscope.array = array_of(request, microscope.pupil_radius());
  const auto require_lenslets = [&](Index count) {
    require(count >= 2 && count <= kMostLenslets,
            fmt::format("the pupil is {:.3g} mm wide at the lenslets, and covers {}, where a light "
                        "field has 2 to {}. Are the lenses' lengths in millimetres?",
                        2 * microscope.pupil_radius() / kMillimetre, counted(count, "lenslet"),
                        kMostLenslets));
  };
  require_lenslets(std::ssize(microscope.array.places));
  const double spacing = microscope.array.pitch / microscope.camera_pixel;
  const Shape frame = request.has("shape") ? *request.shape() : like->dimensions().volume;
  require(spacing < real(std::max(frame.height, frame.width)),
          fmt::format("the lenslets are {:.0f} pixels apart, which is more than the frame. Is "
                      "--camera-pixel the camera's own, in micrometres?",
                      spacing));
  const std::vector<double> depths = depths_of(request);
  check_shape({std::ssize(depths), frame.height, frame.width}, "the PSF");

  psf::LightFieldPsf made = psf::light_field_psf(
      microscope, frame, depths, {Team(request.threads()), [&monitor] { monitor.poll(); }});
  require_lenslets(made.lenslets);
  require(made.light_held > 0, "no lenslet's spot falls on the frame");
  constexpr double kLeastHeld = 0.8;
  if (made.off_camera > 0) {
    monitor.warn(fmt::format("{} of the {} lenslets that the pupil lights lie off the frame",
                             made.off_camera, made.lenslets));
  } else if (made.light_held < kLeastHeld) {
    monitor.warn(
        fmt::format("the PSF holds only {:.0f}% of the lenslets' light, since spots at "
                    "these depths blur into each other or leave the frame",
                    100 * made.light_held));
  }
  const Index views = made.lenslets - made.off_camera;
  return {std::move(made.planes),
          Json{{"model", "light-field"},
               {"views", views},
               {"total_magnification", microscope.total_magnification()},
               {"light_held", made.light_held}},
          fmt::format("{} {:.4g} pixels apart; a pixel is {:.4g} um in the sample",
                      counted(views, "lenslet"), spacing, *request.voxel_size().x)};
}

}  // namespace rldecon::job
