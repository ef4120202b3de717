#pragma once

#include <string>
#include <vector>

#include "src/crosscheck/diagnosis.hpp"
#include "src/crosscheck/side.hpp"
#include "src/verify/compare.hpp"

namespace rldecon::crosscheck {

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
  /// Whether each side that was checked is within the tolerance of native.
  bool agree = true;
  /// The sides that are further than the tolerance from float64.
  std::vector<std::string> off;
  /// There is one finding for each checked side that does not agree.
  std::vector<Finding> findings;
};

/// Runs native and float64, and compares `checked` with them. A volume whose axes are in another
/// order is compared as it lies in memory, and never agrees.
Verdict judge(std::vector<Side> checked, const Inputs& inputs, const Options& options, int steps,
              double tolerance);

}  // namespace rldecon::crosscheck
