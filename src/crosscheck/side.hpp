#pragma once

#include <optional>
#include <string>
#include <vector>

#include "rldecon/options.hpp"
#include "rldecon/stack.hpp"

namespace rldecon::crosscheck {

/// The inputs that every side of the comparison receives.
struct Inputs {
  /// The first estimate, [K, H, W].
  Stack data;
  /// The frame, [1, H, W].
  Stack image;
  Stack psf;
};

/// One side of the comparison: a program, and its result for the inputs.
struct Side {
  /// "tensorflow", "expected", "native" or "float64".
  std::string name;
  std::string about;
  Stack volume;
  /// The volume after the first step, if more were run. A fault shows more plainly there.
  std::optional<Stack> first_step;
  /// Whether a second run gave the same bits. Unset for a saved output.
  std::optional<bool> repeats;
  /// The time of each step of both runs, including the wait for the device.
  std::vector<double> step_seconds;
  /// The voxels that are NaN or Inf, once the sides have been compared.
  Index non_finite = 0;
};

}  // namespace rldecon::crosscheck
