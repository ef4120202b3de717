#include <algorithm>
#include <cmath>
#include <utility>

#include "rldecon/error.hpp"
#include "rldecon/names.hpp"
#include "src/solver/plan_internals.hpp"

namespace rldecon {
namespace {

/// Looking at the fit makes the host wait for a GPU, so it is done only this often. The CPU keeps
/// to the same interval, so that a run stops at the same iteration on any device.
constexpr int kCheckInterval = 5;

/// With nothing to look at, a GPU is waited for only so that a run can be cancelled within about a
/// second, and before the history of divergences fills up.
constexpr int kQuietInterval = 128;
static_assert(kQuietInterval <= kernels::kFitHistory);

/// Compares the best fit of the last interval with the best before it. Momentum makes single
/// iterations go up as well as down.
bool has_stalled(const std::vector<double>& divergence, double tolerance) {
  if (std::ssize(divergence) <= kCheckInterval) return false;
  const auto interval = divergence.end() - kCheckInterval;
  const double before = *std::min_element(divergence.begin(), interval);
  const double now = *std::min_element(interval, divergence.end());
  return before - now <= kCheckInterval * tolerance * std::abs(now);
}

int iterations_between_looks(const ComputeDevice& device, const RunOptions& run) {
  if ((run.progress || run.poll) && device.runs_on_host()) return 1;
  return run.progress || run.stop_tolerance > 0 ? kCheckInterval : kQuietInterval;
}

/// Appends the divergences that `history` lacks.
void collect_divergences(const kernels::FitState& fit, std::vector<double>& history) {
  for (auto i = std::ssize(history); i < fit.recorded; ++i) {
    history.push_back(fit.history[i % kernels::kFitHistory]);
  }
}

}  // namespace

std::vector<QueuedRun> QueuedRun::queue(const SolverSetup& setup, std::span<Solver* const> batch,
                                        const RunOptions& run) {
  std::vector<QueuedRun> runs(batch.size());
  // The solvers that are still iterating.
  std::vector<Solver*> active;
  std::ranges::remove_copy_if(batch, std::back_inserter(active), &Solver::nothing_to_fit);
  const auto run_of = [&](Solver* solver) -> QueuedRun& {
    return runs[std::ranges::find(batch, solver) - batch.begin()];
  };
  const int total = run.iterations;
  for (int done = 0; done < total && !active.empty();) {
    const int count = std::min(iterations_between_looks(setup.device, run), total - done);
    done += count;
    Solver::iterate(active, count, /*last=*/done == total);
    const bool looks = done < total || run.progress;
    for (Solver* solver : active) {
      run_of(solver).result_.iterations = done;
      if (looks && setup.tracks_divergence) run_of(solver).fit_ = solver->queue_fit();
    }
    if (looks) setup.device.synchronize();
    std::erase_if(active, [&](Solver* solver) {
      QueuedRun& own = run_of(solver);
      if (own.fit_) collect_divergences(*std::exchange(own.fit_, nullptr), own.result_.divergence);
      return run.stop_tolerance > 0 && done % kCheckInterval == 0 &&
             has_stalled(own.result_.divergence, run.stop_tolerance);
    });
    if (run.progress && !run.progress(done, total)) throw Cancelled();
    if (run.poll && !run.poll(done, total)) throw Cancelled();
  }
  Solver::measure_results(batch);
  for (Solver* solver : batch) run_of(solver).fit_ = solver->queue_fit();
  const std::shared_ptr<const Fence> solved = setup.device.fence();
  for (Solver* solver : batch) {
    QueuedRun& queued = run_of(solver);
    queued.result_.background = solver->measurement().background_level();
    queued.result_.saturated_pixels = solver->measurement().saturated_pixels();
    queued.convention_ = setup.convention;
    queued.tracked_ = setup.tracks_divergence;
    queued.begun_ = batch.front()->measurement().arrival();
    queued.solved_ = solved;
    queued.batch_size_ = std::ssize(batch);
  }
  return runs;
}

double QueuedRun::seconds() const {
  solved_->wait();
  return solved_->seconds_since(*begun_) / static_cast<double>(batch_size_);
}

RunResult QueuedRun::result() const {
  if (!is_finite()) {
    throw InputError(
        convention_ == Convention::centered
            ? "the volume overflowed float32 and is not finite. Rescale the frame, the PSF or the "
              "start towards 1."
            : "the " + to_string(convention_) +
                  " convention gave non-finite values (NaN or Inf): it divides by the model with "
                  "no guard. Use --convention centered.");
  }
  RunResult result = result_;
  if (tracked_) {
    collect_divergences(*fit_, result.divergence);
    result.divergence.push_back(fit_->divergence);
  }
  return result;
}

bool QueuedRun::is_finite() const {
  solved_->wait();
  return std::isfinite(fit_->result_total);
}

bool QueuedRun::is_dark() const {
  solved_->wait();
  return fit_->result_total == 0;
}

}  // namespace rldecon
