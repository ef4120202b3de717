#include "src/psf/lenslet_tracks.hpp"

#include <numeric>

#include "src/base/stack_checks.hpp"
#include "src/measure/hot_pixels.hpp"
#include "src/measure/psf_form.hpp"
#include "src/psf/bead_finding.hpp"
#include "src/psf/lenslet_spot.hpp"

namespace rldecon::psf {
namespace {

using measure::Lenslet;
using measure::Position;
using measure::real;

Position place_of(Point at) { return {real(at.y), real(at.x)}; }
double dot(Position a, Position b) { return a.y * b.y + a.x * b.x; }

/// The nearest of `others` that is not at the very same place, or null.
const Lenslet* nearest_to(Position place, const std::vector<Lenslet>& others) {
  const Lenslet* nearest = nullptr;
  for (const Lenslet& other : others) {
    const double distance = (other.spot - place).length();
    if (distance > 0 && (nearest == nullptr || distance < (nearest->spot - place).length()))
      nearest = &other;
  }
  return nearest;
}

double pitch_of(const std::vector<Lenslet>& tracks) {
  std::vector<double> gaps;
  gaps.reserve(tracks.size());
  for (const Lenslet& one : tracks)
    gaps.push_back((nearest_to(one.spot, tracks)->spot - one.spot).length());
  return median_of(gaps);
}

Index sharpest_plane(const PlaneSource& scan) {
  constexpr Index kPlanes = 9;
  std::pair<double, Index> best{};
  measure::visit_planes(scan, kPlanes, [&](Index z, StackView plane) {
    const Stack spots = measure::spots_alone(plane);
    const std::span<const float> values = spots.view().samples();
    best =
        std::max(best, {std::inner_product(values.begin(), values.end(), values.begin(), 0.0), z});
  });
  return best.second;
}

/// Gives each pixel that is hot in all planes the value that its neighbours predict. A spot that
/// stays put looks the same to the search, so `peaks` are left alone.
PlaneSource without_hot_pixels(PlaneSource scan, const measure::Noise& noise,
                               const std::vector<Point>& peaks) {
  std::vector<Point> hot = measure::spikes_that_stay(scan, noise, {.spike = 1, .drop = 8});
  std::erase_if(hot, [&](Point at) { return std::ranges::count(peaks, at) > 0; });
  scan.read = [hot, read = scan.read, shape = scan.shape](Index z, std::span<float> samples) {
    read(z, samples);
    const MutableStackView plane{samples.data(), {1, shape.height, shape.width}};
    // The median comes first, since a hot pixel's neighbour may be hot too.
    for (const Point& at : hot) {
      const Stack around = cropped(plane, box_around(at, {0, 1, 1}, plane.shape));
      plane(0, at.y, at.x) = static_cast<float>(
          median_of({around.view().samples().begin(), around.view().samples().end()}));
    }
    for (const Point& at : hot) {
      if (box_around(at, {0, 1, 1}, plane.shape).shape.size() < 9) continue;
      const auto sum = [&](Index dy, Index dx) {
        return plane(0, at.y + dy, at.x + dx) + plane(0, at.y - dy, at.x - dx);
      };
      plane(0, at.y, at.x) = (sum(0, 1) + sum(1, 0)) / 2 - (sum(1, 1) + sum(1, -1)) / 4;
    }
  };
  return scan;
}

struct Sighting {
  /// In planes from the sharpest.
  double defocus = 0;
  Position centre;
  float peak = 0;
};

/// Follows each spot outward from the sharpest plane, until most have faded.
std::vector<std::vector<Sighting>> followed(const LensletTracks& scan) {
  // A spot's window need not reach further than it moves in a plane.
  constexpr double kWidths = 32;
  constexpr float kFaded = 0.05F;
  const double gap = std::min(scan.pitch, kWidths * scan.width);
  std::vector<std::vector<Sighting>> paths(scan.tracks.size());
  Stack plane({1, scan.planes.shape.height, scan.planes.shape.width});
  for (const Index step : {-1, 1}) {
    Index seen = std::ssize(paths);
    for (Index z = scan.focus + std::max<Index>(step, 0);
         z >= 0 && z < scan.planes.shape.depth && 2 * seen >= std::ssize(paths); z += step) {
      scan.planes.read(z, plane.mutable_view().samples());
      seen = 0;
      for (std::size_t i = 0; i < paths.size(); ++i) {
        std::vector<Sighting>& path = paths[i];
        const Position last = path.empty() ? scan.tracks[i].spot : path.back().centre;
        const std::optional<CleanSpot> spot = cleaned_spot(plane, last, gap, scan.noise);
        if (!spot || std::ranges::any_of(path, [&](const Sighting& other) {
              return spot->peak < kFaded * other.peak;
            }))
          continue;
        path.push_back({real(z - scan.focus), spot->centre, spot->peak});
        ++seen;
      }
    }
    // That leaves the sharpest plane last, for the way up.
    for (std::vector<Sighting>& path : paths) std::ranges::sort(path, {}, &Sighting::defocus);
  }
  return paths;
}

template <class Value>
Position median_position(Index count, const Value& value) {
  std::vector<double> y;
  std::vector<double> x;
  for (Index i = 0; i < count; ++i) {
    y.push_back(value(i).y);
    x.push_back(value(i).x);
  }
  return {median_of(y), median_of(x)};
}

/// Theil's line, which a few stray sightings do not move.
Lenslet line_through(const std::vector<Sighting>& path) {
  const Index count = std::ssize(path);
  if (count == 1) return {path.front().centre};
  const Position slope = median_position(count - count / 2, [&](Index i) {
    const Sighting& later = path[i + count / 2];
    return (later.centre - path[i].centre) * (1 / (later.defocus - path[i].defocus));
  });
  return {median_position(count, [&](Index i) { return path[i].centre - slope * path[i].defocus; }),
          slope};
}

/// Spots that move alike, and apart in proportion to their distances.
struct Expansion {
  explicit Expansion(const std::vector<Lenslet>& tracks) {
    const double share = 1 / real(std::ssize(tracks));
    for (const Lenslet& one : tracks)
      mean = {mean.spot + one.spot * share, mean.shift + one.shift * share};
    double squares = 0;
    for (const Lenslet& one : tracks) {
      squares += dot(one.spot - mean.spot, one.spot - mean.spot);
      rate += dot(one.spot - mean.spot, one.shift - mean.shift);
    }
    rate /= squares;
    radius = std::sqrt(squares * share);
  }
  [[nodiscard]] Lenslet track_at(Position spot) const {
    return {spot, mean.shift + (spot - mean.spot) * rate};
  }
  /// How far a track is from moving so, as a share of a typical track's move.
  [[nodiscard]] double misfit(const Lenslet& one) const {
    return (one.shift - track_at(one.spot).shift).length() / std::abs(rate * radius);
  }

  Lenslet mean;
  double rate = 0;
  /// The spots' root mean square distance from their mean.
  double radius = 0;
};

/// `paths` are those of the tracks.
bool shows_parallax(const LensletTracks& scan, const std::vector<std::vector<Sighting>>& paths) {
  const Expansion fit(scan.tracks);
  std::vector<double> spans;
  std::vector<double> misfits;
  std::vector<double> scatter;
  std::vector<double> ends;
  std::vector<double> peaks;
  for (std::size_t i = 0; i < paths.size(); ++i) {
    const std::vector<Sighting>& path = paths[i];
    spans.push_back(path.back().defocus - path.front().defocus);
    misfits.push_back(fit.misfit(scan.tracks[i]));
    peaks.push_back(std::ranges::max(path, {}, &Sighting::peak).peak);
    ends.push_back(std::min(path.front().peak, path.back().peak) / peaks.back());
    double squares = 0;
    for (const Sighting& one : path)
      squares += std::pow((one.centre - scan.tracks[i].at(one.defocus)).length(), 2);
    scatter.push_back(std::sqrt(squares / real(std::ssize(path))));
  }
  const double span = median_of(spans);
  const double growth = std::abs(fit.rate) * span;
  // Noise moves the centres of dim spots. Five or more do not move in step by chance.
  const double jitter =
      paths.size() < 5 ? 0 : 2 * scan.width * std::sqrt(scan.noise.variance) / median_of(peaks);
  // The blurs of beads that are close draw each other's centres, but not along a straight line.
  if (span < 2 || growth == 0 || median_of(misfits) > 0.3 ||
      median_of(scatter) > std::max({0.08 * growth * fit.radius, 0.1, jitter}))
    return false;
  // A lens that is not quite telecentric changes its magnification too, but by less than this over
  // the depth in which a bead fades.
  constexpr double kLeastGrowth = 0.02;
  if (growth > kLeastGrowth && growth * fit.radius > scan.width / 2) return true;
  // Over a short scan, in which spots stay lit and too sharp to draw each other, less will do.
  return median_of(ends) > 0.2 && scan.pitch > 8 * scan.width && growth > kLeastGrowth / 4 &&
         growth * scan.pitch > scan.width / 8;
}

/// Each bead has a spot behind each lenslet, and those keep their distance.
void refuse_several_beads(const LensletTracks& scan, const std::string& name) {
  const Index steady = std::ranges::count_if(scan.tracks, [&](const Lenslet& one) {
    const Lenslet& next = *nearest_to(one.spot, scan.tracks);
    const Position apart = next.spot - one.spot;
    return dot(apart, next.shift - one.shift) / dot(apart, apart) / scan.expansion < 0.3;
  });
  require(2 * steady <= std::ssize(scan.tracks),
          name + " shows several beads behind each lenslet. A light field's PSF needs one alone.");
}

/// The faint spots that were found, and the places where the array would go on.
void guess_faint_spots(LensletTracks& scan, const std::vector<Point>& faint) {
  const Expansion fit(scan.tracks);
  std::vector<Lenslet> taken = scan.tracks;
  const auto guess = [&](Position place, std::vector<Lenslet>& list) {
    const auto is_near = [&](const Lenslet& one) {
      return (one.spot - place).length() < 0.75 * scan.pitch;
    };
    // A place just off the frame counts too, since its spot may move in or reach in.
    if (std::ranges::none_of(taken, is_near))
      list.push_back(taken.emplace_back(fit.track_at(place)));
  };
  // A spot's own neighbours give the best step, since the image may be distorted.
  std::vector<Position> steps;
  for (const Lenslet& one : scan.tracks) {
    for (const Lenslet& other : scan.tracks) {
      const Position step = one.spot - other.spot;
      if (step.length() >= 1.25 * scan.pitch) continue;
      guess(one.spot + step, scan.guesses);
      const auto is_same = [&](Position known) { return (known - step).length() < scan.pitch / 4; };
      if (std::ranges::none_of(steps, is_same)) steps.push_back(step);
    }
  }
  for (const Lenslet& one : scan.tracks) {
    for (const Position step : steps) guess(one.spot + step, scan.guesses);
  }
  for (const Point& peak : faint) guess(place_of(peak), scan.specks);
}

}  // namespace

std::optional<LensletTracks> track_lenslets(const PlaneSource& scan, bool is_light_field) {
  constexpr std::size_t kMostLenslets = 400;
  if (scan.shape.depth < 3 && !is_light_field) return std::nullopt;
  LensletTracks found{.focus = sharpest_plane(scan)};
  Stack sharpest({1, scan.shape.height, scan.shape.width});
  scan.read(found.focus, sharpest.mutable_view().samples());
  // Each spot has only a share of the bead's light, and must show in other planes too.
  constexpr double kLeastHeight = 1.7;
  const Spots spots = find_spots(sharpest, kLeastHeight);
  if (spots.peaks.size() < 2 || spots.peaks.size() > kMostLenslets) return std::nullopt;
  for (const Point& peak : spots.peaks) found.tracks.push_back({place_of(peak)});
  found.pitch = pitch_of(found.tracks);
  found.width = std::max(spots.widths[1], spots.widths[2]);
  found.noise = measure::measure_noise(planes_of(sharpest));
  found.planes = without_hot_pixels(scan, found.noise, spots.peaks);

  std::vector<std::vector<Sighting>> paths;
  std::vector<Lenslet> tracks;
  for (std::vector<Sighting>& path : followed(found)) {
    // What shows in one plane alone is a cosmic ray or noise.
    if (path.size() < (scan.shape.depth < 3 || is_light_field ? 1 : 2)) continue;
    const Lenslet line = line_through(path);
    // Two peaks may have led to the same spot.
    const auto is_same = [&](const Lenslet& one) {
      return (one.spot - line.spot).length() < found.width;
    };
    if (std::ranges::any_of(tracks, is_same)) continue;
    tracks.push_back(line);
    paths.push_back(std::move(path));
  }
  if (tracks.size() < 2) return std::nullopt;
  found.tracks = std::move(tracks);
  const Expansion fit(found.tracks);
  if (shows_parallax(found, paths)) {
    // Dust and clusters of hot pixels stay put.
    std::vector<Lenslet> moving = found.tracks;
    std::erase_if(moving, [&](const Lenslet& one) {
      return fit.misfit(one) >
             0.6 * std::max((one.spot - fit.mean.spot).length() / fit.radius, 0.5);
    });
    if (moving.size() >= 2) found.tracks = moving;
    found.pitch = pitch_of(found.tracks);
    found.expansion = Expansion(found.tracks).rate;
    refuse_several_beads(found, scan.name);
  } else if (!is_light_field) {
    return std::nullopt;
  }
  guess_faint_spots(found, spots.faint_peaks);
  return found;
}

}  // namespace rldecon::psf
