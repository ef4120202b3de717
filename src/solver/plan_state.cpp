#include "src/solver/plan_state.hpp"

#include <algorithm>
#include <functional>

#include "rldecon/error.hpp"
#include "src/base/stack_checks.hpp"
#include "src/solver/input_checks.hpp"

namespace rldecon {
namespace {

class RaisedFlag {
 public:
  explicit RaisedFlag(bool& flag) : flag_(flag) { flag_ = true; }
  RaisedFlag(const RaisedFlag&) = delete;
  RaisedFlag& operator=(const RaisedFlag&) = delete;
  ~RaisedFlag() { flag_ = false; }

 private:
  bool& flag_;
};

}  // namespace

Plan::State::State(PlanDesign its_design, const Options& options)
    : psf(options.psf),
      design(std::move(its_design)),
      engine(design.make_engine(options)),
      rim(options, design.geometry.frame(), design.geometry.output) {}

void Plan::State::make_solvers(const std::vector<double>& gains, const Options& options) {
  setup.emplace(engine, design.geometry, options, gains);
  reserve(std::max(options.batch, 1));
}

void Plan::State::reserve(int frames) {
  engine.convolver->reserve(frames);
  while (std::ssize(solvers) < frames) solvers.push_back(std::make_unique<Solver>(*setup));
}

Solver& Plan::State::started_solver(Index frame) {
  if (frame >= 0 && frame < std::ssize(solvers) && solvers[frame]->started())
    return *solvers[frame];
  if (frame == 0 && started.empty()) throw InputError(kNoEstimate);
  throw InputError("the plan's last batch has no volume for frame " + std::to_string(frame));
}

void Plan::State::require_idle() const {
  require(!running, "a progress function may read its plan's volume, but not change it");
}

void Plan::State::admit(CardStackView stack, const std::string& what) {
  const Device holder{DeviceKind::cuda, stack.card};
  if (holder != design.device.device) {
    throw InputError(what + " is on " + to_string(holder) + ", but the plan is on " +
                     to_string(design.device.device) + ". Move one of them.");
  }
  check_on_gpu(stack, what);
  engine.device->await_caller();
}

std::vector<std::string> Plan::State::start(std::span<const AnyStackView> frames,
                                            const RunOptions& options,
                                            std::span<const std::optional<float>> backgrounds) {
  require_idle();
  check_run_options(options, psf, setup->tracks_divergence);
  if (std::ssize(frames) > design.outline.batch) {
    throw InputError("the batch has " + std::to_string(frames.size()) +
                     " frames, but the plan takes at most " + std::to_string(design.outline.batch) +
                     ". Split it, or make the plan with a larger batch.");
  }
  require(frames.size() <= 1 || !std::holds_alternative<WarmStart>(options.start),
          "a warm start needs the frame before it, so it takes one frame at a time");
  if (const auto* volume = std::get_if<CardStackView>(&options.start))
    admit(*volume, "the starting volume");
  check_start_shape(options.start, design.outline.volume);
  reserve(static_cast<int>(frames.size()));
  if (std::holds_alternative<WarmStart>(options.start)) {
    // It carries on from the last good frame of the last batch.
    const auto last = std::find_if(solvers.rbegin(), solvers.rend(), std::mem_fn(&Solver::started));
    if (last != solvers.rend()) std::swap(*last, solvers.front());
  }

  std::vector<std::string> errors(frames.size());
  const auto for_each_good_frame = [&](const auto& work) {
    engine.device->for_each_frame(frames.size(), [&](std::size_t i) {
      try {
        if (errors[i].empty()) work(*solvers[i], frames[i]);
      } catch (const InputError& error) {
        errors[i] = error.what();
      }
    });
  };
  for_each_good_frame([&](Solver& solver, const AnyStackView& frame) {
    if (const auto* image = std::get_if<CardStackView>(&frame)) admit(*image, "the frame");
    solver.load(frame, options.start,
                backgrounds.empty() ? std::nullopt : backgrounds[&frame - frames.data()]);
  });
  for_each_good_frame([](Solver& solver, const AnyStackView&) { solver.measure_frame(); });
  for_each_good_frame([](Solver& solver, const AnyStackView&) { solver.fetch_totals(); });
  engine.device->synchronize();
  for_each_good_frame(
      [&](Solver& solver, const AnyStackView& frame) { solver.start(frame, options.start); });

  started.clear();
  for (std::size_t i = 0; i < solvers.size(); ++i) {
    // A lone frame that is refused leaves the last result, for a warm start to carry on from.
    const bool is_new = i < frames.size() && errors[i].empty();
    if (!is_new && (i > 0 || frames.size() != 1)) solvers[i]->discard_result();
    if (is_new) started.push_back(solvers[i].get());
  }
  return errors;
}

std::optional<float> PlanInternals::estimate_background(const Plan& plan, StackView frame) {
  const Calibration& calibration = plan.state_->setup->calibration;
  if (!calibration.estimates_background()) return std::nullopt;
  return calibration.estimate_background(frame);
}

std::vector<QueuedFrame> PlanInternals::queue_runs(
    Plan& plan, std::span<const AnyStackView> frames, const RunOptions& options,
    std::span<const std::optional<float>> backgrounds) {
  Plan::State& state = *plan.state_;
  std::vector<std::string> errors = state.start(frames, options, backgrounds);
  const RaisedFlag until_done(state.running);
  std::vector<QueuedRun> runs = QueuedRun::queue(*state.setup, state.started, options);
  std::vector<QueuedFrame> queued;
  for (auto run = runs.begin(); std::string & error : errors) {
    if (!error.empty()) {
      queued.push_back({.error = std::move(error)});
      continue;
    }
    if (state.rim.is_watching() && run->is_finite() && !run->is_dark()) {
      state.rim.judge(plan.volume_planes(std::ssize(queued)));
    }
    queued.push_back({std::move(*run++)});
  }
  return queued;
}

}  // namespace rldecon
