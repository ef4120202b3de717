#include "src/survey/planes.hpp"

#include <array>
#include <cmath>
#include <numeric>
#include <vector>

#include "src/solver/kernel_loading.hpp"
#include "src/solver/kernel_part.hpp"

namespace rldecon::survey {
namespace {

/// The squared steps across the seam that wrapping makes on one axis, and on either side of it.
struct Seam {
  /// Takes the two samples at each end of a line.
  void add(double second, double first, double last, double before_last) {
    if (std::isnan(second + first + last + before_last)) return;
    across += (first - last) * (first - last);
    beside[0] += (second - first) * (second - first);
    beside[1] += (before_last - last) * (before_last - last);
  }
  /// Noise alone moves the ratio by a tenth on a side of 256 pixels.
  [[nodiscard]] bool shows() const { return across > 1.5 * std::max(beside[0], beside[1]); }

  double across = 0;
  std::array<double, 2> beside{};
};

}  // namespace

Stack binned(StackView image, Index bin) {
  Stack sums({1, image.shape.height / bin, image.shape.width / bin});
  std::vector<float> totals;
  std::vector<float> counts;
  for (Index row = 0; row < sums.shape().height; ++row) {
    // Adding up column by column first lets the loop vectorise.
    totals.assign(image.shape.width, 0);
    counts.assign(image.shape.width, 0);
    for (Index y = row * bin; y < (row + 1) * bin; ++y) {
      for (Index x = 0; x < image.shape.width; ++x) {
        const float value = image(0, y, x);
        totals[x] += std::isnan(value) ? 0.0F : value;
        counts[x] += std::isnan(value) ? 0.0F : 1.0F;
      }
    }
    for (Index column = 0; column < sums.shape().width; ++column) {
      const auto sum = [&](const std::vector<float>& line) {
        return std::accumulate(&line[column * bin], &line[column * bin] + bin, 0.0);
      };
      sums.mutable_view()(0, row, column) =
          static_cast<float>(sum(totals) / sum(counts) * real(bin * bin));
    }
  }
  return sums;
}

Point visit_kernels(const PlaneSource& psf, const std::optional<SpectrumSource>& spectrum,
                    const Options& options, Index most,
                    const std::function<void(StackView)>& visit) {
  if (spectrum) {
    for (const Index k : spread_over(spectrum->kernel_count(), most)) {
      visit(kernel_of(*spectrum, k, options.threads));
    }
    return spectrum->origin;
  }
  PsfKernels kernels(psf, whole_kernel(psf.shape, options.psf), options);
  for (const Index k : spread_over(kernels.count(), most)) visit(kernels.read(k).samples);
  return kernels.origin();
}

bool loses_light(const PlaneSource& image) {
  constexpr Index kShortestSide = 4;
  const Shape& shape = image.shape;
  std::array<Seam, 3> seams;
  std::vector<Stack> faces;
  visit_planes(image, shape.depth, [&](Index z, StackView plane) {
    const Index bottom = shape.height - 1;
    const Index right = shape.width - 1;
    if (shape.depth >= kShortestSide && (z < 2 || z >= shape.depth - 2)) faces.emplace_back(plane);
    for (Index x = 0; x <= right && shape.height >= kShortestSide; ++x) {
      seams[1].add(plane(0, 1, x), plane(0, 0, x), plane(0, bottom, x), plane(0, bottom - 1, x));
    }
    for (Index y = 0; y <= bottom && shape.width >= kShortestSide; ++y) {
      seams[2].add(plane(0, y, 1), plane(0, y, 0), plane(0, y, right), plane(0, y, right - 1));
    }
  });
  for (Index i = 0; i < shape.plane_size() && !faces.empty(); ++i) {
    const auto at = [&](std::size_t face) { return faces[face].view().data[i]; };
    seams[0].add(at(1), at(0), at(3), at(2));
  }
  return std::ranges::any_of(seams, &Seam::shows);
}

}  // namespace rldecon::survey
