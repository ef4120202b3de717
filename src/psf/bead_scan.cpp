#include "src/psf/bead_scan.hpp"

#include "src/psf/bead_finding.hpp"
#include "src/psf/lenslet_spot.hpp"
#include "src/psf/lenslet_tracks.hpp"

namespace rldecon::psf {
namespace {

using measure::Position;
using measure::real;

/// The part of `patch` that has light and lies within `box`, placed from the corner of that.
std::optional<Patch> lit_part(const Patch& patch, const Box& box) {
  const Point from = patch.corner - box.corner;
  std::optional<Box> lit;
  for_each_point({{}, patch.samples.shape()}, [&](Point at) {
    if (patch.samples.view()(0, at.y, at.x) > 0 && lies_in(box.shape, from + at))
      enclose(lit, {at});
  });
  if (!lit) return std::nullopt;
  return Patch{from + lit->corner, cropped(patch.samples, *lit)};
}

/// A spot's mean over the planes along its track, which shows one that is too faint for any single
/// plane. A lenslet that faint has so little of the pupil that its spot hardly blurs with depth.
class MeanSpot {
 public:
  explicit MeanSpot(double width)
      : width_(width),
        reach_(std::llround(5 * width)),
        box_{{0, -reach_, -reach_}, {1, 2 * reach_ + 1, 2 * reach_ + 1}},
        values_(box_.shape.size()) {}

  void add(const NoisySpot& spot, Position place) {
    deviations_.push_back(spot.deviation);
    auto values = values_.begin();
    for_each_point(box_, [&](Point offset) {
      const Point at = pixel_at(place) + offset - spot.patch.corner;
      if (lies_in(spot.patch.samples.shape(), at))
        values->push_back(spot.patch.samples.view()(0, at.y, at.x));
      ++values;
    });
  }

  /// Placed from the track. Nothing unless a spot stands out there.
  std::optional<Patch> found() {
    if (deviations_.empty()) return std::nullopt;
    auto next = values_.begin();
    // The mean of the middle half leaves out cosmic rays, and dust that the track passes.
    Stack mean = stack_of(box_, [&](Point /*at*/) {
      std::vector<float>& values = *next++;
      if (2 * values.size() < deviations_.size()) return 0.0;
      std::ranges::sort(values);
      const std::size_t quarter = (values.size() + 1) / 4;
      return mean_of(std::span<const float>(values).subspan(quarter, values.size() - 2 * quarter));
    });
    const double deviation = 1.05 * median_of(deviations_) / std::sqrt(deviations_.size());
    std::optional<CleanSpot> spot = without_noise({{box_.corner, std::move(mean)}, deviation});
    if (!spot || spot->centre.length() > 2 * width_) return std::nullopt;
    return std::move(spot->patch);
  }

 private:
  double width_;
  Index reach_;
  Box box_;
  std::vector<std::vector<float>> values_;
  std::vector<double> deviations_;
};

/// One lenslet's spots, in the planes where they stand out.
struct View {
  measure::Lenslet track;
  std::optional<MeanSpot> mean;
  std::vector<Patch> patches;
  double light = 0;
  /// In how many planes the spot is where the track says.
  Index on_track = 0;
};

/// Puts the `mean` spot into each plane where noise took much of the view's own, or left a speck in
/// its place. `light` is that of the bright spots in each plane, and shows how the bead bleached.
void fill_in(View& view, const Patch& mean, const LensletTracks& scan,
             std::span<const double> light, const Box& box) {
  for (Index z = 0; z < std::ssize(light); ++z) {
    if (light[z] == 0) continue;
    const Point place = pixel_at(view.track.at(real(z - scan.focus))) + Point{z, 0, 0};
    Patch scaled{place + mean.corner, Stack(mean.samples.view())};
    set_light(scaled.samples.mutable_view(),
              total_light(mean.samples) * light[z] * real(std::ssize(light)) / sum_of(light));
    std::optional<Patch> patch = lit_part(scaled, box);
    if (!patch) continue;
    const auto is_worse = [&](const Patch& own) {
      const Point middle = patch->corner + middle_of(patch->samples.shape());
      return own.corner.z == patch->corner.z &&
             (total_light(own.samples) < 0.8 * total_light(patch->samples) ||
              !lies_in(own.samples.shape(), middle - own.corner));
    };
    std::erase_if(view.patches, is_worse);
    if (std::ranges::none_of(view.patches,
                             [&](const Patch& own) { return own.corner.z == patch->corner.z; }))
      view.patches.push_back(std::move(*patch));
  }
}

}  // namespace

ScannedPsf scanned_psf(const LensletTracks& scan, Shape shape, std::optional<float> saturation) {
  const Box box{middle_of(scan.planes.shape) - middle_of(shape), shape};
  std::vector<View> views;
  for (const auto* tracks : {&scan.tracks, &scan.guesses, &scan.specks}) {
    for (const measure::Lenslet& track : *tracks) {
      views.push_back({track});
      if (tracks == &scan.guesses) views.back().mean.emplace(scan.width);
    }
  }
  ScannedPsf psf;
  const Index depth = scan.planes.shape.depth;
  std::vector<double> light(depth);
  measure::visit_planes(scan.planes, depth, [&](Index z, StackView plane) {
    const double defocus = real(z - scan.focus);
    const double gap = scan.pitch * (1 + scan.expansion * defocus);
    bool is_clipped = false;
    for (View& view : views) {
      std::optional<NoisySpot> noisy = noisy_spot(plane, view.track.at(defocus), gap, scan.noise);
      if (!noisy) continue;
      if (view.mean) view.mean->add(*noisy, view.track.at(defocus));
      std::optional<CleanSpot> spot = without_noise(std::move(*noisy));
      if (!spot) continue;
      if (!view.mean) light[z] += total_light(spot->patch.samples);
      view.light += total_light(spot->patch.samples);
      const double leeway = scan.width + 0.3 * std::abs(defocus) * view.track.shift.length();
      view.on_track += (spot->centre - view.track.at(defocus)).length() < leeway ? 1 : 0;
      spot->patch.corner.z = z;
      std::optional<Patch> patch = lit_part(spot->patch, box);
      if (!patch) continue;
      Index clipped = 0;
      for_each_point({patch->corner + box.corner, patch->samples.shape()}, [&](Point at) {
        clipped += saturation && plane(0, at.y, at.x) >= *saturation ? 1 : 0;
      });
      // One or two may be hot pixels, and would take little from the spot anyway.
      is_clipped |= clipped > 2;
      view.patches.push_back(std::move(*patch));
    }
    if (is_clipped) psf.clipped_planes.push_back(z);
  });

  std::vector<Patch> patches;
  std::vector<bool> is_lit(shape.depth);
  for (std::size_t i = 0; i < views.size(); ++i) {
    View& view = views[i];
    constexpr double kFaintest = 0.002;
    const double least = kFaintest * views.front().light;
    bool is_borne_out = view.light > least && 4 * view.on_track >= 3 * std::ssize(view.patches) &&
                        3 * view.on_track >= depth;
    const std::optional<Patch> mean = view.mean ? view.mean->found() : std::nullopt;
    if (mean && total_light(mean->samples) * real(depth) > least) {
      fill_in(view, *mean, scan, light, box);
      is_borne_out = true;
    }
    if (view.patches.empty() || (i >= scan.tracks.size() && !is_borne_out)) continue;
    ++psf.lenslets;
    for (Patch& patch : view.patches) {
      is_lit[patch.corner.z] = true;
      patches.push_back(std::move(patch));
    }
  }
  for (Index z = 0; z < shape.depth; ++z) {
    if (!is_lit[z]) psf.dark_planes.push_back(z);
  }
  psf.planes = planes_of_patches(shape, std::move(patches));
  return psf;
}

}  // namespace rldecon::psf
