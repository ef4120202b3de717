#include "src/psf/models.hpp"

#include <algorithm>
#include <cmath>
#include <numbers>

#include "src/base/box.hpp"
#include "src/psf/interpolation.hpp"

namespace rldecon::psf {
namespace {

using std::numbers::pi;

/// At this many full widths from its middle, a Gaussian is below a thousandth of its peak.
constexpr double kGaussianReach = 1.6;

double gaussian_at(double widths) { return std::exp2(-4 * widths * widths); }

/// Returns a shape with room for a PSF that extends `reach` from its middle.
Shape shape_for(const Lengths& reach, const Sampling& sampling) {
  if (sampling.exact) return sampling.largest;
  const auto side = [&](int axis) {
    const auto most = static_cast<double>(axes_of(sampling.largest)[axis]);
    return static_cast<Index>(
        std::min(2 * std::ceil(reach[axis] / sampling.voxel[axis]) + 1, most));
  };
  return {side(0), side(1), side(2)};
}

/// `light` holds each plane's total light, including what falls outside `samples`.
ModelPsf finished(Stack samples, std::span<const double> light, const Sampling& sampling) {
  if (!sampling.exact) samples = trimmed(samples, light);
  const Index depth = samples.shape().depth;
  light = light.subspan((std::ssize(light) - depth) / 2, depth);
  const double held = total_light(samples) / sum_of(light);
  set_light(samples.mutable_view(), 1);
  return {std::move(samples), std::min(held, 1.0)};
}

/// Multiplies `excitation` by the fraction of `emission` that passes a pinhole at each offset. The
/// product has twice their bandwidth, so it is sampled at half their step.
RadialProfile through_pinhole(const RadialProfile& excitation, const RadialProfile& emission,
                              double pinhole, double reach, double frequency,
                              const PolledTeam& team) {
  RadialProfile product(excitation.step / 2, reach, excitation.planes);
  team.for_each(product.radii(), [&](Index i) {
    const double offset = product.step * static_cast<double>(i);
    RadialProfile::Sum lit(excitation, offset, offset);
    lit.add(offset, 1);
    RadialProfile::Sum passed(emission, std::max(offset - pinhole, 0.0), offset + pinhole);
    // Small circles about the spot lie wholly within the pinhole.
    const double inner = std::max(pinhole - offset, 0.0);
    for (const auto [radius, weight] : quadrature(0, inner, frequency * inner)) {
      if (inner > 0) passed.add(radius, 2 * pi * radius * weight);
    }
    // Larger circles have only an arc within it. The arc's length grows like a square root at both
    // ends of the range, and substituting a sine for the radius makes that smooth.
    const double half = std::min(offset, pinhole);
    for (const auto [angle, weight] : quadrature(-pi / 2, pi / 2, pi * (frequency * half + 2))) {
      if (half == 0) break;
      const double radius = std::max(offset, pinhole) + half * std::sin(angle);
      const double cosine =
          (offset * offset + radius * radius - pinhole * pinhole) / (2 * offset * radius);
      const double arc = 2 * radius * std::acos(std::clamp(cosine, -1.0, 1.0));
      passed.add(radius, arc * half * std::cos(angle) * weight);
    }
    std::ranges::transform(lit.total(), passed.total(), product.at(i).begin(), std::multiplies());
  });
  return product;
}

/// Integrates the profile over each pixel of one quadrant, and mirrors it into the other three.
Stack pixels_of(const RadialProfile& profile, Shape shape, const Lengths& voxel, double frequency,
                const PolledTeam& team) {
  // The finest detail is also the faintest, so half the usual quadrature points are enough.
  const auto across = [&](double side) {
    return quadrature(-side / 2, side / 2, frequency * side / 2);
  };
  const std::vector<Node> down = across(voxel[1]);
  const std::vector<Node> along = across(voxel[2]);
  const double corner = std::hypot(voxel[1], voxel[2]) / 2;
  const Point middle = middle_of(shape);
  Stack samples(shape);
  const MutableStackView view = samples.mutable_view();
  team.for_each(middle.y + 1, [&](Index row) {
    std::vector<std::vector<float>> pixels;
    for (Index column = 0; column <= middle.x; ++column) {
      const double y = voxel[1] * static_cast<double>(row);
      const double x = voxel[2] * static_cast<double>(column);
      const double centre = std::hypot(y, x);
      RadialProfile::Sum sum(profile, std::max(centre - corner, 0.0), centre + corner);
      for (const auto [dy, height] : down) {
        for (const auto [dx, width] : along) {
          sum.add(std::sqrt((y + dy) * (y + dy) + (x + dx) * (x + dx)), height * width);
        }
      }
      pixels.push_back(sum.total());
    }
    for (const Index y : {middle.y - row, std::min(middle.y + row, shape.height - 1)}) {
      // With an even height, there is one row fewer after the middle than before it.
      if (std::abs(y - middle.y) != row) continue;
      for_each_point({{0, y, 0}, {shape.depth, 1, shape.width}}, [&](Point at) {
        view(at.z, y, at.x) = pixels[std::abs(at.x - middle.x)][at.z];
      });
    }
  });
  return samples;
}

/// Returns how far from its middle the PSF may still have light that matters.
Lengths reach_of(const Microscope& microscope, double focus, const Sampling& sampling) {
  // The axial lobes fall to a thousandth of the peak within 10 times axial_scale(). The rings
  // beyond a radius of 12 wavelengths / NA hold under 1% of the light.
  constexpr double kLobes = 10;
  constexpr double kRings = 12;
  const Objective& lens = microscope.lens;
  double deep = kLobes * lens.axial_scale(microscope.emission) +
                std::abs(lens.focus_of(0.9) - lens.focus_of(0));
  if (microscope.sheet) deep = std::min(deep, kGaussianReach * *microscope.sheet);
  deep = std::min(deep, sampling.voxel[0] * static_cast<double>(sampling.largest.depth - 1) / 2);
  const double wide = std::max(lens.miss(0.995, focus - deep), lens.miss(0.995, focus + deep)) +
                      kRings * microscope.emission / lens.usable_na();
  return {deep, wide, wide};
}

}  // namespace

ModelPsf microscope_psf(const Microscope& microscope, const Sampling& sampling) {
  const Objective& lens = microscope.lens;
  const PolledTeam& team = sampling.team;
  std::vector<double> wavelengths{microscope.emission};
  if (microscope.excitation) wavelengths.push_back(*microscope.excitation);
  const double best = best_focus(lens, wavelengths, team);
  const Shape shape = shape_for(reach_of(microscope, best, sampling), sampling);
  const Point middle = middle_of(shape);
  std::vector<double> focus;
  std::vector<double> light;
  for (Index z = 0; z < shape.depth; ++z) {
    const double offset = sampling.voxel[0] * static_cast<double>(z - middle.z);
    focus.push_back(microscope.flip_z ? best - offset : best + offset);
    light.push_back(microscope.sheet ? gaussian_at(offset / *microscope.sheet) : 1);
  }

  // `frequency` is the highest spatial frequency, in radians per micrometre. Eight samples in each
  // of its periods keep cubic interpolation within 1e-3.
  double frequency = 0;
  for (const double wavelength : wavelengths) frequency += 4 * pi * lens.usable_na() / wavelength;
  const double step = 2 * pi / frequency / 8 * static_cast<double>(wavelengths.size());
  const double airy = airy_unit(microscope.emission, lens.na);
  // The profile reaches at least 8 Airy units even for a small PSF, so that a confocal PSF's total
  // light can be summed.
  const double radius =
      std::max(8 * airy, std::hypot(sampling.voxel[1] * static_cast<double>(middle.y + 1),
                                    sampling.voxel[2] * static_cast<double>(middle.x + 1)));
  RadialProfile profile = intensity(lens, wavelengths.back(), focus, step, radius, team);
  for (Index i = 0; microscope.sheet && i < profile.radii(); ++i) {
    std::ranges::transform(profile.at(i), light, profile.at(i).begin(), std::multiplies());
  }
  if (microscope.excitation) {
    const double pinhole = microscope.pinhole * airy / 2;
    const RadialProfile emission =
        intensity(lens, microscope.emission, focus, step, radius + pinhole, team);
    profile = through_pinhole(profile, emission, pinhole, radius, frequency / 2, team);
    RadialProfile::Sum plane(profile, 0, radius);
    for (const auto [r, weight] : quadrature(0, radius, frequency * radius)) {
      plane.add(r, 2 * pi * r * weight);
    }
    std::ranges::copy(plane.total(), light.begin());
  }
  return finished(pixels_of(profile, shape, sampling.voxel, frequency, team), light, sampling);
}

ModelPsf gaussian_psf(const Lengths& fwhm, const Sampling& sampling) {
  const Shape shape = shape_for(
      {kGaussianReach * fwhm[0], kGaussianReach * fwhm[1], kGaussianReach * fwhm[2]}, sampling);
  std::array<std::vector<double>, 3> lines;
  for (int axis = 0; axis < 3; ++axis) {
    const Index side = axes_of(shape)[axis];
    const double widths_a_voxel = sampling.voxel[axis] / fwhm[axis];
    const double scale = 2 * std::sqrt(std::numbers::ln2) * widths_a_voxel;
    for (Index i = -(side / 2); i < side - side / 2; ++i) {
      const auto at = static_cast<double>(std::abs(i));
      lines[axis].push_back(
          axis == 0 ? gaussian_at(at * widths_a_voxel)
                    : (std::erfc((at - 0.5) * scale) - std::erfc((at + 0.5) * scale)) / 2);
    }
  }
  const auto product = [&](Point at) { return lines[0][at.z] * lines[1][at.y] * lines[2][at.x]; };
  return finished(stack_of({{}, shape}, product), lines[0], sampling);
}

}  // namespace rldecon::psf
