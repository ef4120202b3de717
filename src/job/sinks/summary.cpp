#include <chrono>

#include "src/job/sinks/reduced_output.hpp"
#include "src/job/sinks/state_sink.hpp"
#include "src/output/summary.hpp"

namespace rldecon::job {
namespace {

/// Keeps one part's moments on its device, and moves them to the state now and then.
class MomentsOnDevice {
 public:
  MomentsOnDevice(SummaryState& state, const Part& part)
      : state_(state),
        channel_(part.channel),
        box_(part.box),
        moments_(PlanInternals::device(part.plan), part.box.shape) {
    // The first checkpoint's time is guessed from the speed of a slow disk.
    constexpr double kBytesASecond = 2e8;
    wait_after(
        Seconds(sizeof(kernels::Moments) * static_cast<double>(box_.shape.size()) / kBytesASecond));
  }

  void add(Index row, const Result& result) {
    if (state_.has(row, channel_)) return;
    // The previous frame's run has ended by now, so settling it does not wait.
    settle_latest();
    if (Clock::now() >= next_checkpoint_) save();
    moments_.add(result.volume);
    latest_ = {row, result.run};
  }

  void save() {
    settle_latest();
    if (rows_.empty()) return;
    const Clock::time_point begun = Clock::now();
    state_.add(channel_, rows_, box_, [this](Index z, std::span<kernels::Moments> plane) {
      moments_.read_plane(z, plane);
    });
    // After a failed checkpoint both are kept, and the next one stores them.
    rows_.clear();
    moments_.clear();
    wait_after(Clock::now() - begun);
  }

 private:
  using Clock = std::chrono::steady_clock;
  using Seconds = std::chrono::duration<double>;

  /// The device leaves out a volume that is not finite, and so must the list of frames.
  void settle_latest() {
    if (latest_ && (!latest_->second || latest_->second->is_finite()))
      rows_.push_back(latest_->first);
    latest_.reset();
  }

  /// A kill loses the frames since the last checkpoint, and checkpoints take a twentieth of the
  /// time.
  void wait_after(Seconds checkpoint) {
    constexpr int kWorkPerCheckpoint = 20;
    constexpr Seconds kShortestWait{0.1};
    next_checkpoint_ = Clock::now() + std::max(kWorkPerCheckpoint * checkpoint, kShortestWait);
  }

  SummaryState& state_;
  Index channel_;
  Box box_;
  RunningMoments moments_;
  /// The frames in `moments_`. The latest is in it only if its volume proves finite.
  std::vector<Index> rows_;
  std::optional<std::pair<Index, std::optional<QueuedRun>>> latest_;
  std::chrono::time_point<Clock, Seconds> next_checkpoint_;
};

class SummarySink final : public StateSink {
 public:
  explicit SummarySink(Batch& batch)
      : StateSink(batch, batch.job.summary, {{"output", kSummary}}),
        dimensions_{1, 3 * batch.spec.channels(), batch.volume},
        state_(path_,
               header_for(batch.volume, {{"statistics", {"mean", "deviation", "maximum"}}})) {
    (void)io::output_format(path_);
    adopt(state_);
  }

  [[nodiscard]] SinkBytes bytes(Shape volume, Shape part, bool /*overlapped*/) const override {
    // Adding takes two of the part's planes of moments. Publishing takes one of the volume's.
    const Index plane = std::max(2 * part.plane_size(), volume.plane_size());
    return {part.size() * sizeof(kernels::Moments),
            plane * sizeof(kernels::Moments) + float_bytes(volume.plane_size()) +
                io::writer_bytes(dimensions_, batch_.job.write, path_)};
  }

  /// A checkpoint is written beside the one before.
  [[nodiscard]] std::uint64_t disk_bytes() const override {
    return (batch_.spec.channels() + 1) * batch_.volume.size() * sizeof(kernels::Moments) +
           io::output_bytes(dimensions_, {});
  }

  [[nodiscard]] Json describe() const override {
    const auto [depth, height, width] = batch_.volume;
    return describe_output(kSummary, path_, {dimensions_.channels, depth, height, width});
  }

  Reducer attach(const Part& part) override {
    const auto moments = std::make_shared<MomentsOnDevice>(state_, part);
    return {[this, moments](const FrameRecord& record, const Result& result) {
              if (!has(record)) moments->add(record.row, result);
              return Delivery();
            },
            [moments] { moments->save(); }};
  }

  void finish(FrameRecord& /*record*/) override {}

 private:
  io::Dimensions dimensions_;
  SummaryState state_;
};

}  // namespace

std::unique_ptr<Sink> open_summary(Batch& batch) { return std::make_unique<SummarySink>(batch); }

}  // namespace rldecon::job
