#include "src/output/summary.hpp"

#include <chrono>

#include "src/job/sinks/opening.hpp"
#include "src/output/state_output.hpp"

namespace rldecon::job {
namespace {

void stage(output::SummaryState& state, Index channel, const std::vector<Index>& rows,
           const Box& box, RunningMoments& moments, bool is_cumulative) {
  state.stage(channel, rows, box, std::bind_front(&RunningMoments::read_plane, &moments),
              is_cumulative);
}

/// Keeps every channel's moments on one device, and makes a checkpoint of them now and then.
class MomentsOnDevice {
 public:
  /// A device that works alone goes on from the checkpoint's moments and never clears them, so
  /// neither the clock nor a kill changes a bit of the result.
  MomentsOnDevice(output::StateOutput& output, Shape volume, Index channels, bool is_alone)
      : output_(output),
        state_(output.state<output::SummaryState>()),
        volume_(volume),
        is_alone_(is_alone) {
    // The first checkpoint's time is guessed from the speed of a slow disk.
    constexpr double kBytesASecond = 2e8;
    wait_after(Seconds(sizeof(kernels::Moments) * static_cast<double>(channels * volume.size()) /
                       kBytesASecond));
  }

  /// The next channel's, which must live until the last `save`.
  void attach(RunningMoments& moments) {
    const Index channel = std::ssize(channels_);
    channels_.push_back(&moments);
    if (!is_alone_ || state_.frames_in(channel) == 0) return;
    moments.load(state_.frames_in(channel), [&](Index z, std::span<kernels::Moments> plane) {
      state_.read_moments(channel, z * volume_.plane_size(), plane);
    });
  }

  /// A frame counts only once its last channel has come, and all have proved finite.
  void add(const FrameRecord& record, const Result& result) {
    std::vector<Result>& results = waiting_[record.row];
    results.push_back(result);
    if (results.size() < channels_.size()) return;
    // The previous frame's run has ended by now, so asking how does not wait.
    count_latest();
    if (Clock::now() >= next_checkpoint_) save();
    // With one channel the device itself leaves out a volume that is not finite.
    if (results.size() == 1 || std::ranges::all_of(results, is_finite)) {
      for (Index channel = 0; channel < std::ssize(results); ++channel) {
        if (!state_.has(record.row, channel)) channels_[channel]->add(results[channel].volume);
      }
      latest_ = {record.row, record.input_hash, result};
    }
    waiting_.erase(waiting_.begin(), waiting_.upper_bound(record.row));
  }

  /// After a failed checkpoint the frames are kept, and the next one stores them.
  void save() {
    count_latest();
    if (frames_.empty()) return;
    const Clock::time_point begun = Clock::now();
    const std::scoped_lock lock(state_.turn);
    state_.abandon();
    for (Index channel = 0; channel < std::ssize(channels_); ++channel) {
      std::vector<Index> rows;
      for (const auto& [row, hash] : frames_) {
        if (!state_.has(row, channel)) rows.push_back(row);
      }
      stage(state_, channel, rows, {{}, volume_}, *channels_[channel], is_alone_);
    }
    for (const auto& [row, hash] : frames_) output_.commit(row, hash);
    frames_.clear();
    if (!is_alone_) std::ranges::for_each(channels_, &RunningMoments::clear);
    wait_after(Clock::now() - begun);
  }

 private:
  using Clock = std::chrono::steady_clock;
  using Seconds = std::chrono::duration<double>;

  struct Added {
    Index row;
    io::FrameHash hash;
    Result result;
  };

  static bool is_finite(const Result& result) { return !result.run || result.run->is_finite(); }

  void count_latest() {
    if (latest_ && is_finite(latest_->result)) frames_[latest_->row] = latest_->hash;
    latest_.reset();
  }

  /// A kill loses the frames since the last checkpoint, and checkpoints take a twentieth of the
  /// time.
  void wait_after(Seconds checkpoint) {
    constexpr int kWorkPerCheckpoint = 20;
    constexpr Seconds kShortestWait{0.1};
    next_checkpoint_ = Clock::now() + std::max(kWorkPerCheckpoint * checkpoint, kShortestWait);
  }

  output::StateOutput& output_;
  output::SummaryState& state_;
  Shape volume_;
  bool is_alone_;
  std::vector<RunningMoments*> channels_;
  /// By row: the first channels of a batch's frames, and the frames since the last checkpoint.
  std::map<Index, std::vector<Result>> waiting_;
  std::map<Index, io::FrameHash> frames_;
  std::optional<Added> latest_;
  std::chrono::time_point<Clock, Seconds> next_checkpoint_;
};

class SummarySink final : public Sink {
 public:
  SummarySink(const Work& work, output::Wanted wanted)
      : Sink(std::make_unique<output::StateOutput>(std::move(wanted), work.monitor)),
        setup_(work.setup),
        channels_(setup_.inputs.spec.channels()),
        dimensions_{1, 3 * channels_, setup_.outline.volume} {}

  [[nodiscard]] SinkBytes bytes(Shape volume, Shape part, bool /*overlapped*/) const override {
    // Adding takes two of the part's planes of moments. Publishing takes one of the volume's.
    const Index plane = std::max(2 * part.plane_size(), volume.plane_size());
    return {part.size() * sizeof(kernels::Moments),
            plane * sizeof(kernels::Moments) + float_bytes(volume.plane_size()) +
                io::writer_bytes(dimensions_, output().wanted().write, setup_.job.summary)};
  }

  /// A checkpoint is written beside the one before.
  [[nodiscard]] std::uint64_t disk_bytes() const override {
    return 2 * channels_ * dimensions_.volume.size() * sizeof(kernels::Moments) +
           io::output_bytes(dimensions_, {});
  }

  [[nodiscard]] Json describe() const override {
    const auto [depth, height, width] = dimensions_.volume;
    return describe_as(output::kSummary, {dimensions_.channels, depth, height, width});
  }

  Reducer attach(const Part& part) override {
    auto& summary = output_as<output::StateOutput>();
    if (summary.is_whole()) return {[](const FrameRecord&, const Result&) { return Delivery(); }};
    const auto moments =
        std::make_shared<RunningMoments>(PlanInternals::device(part.plan), part.box.shape);
    commits_frames_ = !part.stays;
    if (!part.stays) {
      // Each part leaves the device at once, and each frame makes a checkpoint.
      return {[=, this, &state = summary.state<output::SummaryState>()](const FrameRecord& record,
                                                                        const Result& result) {
        if (has(record)) return Delivery();
        moments->clear();
        moments->add(result.volume);
        stage(state, part.channel,
              std::vector(state.has(record.row, part.channel) ? 0 : 1, record.row), part.box,
              *moments, false);
        return Delivery();
      }};
    }
    if (part.channel == 0) {
      device_ = std::make_shared<MomentsOnDevice>(summary, part.volume, channels_,
                                                  setup_.devices.size() == 1);
    }
    device_->attach(*moments);
    const auto device = part.channel + 1 == channels_ ? std::move(device_) : device_;
    return {[this, device, moments](const FrameRecord& record, const Result& result) {
              if (!has(record)) device->add(record, result);
              return Delivery();
            },
            [device] { device->save(); }};
  }

  void finish(FrameRecord& record) override {
    if (commits_frames_) Sink::finish(record);
  }

 private:
  const Setup& setup_;
  Index channels_;
  io::Dimensions dimensions_;
  /// That of the device whose channels are being attached.
  std::shared_ptr<MomentsOnDevice> device_;
  bool commits_frames_ = false;
};

}  // namespace

std::unique_ptr<Sink> open_summary(const Work& work, FrameSurvey& survey) {
  const Setup& setup = work.setup;
  (void)io::output_format(setup.job.summary);
  OutputKind kind{
      setup.job.summary, {{"output", output::kSummary}}, state_remarks(work, setup.outline.volume)};
  kind.remarks["statistics"] = {"mean", "deviation", "maximum"};
  return std::make_unique<SummarySink>(work, wanted_output(setup, survey, kind));
}

}  // namespace rldecon::job
