#include "src/solver/psf_inspector.hpp"

#include <algorithm>
#include <cmath>
#include <utility>

#include "src/base/box.hpp"
#include "src/measure/dark_level.hpp"
#include "src/measure/hot_pixels.hpp"
#include "src/measure/psf_form.hpp"
#include "src/solver/geometry.hpp"

namespace rldecon {
namespace {

/// A PSF of even size, centred by another program's rule or by eye, is off by up to this much.
constexpr Index kHarmlessShift = 2;

Point place_of(StackView kernel, float value) {
  return point_in(kernel.shape,
                  std::ranges::find(kernel.samples(), value) - kernel.samples().begin());
}

/// The full width at half maximum along each axis through `top`, and at least 2.
Point spot_widths(StackView kernel, Point top) {
  const auto along = [&](Index Point::*axis, Index side) {
    Index width = 1;
    for (const Index step : {-1, 1}) {
      Point at = top;
      while ((at.*axis += step) >= 0 && at.*axis < side &&
             sample_at(kernel, at) > sample_at(kernel, top) / 2)
        ++width;
    }
    return std::max<Index>(width, 2);
  };
  const Shape& shape = kernel.shape;
  return {along(&Point::z, shape.depth), along(&Point::y, shape.height),
          along(&Point::x, shape.width)};
}

/// The dimmest sample on the straight line between two points.
float dimmest_between(StackView kernel, Point from, Point to) {
  const Point way = to - from;
  const Index steps = std::max({std::abs(way.z), std::abs(way.y), std::abs(way.x)});
  float dimmest = sample_at(kernel, from);
  for (Index i = 1; i <= steps; ++i) {
    const Point at = from + Point{way.z * i / steps, way.y * i / steps, way.x * i / steps};
    dimmest = std::min(dimmest, sample_at(kernel, at));
  }
  return dimmest;
}

/// A bright spot that is far from the peak, with darkness between them.
std::optional<Point> second_bead(StackView kernel, float peak) {
  // An aberrated PSF's rings and a double helix's lobes lie within three widths of the peak, or are
  // dimmer than a fifth of it, or are joined to it by light.
  constexpr double kLeastWidthsApart = 3;
  constexpr float kLeastShare = 0.2F;
  constexpr float kDarkShare = 0.25F;
  const Point top = place_of(kernel, peak);
  const Point widths = spot_widths(kernel, top);
  std::optional<Point> found;
  float brightest = kLeastShare * peak;
  for_each_point(*measure::box_above(kernel, brightest), [&](Point at) {
    const float value = sample_at(kernel, at);
    if (value <= brightest) return;
    const auto apart = [&](Index Point::*axis) {
      return static_cast<double>(at.*axis - top.*axis) / static_cast<double>(widths.*axis);
    };
    if (std::hypot(apart(&Point::z), apart(&Point::y), apart(&Point::x)) <= kLeastWidthsApart)
      return;
    // A hot pixel has no width.
    if (kernel(at.z, at.y, std::max<Index>(at.x - 1, 0)) < kDarkShare * value &&
        kernel(at.z, at.y, std::min(at.x + 1, kernel.shape.width - 1)) < kDarkShare * value)
      return;
    brightest = value;
    found = at;
  });
  return found && dimmest_between(kernel, top, *found) < kDarkShare * brightest ? found
                                                                                : std::nullopt;
}

}  // namespace

PsfInspector::PsfInspector(Shape psf, Point corner, const PsfOptions& options,
                           std::function<void(const std::string&)> warn)
    : shape_(kernel_shape(psf, options)),
      corner_(corner),
      centre_(stated_origin(psf, options)),
      options_(options),
      warn_(std::move(warn)) {}

void PsfInspector::inspect(StackView kernel, float peak, bool is_middle) {
  if (!warn_) return;
  // Far from the focus, a true PSF may be as even as an offset.
  if (is_middle && options_.background.index() == 0 &&
      measure::has_plain_offset(kernel.samples())) {
    warn_("the PSF seems to hold a camera offset of about " +
          std::to_string(std::llround(measure::psf_offset(kernel.samples()))) +
          ", which ruins the result. Use --psf-background auto.");
  }
  if (std::exchange(inspected_, true)) {
    if (off_centre_ == Point{}) return;
    const Point now = side_of_spots(kernel, peak);
    off_centre_ = {0, now.y == off_centre_.y ? now.y : 0, now.x == off_centre_.x ? now.x : 0};
    return;
  }
  if (kernel.shape == shape_ && measure::has_spot_on_corner(kernel, peak)) {
    if (std::holds_alternative<Point>(options_.origin)) return;
    const Point half = middle_of(shape_);
    return warn_(
        "the PSF is brightest at its corner, as if rolled there for a Fourier transform. Roll it "
        "back with --psf-roll " +
        (shape_.depth > 1 ? std::to_string(half.z) + "," : "") + std::to_string(half.y) + "," +
        std::to_string(half.x) + ", or if it has the frame's size use --psf-origin " +
        (shape_.depth > 1 ? "0,0,0." : "0,0."));
  }
  if (const std::optional<Point> bead =
          shape_.depth > 1 ? second_bead(kernel, peak) : std::nullopt) {
    return warn_("the PSF seems to show several beads, at " +
                 to_string(corner_ + place_of(kernel, peak)) + " and " +
                 to_string(corner_ + *bead) +
                 ". Crop it to one, or if it is a light field's, use --model light-field.");
  }
  if (options_.origin.index() != 0) return;
  if (options_.model == Model::volume) return check_peak(kernel, peak);
  off_centre_ = side_of_spots(kernel, peak);
  if (off_centre_ == Point{}) return;
  Stack spots(kernel);
  measure::remove_spikes(spots.mutable_view(), 0);
  const float top = std::ranges::max(spots.view().samples());
  if (top > 0 && side_of_spots(spots, top) != off_centre_) off_centre_ = {};
}

void PsfInspector::conclude() const {
  if (off_centre_ == Point{}) return;
  warn_("the PSF's spots are far off its centre " + to_string(centre_) +
        " at every depth, so the result will be shifted. Use --psf-origin auto.");
}

/// An aberration moves a peak by less than half its width, so only a larger shift is told of.
void PsfInspector::check_peak(StackView kernel, float peak) const {
  const Point place = corner_ + measure::centroid_above(kernel, peak / 2);
  const Shape spot = measure::box_above(kernel, peak / 2)->shape;
  const auto is_off = [&](Index Point::*axis, Index Shape::*side) {
    // In a tight crop, an eighth of the side is too much however wide the spot.
    return std::abs(place.*axis - centre_.*axis) >
           std::max(kHarmlessShift, std::min(spot.*side / 2, shape_.*side / 8));
  };
  if (is_off(&Point::z, &Shape::depth) || is_off(&Point::y, &Shape::height) ||
      is_off(&Point::x, &Shape::width)) {
    warn_("the PSF's peak is at " + to_string(place) + ", far off its centre " +
          to_string(centre_) + ", so the result will be shifted. Use --psf-origin auto.");
  }
}

/// To which side of the centre a light-field kernel's spots lie on each axis, if they clearly do.
Point PsfInspector::side_of_spots(StackView kernel, float peak) const {
  // The dimmest lenslet's spot reaches this share of the brightest.
  constexpr float kSpotShare = 0.25F;
  const Box spots = *measure::box_above(kernel, kSpotShare * peak);
  const auto side_along = [&](Index Point::*axis, Index Shape::*side) -> Index {
    const Index shift = corner_.*axis + spots.corner.*axis + spots.shape.*side / 2 - centre_.*axis;
    // An array need not be symmetrical, nor lie exactly on the middle of the camera. So it may be
    // off by an eighth of its span, or a twentieth of the frame.
    const Index allowed = std::max({kHarmlessShift, spots.shape.*side / 8, shape_.*side / 20});
    return std::abs(shift) > allowed ? shift / std::abs(shift) : 0;
  };
  return {0, side_along(&Point::y, &Shape::height), side_along(&Point::x, &Shape::width)};
}

}  // namespace rldecon
