#include "src/crosscheck/side.hpp"

#include "rldecon/plan.hpp"
#include "src/base/clock.hpp"
#include "src/verify/compare.hpp"
#include "src/verify/reference.hpp"

namespace rldecon::crosscheck {
namespace {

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

}  // namespace

Side run_native(const Inputs& inputs, const Options& options, int steps) {
  Plan plan(inputs.psf, inputs.image.shape(), options);
  const EngineInfo engine = plan.engine();
  return run_twice({"native", "rldecon's " + engine.name + " engine on " + engine.device.name},
                   plan, inputs, steps, [&] { plan.synchronize(); });
}

Side run_float64(const Inputs& inputs, const Options& options, int steps) {
  verify::Reference reference(planes_of(inputs.psf), inputs.image.shape(), options);
  return run_twice({"float64", "the plain reference"}, reference, inputs, steps, [] {});
}

}  // namespace rldecon::crosscheck
