#include "src/output/traces.hpp"
#include "src/formats/limits.hpp"
#include "src/job/sinks/labels.hpp"
#include "src/job/sinks/reduced_output.hpp"
#include "src/job/sinks/state_sink.hpp"

namespace rldecon::job {
namespace {

class TraceSink final : public StateSink {
 public:
  TraceSink(Batch& batch, Labels labels)
      : StateSink(batch, batch.job.traces,
                  {{"output", kTraces}, {"labels", {{"hash", labels.hash()}}}}),
        labels_(std::move(labels)),
        count_(std::ssize(labels_.numbers())),
        channels_(batch.spec.channels()),
        state_(path_, header_for({1, 1, count_}, remarks())) {
    if (!is_csv(path_)) {
      try {
        (void)io::output_format(path_);
        io::naming_errors(path_, [&] { io::check_plane_size(std::ssize(batch.selected), count_); });
      } catch (const InputError& error) {
        throw InputError(error.what() + std::string("\nTraces can also be a .csv."));
      }
    }
    adopt(state_);
  }

  [[nodiscard]] SinkBytes bytes(Shape /*volume*/, Shape /*part*/,
                                bool /*overlapped*/) const override {
    const std::size_t runs = LabelSums::bytes(count_, labels_.run_count());
    // The labels are read through a plane of doubles, and their runs sorted on the host.
    return {runs, 2 * runs + batch_.spec.image("labels")->shape().plane_size() * sizeof(double),
            2 * count_ * sizeof(double)};
  }

  [[nodiscard]] std::uint64_t disk_bytes() const override {
    constexpr std::uint64_t kBytesOfText = 12;
    return batch_.records.size() * channels_ * (count_ + 2) *
           (sizeof(float) + (is_csv(path_) ? kBytesOfText : sizeof(float)));
  }

  [[nodiscard]] Json describe() const override {
    std::vector<Index> shape{std::ssize(batch_.records), count_};
    if (channels_ > 1) shape.insert(shape.begin(), channels_);
    Json entry = describe_output(kTraces, path_, shape);
    entry[kTraces].update(remarks());
    return entry;
  }

  Reducer attach(const Part& part) override {
    const auto sums =
        std::make_shared<LabelSums>(PlanInternals::device(part.plan), labels_.runs_in(part.box));
    return {[this, sums, channel = part.channel](const FrameRecord& record,
                                                 const Result& result) -> Delivery {
      if (has(record)) return {};
      return [this, channel, own = sums->queue(result.volume)](FrameRecord& finished) {
        std::optional<std::vector<double>>& all = open_.of(finished);
        if (!all) all.emplace(channels_ * count_);
        for (Index label = 0; label < count_; ++label)
          (*all)[channel * count_ + label] += own.get()[label];
      };
    }};
  }

  void finish(FrameRecord& record) override {
    const std::optional<std::vector<double>> sums = open_.remove(record);
    if (!sums || record.status != FrameStatus::done) return;
    std::vector<float> means;
    for (const double sum : *sums) {
      const Index voxels = labels_.voxel_counts()[means.size() % count_];
      means.push_back(static_cast<float>(sum / static_cast<double>(voxels)));
    }
    state_.write(record.row, means);
  }

 private:
  [[nodiscard]] Json remarks() const {
    return {{"label_numbers", labels_.numbers()},
            {"seconds_per_frame", json_or_null(batch_.frame_interval())}};
  }

  Labels labels_;
  Index count_;
  Index channels_;
  TraceState state_;
  OpenFrames<std::vector<double>> open_;
};

}  // namespace

std::unique_ptr<Sink> open_traces(Batch& batch) {
  return std::make_unique<TraceSink>(batch, Labels(batch));
}

}  // namespace rldecon::job
