#include "src/verify/compare.hpp"

#include <cmath>
#include <cstring>
#include <limits>

#include "rldecon/error.hpp"
#include "src/base/arithmetic.hpp"
#include "src/verify/positions.hpp"

namespace rldecon::verify {
namespace {

constexpr double kInfinite = std::numeric_limits<double>::infinity();

void require_same_shape(StackView a, StackView b) {
  if (a.shape != b.shape) {
    throw InputError("cannot compare " + to_string(a.shape) + " with " + to_string(b.shape));
  }
}

double root_of_ratio(double error, double norm) {
  if (error == 0) return 0;
  return norm > 0 ? std::sqrt(error / norm) : kInfinite;
}

}  // namespace

Difference compare(StackView actual, StackView expected) {
  require_same_shape(actual, expected);
  Difference result;
  double error = 0;
  double norm = 0;
  const Index plane_size = actual.shape.plane_size();
  for (Index z = 0; z < actual.shape.depth; ++z) {
    double plane_error = 0;
    double plane_norm = 0;
    for (Index i = z * plane_size; i < (z + 1) * plane_size; ++i) {
      const double got = actual.data[i];
      const double wanted = expected.data[i];
      const double gap = std::abs(got - wanted);
      if (!std::isfinite(gap)) {
        result.non_finite_actual += std::isfinite(got) ? 0 : 1;
        result.non_finite_expected += std::isfinite(wanted) ? 0 : 1;
        continue;
      }
      plane_error += gap * gap;
      plane_norm += wanted * wanted;
      if (gap > result.largest_error) {
        result.largest_error = gap;
        result.largest_error_at = point_in(actual.shape, i);
      }
    }
    const double plane_l2 = root_of_ratio(plane_error, plane_norm);
    if (plane_l2 > result.worst_plane_relative_l2) {
      result.worst_plane = z;
      result.worst_plane_relative_l2 = plane_l2;
    }
    error += plane_error;
    norm += plane_norm;
  }
  const bool finite = result.non_finite_actual + result.non_finite_expected == 0;
  result.relative_l2 = finite ? root_of_ratio(error, norm) : kInfinite;
  return result;
}

double total(StackView stack) { return sum_of(stack.samples()); }

double inner_product(StackView a, StackView b) {
  require_same_shape(a, b);
  double sum = 0;
  for (Index i = 0; i < a.shape.size(); ++i) sum += static_cast<double>(a.data[i]) * b.data[i];
  return sum;
}

bool same_bits(StackView a, StackView b) {
  require_same_shape(a, b);
  return std::memcmp(a.data, b.data, a.samples().size_bytes()) == 0;
}

}  // namespace rldecon::verify
