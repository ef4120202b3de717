#pragma once

#include <optional>
#include <string>
#include <vector>

#include "rldecon/options.hpp"
#include "rldecon/stack.hpp"

namespace rldecon::crosscheck {

/// What every side is given.
struct Inputs {
  /// The first estimate, [K, H, W].
  Stack data;
  /// [1, H, W].
  Stack image;
  Stack psf;
};

/// What one party made of the inputs.
struct Side {
  /// "tensorflow", "expected", "native" or "float64".
  std::string name;
  std::string about;
  Stack volume;
  /// After one step, if more were run. A fault shows more plainly there.
  std::optional<Stack> first_step;
  /// Whether a second run gave the same bits. Unset for a saved output.
  std::optional<bool> repeats;
  /// Each step of both runs, synchronised.
  std::vector<double> step_seconds;
};

/// Each runs `steps` twice. Neither minds a result that is not finite.
Side run_native(const Inputs& inputs, const Options& options, int steps);
Side run_float64(const Inputs& inputs, const Options& options, int steps);

}  // namespace rldecon::crosscheck
