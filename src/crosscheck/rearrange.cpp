#include "src/crosscheck/rearrange.hpp"

#include <algorithm>
#include <cmath>

#include "src/base/arithmetic.hpp"
#include "src/base/box.hpp"
#include "src/verify/plain_fft.hpp"

namespace rldecon::crosscheck {
namespace {

/// Every plane has the same shift, so correlating a few planes is enough.
constexpr Index kPlanesCorrelated = 4;
/// Only this many shifts are returned, because the caller tests each by running whole steps.
constexpr std::size_t kShiftsOffered = 4;

/// The logarithm turns a product of shifted and unshifted factors into a sum, in which each term
/// gives its own peak of correlation.
std::vector<double> log_plane(StackView stack, const StackView* start, Index z) {
  std::vector<double> plane(stack.plane(z).begin(), stack.plane(z).end());
  for (std::size_t i = 0; i < plane.size(); ++i) {
    const double value = std::log(start != nullptr ? plane[i] / start->plane(z)[i] : plane[i]);
    plane[i] = std::isfinite(value) ? value : 0;
  }
  return plane;
}

}  // namespace

Stack rolled(StackView stack, Point shift) {
  const Shape shape = stack.shape;
  Stack result(shape);
  for_each_point({{}, {shape.depth, shape.height, 1}}, [&](Point to) {
    const float* row = &stack(to.z, wrapped(to.y - shift.y, shape.height), 0);
    std::rotate_copy(row, row + wrapped(-shift.x, shape.width), row + shape.width,
                     &result.mutable_view()(to.z, to.y, 0));
  });
  return result;
}

Stack transposed(StackView stack, std::array<int, 3> order) {
  const std::array sides = axes_of(stack.shape);
  const std::array strides{stack.shape.plane_size(), stack.shape.width, Index{1}};
  const auto [z, y, x] = order;
  const Point step{strides[z], strides[y], strides[x]};
  return stack_of({{}, {sides[z], sides[y], sides[x]}}, [&](Point at) {
    return stack.data[at.z * step.z + at.y * step.y + at.x * step.x];
  });
}

Stack planes_reversed(StackView stack) {
  Stack result(stack);
  for (Index z = 0; z < stack.shape.depth; ++z)
    std::ranges::reverse(result.mutable_view().plane(z));
  return result;
}

Stack depths_reversed(StackView stack) {
  const Index last = stack.shape.depth - 1;
  return stack_of({{}, stack.shape}, [&](Point at) { return stack(last - at.z, at.y, at.x); });
}

Stack planes_normalized(StackView stack) {
  Stack result(stack);
  for (Index z = 0; z < stack.shape.depth; ++z) {
    const std::span<float> plane = result.mutable_view().plane(z);
    const double sum = sum_of(plane);
    if (sum == 0) continue;
    for (float& value : plane) value = static_cast<float>(value / sum);
  }
  return result;
}

std::vector<Point> likely_shifts(StackView moved, StackView original, const StackView* start) {
  const Shape plane{1, moved.shape.height, moved.shape.width};
  verify::Bins cross(plane.height * (plane.width / 2 + 1));
  const Index stride = (moved.shape.depth + kPlanesCorrelated - 1) / kPlanesCorrelated;
  for (Index z = 0; z < moved.shape.depth; z += stride) {
    const verify::Bins a = verify::rfftn(log_plane(moved, start, z), plane);
    const verify::Bins b = verify::rfftn(log_plane(original, start, z), plane);
    for (std::size_t i = 0; i < cross.size(); ++i) cross[i] += a[i] * std::conj(b[i]);
  }
  for (std::complex<double>& bin : cross) bin = bin == 0.0 ? bin : bin / std::abs(bin);
  std::vector<double> score = verify::irfftn(std::move(cross), plane);

  const auto nearest_zero = [](Index shift, Index size) {
    return shift > size / 2 ? shift - size : shift;
  };
  std::vector<Point> shifts;
  score.front() = 0;
  while (shifts.size() < kShiftsOffered) {
    const auto peak = std::ranges::max_element(score);
    if (*peak <= 0) break;
    *peak = 0;
    const Point at = point_in(plane, peak - score.begin());
    shifts.push_back({0, nearest_zero(at.y, plane.height), nearest_zero(at.x, plane.width)});
  }
  return shifts;
}

}  // namespace rldecon::crosscheck
