#pragma once

#include <algorithm>
#include <string>
#include <vector>

#include "rldecon/rldecon.hpp"
#include "src/verify/compare.hpp"
#include "src/verify/random.hpp"
#include "src/verify/reference.hpp"
#include "src/verify/simulation.hpp"
#include "tests/support/catch.hpp"
#include "tests/support/oracles.hpp"

namespace rldecon::test {

using verify::relative_l2;
using verify::Scene;
using verify::Simulation;

/// float32 transforms leave about 1e-7 an iteration, and a misplaced pixel about 1e-1.
constexpr double kFloat64Tolerance = 1e-5;

/// These tests are the CPU's, also on a machine with a GPU.
inline Options on_cpu(Options options = {}) {
  options.device = {DeviceKind::cpu};
  return options;
}

/// A simulation in memory.
struct Sample {
  explicit Sample(const Scene& scene)
      : simulation(scene), psf(read_all(simulation.psf())), frame(simulation.frame()) {}

  [[nodiscard]] Plan plan(const Options& options = {}) const {
    return {psf.view(), frame.shape(), on_cpu(options)};
  }
  [[nodiscard]] Stack solve(const Options& options = {}, const RunOptions& run = {}) const {
    return deconvolve(frame, psf, on_cpu(options), run);
  }
  [[nodiscard]] double error(const Options& options, const RunOptions& run) const {
    return relative_l2(solve(options, run), verify::reference_deconvolve(frame, psf, options, run));
  }

  Simulation simulation;
  Stack psf;
  Stack frame;
};

inline Stack filled(Shape shape, float value) {
  Stack stack(shape);
  std::ranges::fill(stack.mutable_view().samples(), value);
  return stack;
}

inline Stack random_stack(Shape shape, std::uint64_t seed) {
  Stack stack(shape);
  verify::Random random{seed};
  for (float& value : stack.mutable_view().samples()) value = static_cast<float>(random.uniform());
  return stack;
}

inline Stack scaled(StackView source, float factor) {
  Stack stack(source);
  for (float& value : stack.mutable_view().samples()) value *= factor;
  return stack;
}

/// Options whose warnings are appended to `warnings`.
inline Options collecting(std::vector<std::string>& warnings, Options options = {}) {
  options.warn = [&warnings](const std::string& text) { warnings.push_back(text); };
  options.warn_of_frame = options.warn;
  return options;
}

}  // namespace rldecon::test
