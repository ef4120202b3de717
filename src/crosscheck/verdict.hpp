#pragma once

#include <string>
#include <vector>

#include "src/crosscheck/diagnosis.hpp"
#include "src/crosscheck/side.hpp"
#include "src/verify/compare.hpp"

namespace rldecon::crosscheck {

/// The settings of a cross-check.
struct Terms {
  Options options;
  int steps = 1;
  double tolerance = 0;
  /// Set if any input was generated from it.
  std::optional<std::uint64_t> seed;
};

struct Comparison {
  std::string actual;
  std::string expected;
  verify::Difference difference;
};

struct Finding {
  std::string side;
  Diagnosis diagnosis;
};

struct Verdict {
  /// The sides that were checked come first, then native, then float64.
  std::vector<Side> sides;
  /// There is one comparison for every pair of sides.
  std::vector<Comparison> comparisons;
  /// The sides that are further than the tolerance from float64.
  std::vector<std::string> off;
  /// There is one finding for each checked side that is not within the tolerance of native.
  std::vector<Finding> findings;
};

/// Runs native and float64, and compares `checked` with them. A volume whose axes are in another
/// order is compared as it lies in memory, and never agrees.
Verdict judge(std::vector<Side> checked, const Inputs& inputs, const Terms& terms);

}  // namespace rldecon::crosscheck
