#pragma once

#include "rldecon/stack.hpp"

// Measures of how two stacks differ. Each throws InputError if the stacks' shapes differ.
namespace rldecon::verify {

struct Difference {
  /// The number of NaN and infinite samples in each stack.
  Index non_finite_actual = 0;
  Index non_finite_expected = 0;
  /// |actual - expected| / |expected|. Infinite if any sample is not finite, or if only `expected`
  /// is all zeros, so that `relative_l2 < tolerance` never passes by accident.
  double relative_l2 = 0;
  /// The members from here on count only the samples that are finite in both stacks.
  double largest_error = 0;
  Point largest_error_at;
  /// The plane whose error is largest relative to that plane's own norm.
  Index worst_plane = 0;
  double worst_plane_relative_l2 = 0;
};

Difference compare(StackView actual, StackView expected);

inline double relative_l2(StackView actual, StackView expected) {
  return compare(actual, expected).relative_l2;
}

/// These two accumulate in float64.
double total(StackView stack);
double inner_product(StackView a, StackView b);

bool same_bits(StackView a, StackView b);

}  // namespace rldecon::verify
