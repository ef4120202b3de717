#include "src/crosscheck/verdict.hpp"

namespace rldecon::crosscheck {
namespace {

/// Explains why `suspect` and native differ, given how far each is from float64.
Diagnosis explain(const Side& suspect, bool suspect_is_off, const verify::Difference& native_error,
                  double tolerance, const Inputs& inputs, const Options& options, int steps) {
  if (native_error.non_finite_actual + native_error.non_finite_expected > 0) {
    return {Cause::non_finite,
            "on these inputs the " + to_string(options.psf.convention) +
                " step divides by 0. Use --convention centered, which guards the division"};
  }
  if (suspect_is_off) {
    Diagnosis diagnosis = diagnose(suspect, inputs, options, steps);
    if (diagnosis.cause != Cause::unknown || native_error.relative_l2 <= tolerance)
      return diagnosis;
    return {Cause::rounding,
            "native is off too, so these inputs are probably beyond float32, as when the model is "
            "nearly 0 in places. Try generated inputs, or fewer steps"};
  }
  if (native_error.relative_l2 <= tolerance) {
    return {Cause::rounding, "both are within the tolerance of float64, on opposite sides of it"};
  }
  return {Cause::unknown, "it matches float64 and native does not. Run 'rldecon selftest'"};
}

}  // namespace

Verdict judge(std::vector<Side> checked, const Inputs& inputs, const Options& options, int steps,
              double tolerance) {
  Verdict verdict{.sides = std::move(checked)};
  std::vector<Side>& sides = verdict.sides;
  const std::size_t native = sides.size();
  const std::size_t float64 = native + 1;
  sides.push_back(run_native(inputs, options, steps));
  sides.push_back(run_float64(inputs, options, steps));

  const Shape shape = inputs.data.shape();
  std::vector differences(sides.size(), std::vector<verify::Difference>(sides.size()));
  for (std::size_t a = 0; a < sides.size(); ++a) {
    for (std::size_t b = a + 1; b < sides.size(); ++b) {
      differences[a][b] = verify::compare({sides[a].volume.view().data, shape},
                                          {sides[b].volume.view().data, shape});
      verdict.comparisons.push_back({sides[a].name, sides[b].name, differences[a][b]});
    }
  }
  const auto differ = [&](std::size_t a, std::size_t b) {
    return sides[a].volume.shape() != shape || differences[a][b].relative_l2 > tolerance;
  };
  for (std::size_t side = 0; side < float64; ++side) {
    if (differ(side, float64)) verdict.off.push_back(sides[side].name);
    if (side == native || !differ(side, native)) continue;
    verdict.agree = false;
    verdict.findings.push_back(
        {sides[side].name, explain(sides[side], differ(side, float64), differences[native][float64],
                                   tolerance, inputs, options, steps)});
  }
  return verdict;
}

}  // namespace rldecon::crosscheck
