#include "src/job/psf_fit.hpp"

#include <algorithm>
#include <cmath>

namespace rldecon::job {

std::optional<std::string> voxel_size_mismatch(const Psf& psf, const Input& input) {
  std::string differences;
  const auto compare = [&](char axis, std::optional<double> own, std::optional<double> other) {
    if (!sizes_differ(own, other)) return;
    differences +=
        fmt::format("{}{} {:g} against {:g}", differences.empty() ? "" : ", ", axis, *own, *other);
  };
  if (input.dimensions.volume.depth > 1 && psf.shape.depth > 1)
    compare('z', psf.voxel_size.z, input.voxel_size.z);
  compare('y', psf.voxel_size.y, input.voxel_size.y);
  compare('x', psf.voxel_size.x, input.voxel_size.x);
  if (differences.empty()) return std::nullopt;
  return "the voxel size of " + psf.name + " differs from that of " + input.name + " (" +
         differences + " micrometres). Use --psf-resample" +
         (psf.spectrum ? " with the PSF that it was made from." : " if both are right.");
}

bool has_depths_last(Shape psf, Shape frame) {
  // With a side shorter than this, the PSF may really be a stack of narrow planes.
  constexpr Index kLeastImageSide = 8;
  const auto [depth, height, width] = psf;
  if (std::min(depth, height) < kLeastImageSide || height == width ||
      (height == frame.height && width == frame.width))
    return false;
  // A crop around a bead leaves the sides of a plane within a quarter of each other.
  const bool oblong = 4 * std::max(height, width) > 5 * std::min(height, width);
  return (depth == height && oblong) || (depth == frame.height && height == frame.width) ||
         std::min(depth, height) > 2 * width;
}

std::optional<double> depth_spacing(const Psf& psf) {
  const std::vector<Index>& planes = psf.options.planes;
  if (!psf.voxel_size.z || planes.size() < 2) return psf.voxel_size.z;
  const Index step = planes[1] - planes[0];
  const auto uneven = [step](Index plane, Index next) { return next - plane != step; };
  if (step == 0 || std::ranges::adjacent_find(planes, uneven) != planes.end()) return std::nullopt;
  return *psf.voxel_size.z * static_cast<double>(std::abs(step));
}

bool sizes_differ(std::optional<double> one, std::optional<double> other) {
  // Above the rounding of a size typed with three digits, and below any change of objective.
  constexpr double kTolerance = 0.01;
  return one && other && std::abs(*one - *other) > kTolerance * *other;
}

std::vector<std::string> mismatches(const Psf& psf, const Input& input) {
  std::vector<std::string> warnings;
  if (const auto mismatch = voxel_size_mismatch(psf, input)) warnings.push_back(*mismatch);
  const Shape& frame = input.dimensions.volume;
  if (frame.height != frame.width && psf.shape.height == frame.width &&
      psf.shape.width == frame.height) {
    warnings.push_back(psf.name + " is " + to_string(psf.shape) + " and " + input.name + " is " +
                       to_string(frame) + ", so one may be transposed. See --psf-axes and --axes.");
  }
  if (psf.axes_assumed && has_depths_last(psf.shape, frame)) {
    warnings.push_back(psf.name + " is read as " + to_string(psf.shape) +
                       " with its depths first. If they are last, use --psf-axes YXZ; --psf-axes "
                       "ZYX says that they are not.");
  }
  if (psf.options.model == Model::volume && psf.shape.depth > 1 && frame.depth == 1 &&
      input.dimensions.frames > 1) {
    warnings.push_back(input.name +
                       " labels its planes as time points, so each is deconvolved alone with " +
                       "the 3D PSF. If they are slices, say so with --axes, as in --axes ZYX.");
  }
  return warnings;
}

}  // namespace rldecon::job
