#include "src/core/run_loop.hpp"

#include <algorithm>
#include <cmath>

#include "rldecon/error.hpp"

namespace rldecon {
namespace {

/// Looking at the fit makes the host wait for a card, so it is done only this often. The CPU keeps
/// to the same interval, so that a run stops at the same iteration on any device.
constexpr int kCheckInterval = 5;

/// Compares the best fit of the last interval with the best before it. Momentum makes single
/// iterations go up as well as down.
bool has_stalled(const std::vector<double>& divergence, double tolerance) {
  if (std::ssize(divergence) <= kCheckInterval) return false;
  const auto interval = divergence.end() - kCheckInterval;
  const double before = *std::min_element(divergence.begin(), interval);
  const double now = *std::min_element(interval, divergence.end());
  return before - now <= kCheckInterval * tolerance * std::abs(now);
}

int iterations_between_looks(const Engine& engine, const RunOptions& run) {
  if (run.progress && engine.runs_on_host()) return 1;
  return run.progress || run.stop_tolerance > 0 ? kCheckInterval : kernels::kFitHistory;
}

}  // namespace

RunResult run_to_end(Engine& engine, Solver& solver, const RunOptions& run) {
  RunResult result{.background = solver.measurement().background_level(),
                   .saturated_pixels = solver.measurement().saturated_pixels()};
  const bool tracked = solver.tracks_divergence();
  const int total = solver.nothing_to_fit() ? 0 : run.iterations;
  int& done = result.iterations;
  while (done < total) {
    const int count = std::min(iterations_between_looks(engine, run), total - done);
    done += count;
    solver.iterate(count, /*last=*/done == total);
    if (tracked) solver.collect_divergences(result.divergence);
    if (run.progress) {
      engine.synchronize();
      if (!run.progress(done, total)) throw Cancelled();
    }
    if (run.stop_tolerance > 0 && done % kCheckInterval == 0 &&
        has_stalled(result.divergence, run.stop_tolerance)) {
      break;
    }
  }
  solver.check_result();
  if (tracked) result.divergence.push_back(solver.result_divergence());
  return result;
}

}  // namespace rldecon
