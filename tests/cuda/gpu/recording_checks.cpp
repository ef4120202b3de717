// A whole recording through the core, without files.
#include <algorithm>
#include <deque>

#include "src/base/clock.hpp"
#include "src/solver/plan_internals.hpp"
#include "src/verify/compare.hpp"
#include "src/verify/simulation.hpp"
#include "tests/cuda/gpu/checks.hpp"

namespace rldecon::gpu_checks {
namespace {

/// Simulating a frame takes longer than solving it, so these repeat. Their number is prime to the
/// usual batches, so each comes in every place.
constexpr int kDistinctFrames = 3;
/// The fast method amplifies rounding, but a cell's sum averages much of that out.
constexpr double kTraceTolerance = 1e-4;

std::vector<std::vector<kernels::VoxelRun>> cells_in(const verify::Simulation& simulation,
                                                     const PlanOutline& outline) {
  const PlaneSource labels = simulation.labels({outline.corner, outline.volume});
  const auto width = static_cast<int>(labels.shape.width);
  std::vector<std::vector<kernels::VoxelRun>> cells(simulation.beads().size());
  std::vector<float> plane(labels.shape.plane_size());
  for (int z = 0; z < labels.shape.depth; ++z) {
    labels.read(z, plane);
    for (int i = 0; i < std::ssize(plane); ++i) {
      if (plane[i] > 0)
        cells[static_cast<int>(plane[i]) - 1].push_back({z, i / width, i % width, 1});
    }
  }
  return cells;
}

/// One device's plan for the recording.
class TracePlan {
 public:
  TracePlan(const verify::Simulation& simulation, const Options& options, int iterations)
      : plan_(simulation.psf(), simulation.frame_shape(), options),
        sums_(PlanInternals::device(plan_), cells_in(simulation, plan_.outline())),
        cells_(std::ssize(simulation.beads())),
        iterations_(iterations) {
    for (int time = 0; time < kDistinctFrames; ++time) {
      Stack& pinned = frames_.emplace_back(plan_.host_stack(simulation.frame_shape()));
      std::ranges::copy(simulation.frame(time).view().samples(), pinned.mutable_view().data);
    }
  }

  [[nodiscard]] const Plan& plan() const { return plan_; }

  /// A row for each frame. As in a run, a batch is queued before the last one's sums are taken.
  Stack traces(int count) {
    Stack table({1, count, cells_});
    float* row = table.mutable_view().data;
    std::deque<std::pair<QueuedRun, std::shared_ptr<const double>>> pending;
    const auto take_all = [&] {
      for (; !pending.empty(); pending.pop_front()) {
        (void)pending.front().first.result();
        row = std::copy_n(pending.front().second.get(), cells_, row);
      }
    };
    for (int time = 0; time < count;) {
      std::vector<AnyStackView> batch;
      for (; time < count && std::ssize(batch) < plan_.outline().batch; ++time)
        batch.emplace_back(frames_[time % kDistinctFrames].view());
      const std::vector<QueuedFrame> queued =
          PlanInternals::queue_runs(plan_, batch, {.iterations = iterations_});
      // Starting a batch waits for all that was queued before it.
      take_all();
      for (const QueuedFrame& frame : queued) {
        const Box whole{{}, plan_.volume_shape()};
        pending.emplace_back(frame.accepted(),
                             sums_.queue(PlanInternals::result(plan_, whole, std::ssize(pending))));
      }
    }
    plan_.synchronize();
    take_all();
    return table;
  }

 private:
  Plan plan_;
  LabelSums sums_;
  Index cells_;
  int iterations_;
  std::vector<Stack> frames_;
};

}  // namespace

RecordingResult run_recording(Shape volume, int frames, int iterations, Views views) {
  const verify::Scene scene{.volume = volume, .frames = kDistinctFrames};
  const verify::Simulation simulation(scene);
  Options options{.device = {DeviceKind::cuda}};
  options.background = static_cast<float>(scene.background);
  options.support = simulation.disc();
  options.method = Method::fast;
  options.views = views;
  options.overlap_uploads = true;
  options.fails_on_disagreement = true;
  RecordingResult result;
  const auto measure = [&] {
    TracePlan on_gpu(simulation, options, iterations);
    result.outline = on_gpu.plan().outline();
    if (result.outline.views == 0) throw DeviceError("the plan has no views");
    // This also allocates for a whole batch, which the timing leaves out.
    const Stack first = on_gpu.traces(std::max(result.outline.batch, kDistinctFrames));
    Stack traces;
    result.volumes_per_second = frames / seconds_taken([&] { traces = on_gpu.traces(frames); });
    const Shape row{1, 1, first.shape().width};
    for (int time = 0; time < frames; ++time) {
      if (!verify::same_bits({&traces.view()(0, time, 0), row},
                             {&first.view()(0, time % kDistinctFrames, 0), row}))
        throw DeviceError("frame " + std::to_string(time) + " depends on its place in the batch");
    }
    options.device = {DeviceKind::cpu};
    const Stack expected = TracePlan(simulation, options, iterations).traces(kDistinctFrames);
    return verify::relative_l2({first.view().data, expected.shape()}, expected);
  };
  result.check =
      run({"the traces of " + to_string(volume), CudaEngine::cufft, measure, kTraceTolerance});
  return result;
}

GpuChecks recording_checks() {
  const auto measure = [] {
    const verify::Check check = run_recording({3, 64, 64}, 3, 4, Views::on).check;
    if (!check.failure.empty()) throw DeviceError(check.failure);
    return check.error;
  };
  return {
      {"a recording on views gives the CPU's traces", CudaEngine::cufft, measure, kTraceTolerance}};
}

}  // namespace rldecon::gpu_checks
