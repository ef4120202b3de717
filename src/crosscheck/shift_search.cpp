#include "src/crosscheck/shift_search.hpp"

#include <algorithm>
#include <cmath>

#include "src/verify/plain_fft.hpp"
#include "src/verify/positions.hpp"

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

std::vector<Point> likely_shifts(StackView moved, StackView original, const StackView* start) {
  const Shape plane{1, moved.shape.height, moved.shape.width};
  const verify::PlainFft fft(plane);
  verify::Bins cross(plane.height * (plane.width / 2 + 1));
  const Index stride = (moved.shape.depth + kPlanesCorrelated - 1) / kPlanesCorrelated;
  for (Index z = 0; z < moved.shape.depth; z += stride) {
    const verify::Bins a = fft.forward(log_plane(moved, start, z));
    const verify::Bins b = fft.forward(log_plane(original, start, z));
    for (std::size_t i = 0; i < cross.size(); ++i) cross[i] += a[i] * std::conj(b[i]);
  }
  for (std::complex<double>& bin : cross) bin = bin == 0.0 ? bin : bin / std::abs(bin);
  std::vector<double> score = fft.inverse(std::move(cross));

  const auto nearest_zero = [](Index shift, Index size) {
    return shift > size / 2 ? shift - size : shift;
  };
  std::vector<Point> shifts;
  score.front() = 0;
  while (shifts.size() < kShiftsOffered) {
    const auto peak = std::ranges::max_element(score);
    if (*peak <= 0) break;
    *peak = 0;
    const Point at = verify::point_in(plane, peak - score.begin());
    shifts.push_back({0, nearest_zero(at.y, plane.height), nearest_zero(at.x, plane.width)});
  }
  return shifts;
}

}  // namespace rldecon::crosscheck
