#include "src/measure/field_stop.hpp"

#include <array>
#include <numbers>

#include "src/base/box.hpp"

namespace rldecon::measure {
namespace {

/// Lengths below are in bins, of which a pitch has about this many, and at least a pixel each.
constexpr double kBinsAPitch = 70;
/// Half the width of a sharp edge.
constexpr double kEdge = 2;

/// Bilinear, and NaN off the image.
float value_at(StackView image, Position place) {
  const Point first{0, std::llround(std::floor(place.y)), std::llround(std::floor(place.x))};
  if (!lies_in(image.shape, first) || !lies_in(image.shape, first + Point{0, 1, 1})) return NAN;
  const auto right = static_cast<float>(place.x - real(first.x));
  const auto along = [&](Index y) {
    return image(0, y, first.x) + right * (image(0, y, first.x + 1) - image(0, y, first.x));
  };
  return along(first.y) +
         static_cast<float>(place.y - real(first.y)) * (along(first.y + 1) - along(first.y));
}

Position direction(Index step, Index steps) {
  const double angle = 2 * std::numbers::pi * real(step) / real(steps);
  return {std::sin(angle), std::cos(angle)};
}

struct Circle {
  /// From the middle of the stacked views.
  Position centre;
  double radius = 0;
  double focus = 0;
  /// The mean fall of the light across it.
  double fall = -INFINITY;
  double penalty = 1;
};

class StopSearch {
 public:
  StopSearch(StackView frame, const Lenslets& lenslets, Position centre)
      : lenslets_(lenslets),
        centre_(centre),
        bin_(std::clamp<Index>(std::llround(lenslets.pitch / kBinsAPitch), 1,
                               std::min(frame.shape.height, frame.shape.width))),
        pitch_(lenslets.pitch / real(bin_)),
        bins_(binned(frame, bin_)) {}

  /// Light outside a circle counts against it `penalty` times as much as light inside counts for
  /// it.
  [[nodiscard]] Circle best_circle(double penalty) const {
    // How far the field may be from where the lenslets put it, and its radius, in pitches.
    constexpr double kFurthest = 0.3;
    constexpr double kMiddleRadius = 0.48;
    constexpr double kRadiusRange = 0.11;
    Circle best{.radius = kMiddleRadius * pitch_, .penalty = penalty};
    best = improve(best, 0, kFurthest * pitch_, kRadiusRange * pitch_, kEdge);
    const Circle start = best;
    constexpr Index kDepths = 4;
    for (Index depth = -kDepths; depth <= kDepths; ++depth) {
      const Circle own = improve(start, real(depth) / kDepths, kEdge, kEdge, 1);
      if (own.fall > best.fall) best = own;
    }
    return improve(best, best.focus, 0.5, 0.5, 0.5);
  }

  /// Whether light reaches the circle in many sectors, and next to none gets across. The edge of a
  /// specimen is still a third as bright on its outer side, and a few cells light few sectors.
  [[nodiscard]] bool cuts_light(const Circle& circle, double deviation) const {
    constexpr Index kSectors = 24;
    constexpr Index kLeastCut = 12;
    // What scatters past a stop. A circle that sought darkness could find as little on a faint
    // tail.
    const double most_across = circle.penalty > 1 ? 0.03 : 0.12;
    // A smaller circle is likelier to be one that a few cells happen to touch.
    if (circle.radius < 0.37 * pitch_) return false;
    std::vector<Sector> sectors;
    for (Index i = 0; i < kSectors; ++i) sectors.push_back(sector_of(circle, i, kSectors));
    const double brightest = std::ranges::max(sectors, {}, &Sector::inside).inside;
    Index cut = 0;
    Sector all;
    double variance = 0;
    for (const Sector& sector : sectors) {
      all = {all.inside + sector.inside, all.outside + sector.outside};
      const double noise = deviation * real(bin_) / std::sqrt(std::max(sector.samples, 1.0));
      variance += noise * noise;
      const bool is_lit = sector.inside > std::max(brightest / 20, 4 * noise);
      cut += is_lit && sector.outside < most_across * sector.inside + noise ? 1 : 0;
    }
    return cut >= kLeastCut && all.outside + 2 * std::sqrt(variance) < most_across * all.inside &&
           share_in_gaps(circle, deviation) < (circle.penalty > 1 ? 0.002 : 0.05);
  }

  [[nodiscard]] FieldStop stop_of(const Circle& circle) const {
    const Position centre = centre_ + circle.centre * real(bin_);
    FieldStop stop{{centre.y, centre.x, circle.radius * real(bin_)}, circle.focus};
    for (const Lenslet& view : lenslets_.views) {
      const Position own = centre + view.at(circle.focus);
      stop.discs.push_back({own.y, own.x, (circle.radius - kEdge) * real(bin_)});
    }
    return stop;
  }

 private:
  struct Sector {
    /// The mean light on either side of the edge.
    double inside = 0;
    double outside = 0;
    double samples = 0;
  };

  [[nodiscard]] Position middle_of(const Lenslet& view, double focus) const {
    return in_bins(centre_ + view.at(focus), bin_);
  }

  /// The mean of the views, laid over each other as at the depth `focus`. Its square root keeps a
  /// few bright cells from deciding.
  [[nodiscard]] Stack stacked_views(double focus, Index reach) const {
    return stack_of({{0, -reach, -reach}, {1, 2 * reach + 1, 2 * reach + 1}}, [&](Point at) {
      double sum = 0;
      double count = 0;
      for (const Lenslet& view : lenslets_.views) {
        const float value =
            value_at(bins_, middle_of(view, focus) + Position{real(at.y), real(at.x)});
        sum += std::isnan(value) ? 0 : value;
        count += std::isnan(value) ? 0 : 1;
      }
      return sum > 0 ? std::sqrt(sum / count) : 0;
    });
  }

  /// The best of the circles whose centre and radius are this near those of `start`.
  [[nodiscard]] Circle improve(const Circle& start, double focus, double shift, double growth,
                               double step) const {
    constexpr Index kAngles = 48;
    std::array<Position, kAngles> directions;
    for (Index i = 0; i < kAngles; ++i) directions[i] = direction(i, kAngles);
    const double furthest = std::max(std::abs(start.centre.y), std::abs(start.centre.x));
    const Index reach = std::llround(furthest + shift + start.radius + growth + 3 * kEdge);
    const Stack views = stacked_views(focus, reach);
    const Index moves = std::llround(shift / step);
    const Index radii = std::llround(growth / step);
    Circle best;
    for_each_point(
        {{-radii, -moves, -moves}, {2 * radii + 1, 2 * moves + 1, 2 * moves + 1}}, [&](Point at) {
          Circle own{start.centre + Position{real(at.y), real(at.x)} * step,
                     start.radius + real(at.z) * step, focus, 0, start.penalty};
          const Position middle = own.centre + Position{real(reach), real(reach)};
          for (const Position& way : directions) {
            own.fall += value_at(views, middle + way * (own.radius - kEdge / 2)) -
                        own.penalty * value_at(views, middle + way * (own.radius + kEdge / 2));
          }
          if (own.fall > best.fall) best = own;
        });
    return best;
  }

  /// Of the light that stands out of the noise. A few beads there rule out a stop.
  [[nodiscard]] double share_in_gaps(const Circle& circle, double deviation) const {
    double light = 0;
    double in_gaps = 0;
    for_each_point({{}, bins_.shape()}, [&](Point at) {
      const double own = bins_.view()(0, at.y, at.x) - 4 * deviation * real(bin_);
      if (!(own > 0)) return;
      light += own;
      const auto holds_it = [&](const Lenslet& view) {
        const Position from =
            Position{real(at.y), real(at.x)} - middle_of(view, circle.focus) - circle.centre;
        return from.length() < circle.radius + kEdge;
      };
      if (std::ranges::none_of(lenslets_.views, holds_it)) in_gaps += own;
    });
    return light > 0 ? in_gaps / light : 0;
  }

  [[nodiscard]] Sector sector_of(const Circle& circle, Index number, Index sectors) const {
    constexpr Index kRays = 8;
    Sector sums;
    for (const Lenslet& view : lenslets_.views) {
      for (Index ray = 0; ray < kRays; ++ray) {
        const auto place = [&](double beyond) {
          return middle_of(view, circle.focus) + circle.centre +
                 direction(number * kRays + ray, sectors * kRays) * (circle.radius + beyond);
        };
        // Where two discs touch, there is no gap to see.
        const auto lights_it = [&](const Lenslet& other) {
          const Position from = place(kEdge) - middle_of(other, circle.focus) - circle.centre;
          return &other != &view && from.length() < circle.radius + kEdge;
        };
        const float inside = value_at(bins_, place(-kEdge));
        const float outside = value_at(bins_, place(kEdge));
        if (std::isnan(inside + outside) || std::ranges::any_of(lenslets_.views, lights_it))
          continue;
        sums = {sums.inside + inside, sums.outside + outside, sums.samples + 1};
      }
    }
    const double count = std::max(sums.samples, 1.0);
    return {sums.inside / count, sums.outside / count, sums.samples};
  }

  const Lenslets& lenslets_;
  Position centre_;
  Index bin_;
  double pitch_;
  Stack bins_;
};

}  // namespace

std::optional<FieldStop> find_field_stop(StackView frame, double deviation,
                                         const Lenslets& lenslets, Position centre) {
  // A smaller view is all edge.
  constexpr double kLeastPitch = 12 * kEdge;
  if (lenslets.pitch < kLeastPitch) return std::nullopt;
  const StopSearch search(frame, lenslets, centre);
  // Among a few beads, the steepest circle may be one that happens to touch the brightest. The
  // second search asks more for darkness outside.
  for (const double penalty : {1, 2}) {
    const Circle circle = search.best_circle(penalty);
    if (circle.fall > 0 && search.cuts_light(circle, deviation)) return search.stop_of(circle);
  }
  return std::nullopt;
}

Stack within_discs(StackView mask, const std::vector<Disc>& discs) {
  const Shape& shape = mask.shape;
  Stack kept(shape);
  for (const Disc& disc : discs) {
    for_each_point({{}, {shape.depth, shape.height, 1}}, [&](Point row) {
      const double squared = disc.radius * disc.radius - std::pow(real(row.y) - disc.y, 2);
      if (squared < 0) return;
      const auto column = [&](double x) {
        return static_cast<Index>(std::clamp(x, 0.0, real(shape.width)));
      };
      const Index first = column(std::ceil(disc.x - std::sqrt(squared)));
      const Index end = column(std::floor(disc.x + std::sqrt(squared)) + 1);
      const float* from = &mask(row.z, row.y, 0);
      std::copy(from + first, from + std::max(first, end),
                &kept.mutable_view()(row.z, row.y, 0) + first);
    });
  }
  return kept;
}

}  // namespace rldecon::measure
