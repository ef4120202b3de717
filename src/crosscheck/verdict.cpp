#include "src/crosscheck/verdict.hpp"

#include "rldecon/plan.hpp"
#include "src/base/clock.hpp"
#include "src/verify/reference.hpp"

namespace rldecon::crosscheck {
namespace {

/// Explains why `suspect` and native differ, given how far each is from float64.
Diagnosis explain(const Side& suspect, bool suspect_is_off, const verify::Difference& native_error,
                  const Inputs& inputs, const Terms& terms) {
  if (native_error.non_finite_actual + native_error.non_finite_expected > 0) {
    return {Cause::non_finite,
            "on these inputs the " + to_string(terms.options.psf.convention) +
                " step divides by 0. Use --convention centered, which guards the division"};
  }
  if (suspect_is_off) {
    Diagnosis diagnosis = diagnose(suspect, inputs, terms.options, terms.steps);
    if (diagnosis.cause != Cause::unknown || native_error.relative_l2 <= terms.tolerance)
      return diagnosis;
    return {Cause::rounding,
            "native is off too, so these inputs are probably beyond float32, as when the model is "
            "nearly 0 in places. Try generated inputs, or fewer steps"};
  }
  if (native_error.relative_l2 <= terms.tolerance) {
    return {Cause::rounding, "both are within the tolerance of float64, on opposite sides of it"};
  }
  return {Cause::unknown, "it matches float64 and native does not. Run 'rldecon selftest'"};
}

/// Runs `steps` steps, and then does so again. NaN or Inf in the result is no error here.
template <class Solver, class Wait>
Side run_twice(Side side, Solver& solver, const Inputs& inputs, int steps, Wait wait) {
  const auto run = [&] {
    solver.start(inputs.image, planes_of(inputs.data, "the first estimate"));
    wait();
    for (int step = 0; step < steps; ++step) {
      side.step_seconds.push_back(seconds_taken([&] {
        solver.iterate();
        wait();
      }));
    }
    return solver.volume();
  };
  side.volume = run();
  side.repeats = verify::same_bits(run(), side.volume);
  return side;
}

Side run_native(const Inputs& inputs, const Terms& terms) {
  Plan plan(inputs.psf, inputs.image.shape(), terms.options);
  const EngineInfo engine = plan.engine();
  return run_twice({"native", "rldecon's " + engine.name + " engine on " + engine.device.name},
                   plan, inputs, terms.steps, [&] { plan.synchronize(); });
}

Side run_float64(const Inputs& inputs, const Terms& terms) {
  verify::Reference reference(planes_of(inputs.psf), inputs.image.shape(), terms.options);
  return run_twice({"float64", "the plain reference"}, reference, inputs, terms.steps, [] {});
}

}  // namespace

Verdict judge(std::vector<Side> checked, const Inputs& inputs, const Terms& terms) {
  Verdict verdict{.sides = std::move(checked)};
  std::vector<Side>& sides = verdict.sides;
  const std::size_t native = sides.size();
  const std::size_t float64 = native + 1;
  sides.push_back(run_native(inputs, terms));
  sides.push_back(run_float64(inputs, terms));

  const Shape shape = inputs.data.shape();
  std::vector differences(sides.size(), std::vector<verify::Difference>(sides.size()));
  for (std::size_t a = 0; a < sides.size(); ++a) {
    for (std::size_t b = a + 1; b < sides.size(); ++b) {
      differences[a][b] = verify::compare({sides[a].volume.view().data, shape},
                                          {sides[b].volume.view().data, shape});
      sides[a].non_finite = differences[a][b].non_finite_actual;
      sides[b].non_finite = differences[a][b].non_finite_expected;
      verdict.comparisons.push_back({sides[a].name, sides[b].name, differences[a][b]});
    }
  }
  const auto differ = [&](std::size_t a, std::size_t b) {
    return sides[a].volume.shape() != shape || differences[a][b].relative_l2 > terms.tolerance;
  };
  for (std::size_t side = 0; side < float64; ++side) {
    if (differ(side, float64)) verdict.off.push_back(sides[side].name);
    if (side == native || !differ(side, native)) continue;
    verdict.findings.push_back(
        {sides[side].name,
         explain(sides[side], differ(side, float64), differences[native][float64], inputs, terms)});
  }
  return verdict;
}

}  // namespace rldecon::crosscheck
