#include "src/output/traces.hpp"
#include "src/formats/limits.hpp"
#include "src/job/sinks/labels.hpp"
#include "src/job/sinks/opening.hpp"
#include "src/output/state_output.hpp"
#include "src/output/traces.hpp"

namespace rldecon::job {
namespace {

Json remarks_of(const Setup& setup, const Labels& labels) {
  return {{"label_numbers", labels.numbers()},
          {"seconds_per_frame", json_or_null(frame_interval(setup.job, setup.inputs))}};
}

class TraceSink final : public Sink {
 public:
  TraceSink(const Work& work, output::Wanted wanted, Labels labels)
      : Sink(std::make_unique<output::StateOutput>(std::move(wanted), work.monitor)),
        work_(work),
        labels_(std::move(labels)),
        count_(std::ssize(labels_.numbers())),
        channels_(work.setup.inputs.spec.channels()) {}

  [[nodiscard]] SinkBytes bytes(Shape /*volume*/, Shape /*part*/,
                                bool /*overlapped*/) const override {
    const std::size_t runs = LabelSums::bytes(count_, labels_.run_count());
    // The labels are read through a plane of doubles, and their runs sorted on the host.
    return {
        runs,
        2 * runs + work_.setup.inputs.spec.image("labels")->shape().plane_size() * sizeof(double),
        2 * count_ * sizeof(double)};
  }

  [[nodiscard]] std::uint64_t disk_bytes() const override {
    constexpr std::uint64_t kBytesOfText = 12;
    return work_.records.size() * channels_ * (count_ + 2) *
           (sizeof(float) +
            (output::is_csv(work_.setup.job.traces) ? kBytesOfText : sizeof(float)));
  }

  [[nodiscard]] Json describe() const override {
    std::vector<Index> shape{std::ssize(work_.records), count_};
    if (channels_ > 1) shape.insert(shape.begin(), channels_);
    Json entry = describe_as(output::kTraces, shape);
    entry[output::kTraces].update(remarks_of(work_.setup, labels_));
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
    if (!sums || record.status != FrameStatus::done) return Sink::finish(record);
    std::vector<float> means;
    for (const double sum : *sums) {
      const Index voxels = labels_.voxel_counts()[means.size() % count_];
      means.push_back(static_cast<float>(sum / static_cast<double>(voxels)));
    }
    output_as<output::StateOutput>().state<output::TraceState>().write(record.row, means);
    Sink::finish(record);
  }

 private:
  const Work& work_;
  Labels labels_;
  Index count_;
  Index channels_;
  OpenFrames<std::vector<double>> open_;
};

}  // namespace

std::unique_ptr<Sink> open_traces(const Work& work, FrameSurvey& survey) {
  const Setup& setup = work.setup;
  const std::string& path = setup.job.traces;
  Labels labels(setup, work.monitor);
  const Index count = std::ssize(labels.numbers());
  if (!output::is_csv(path)) {
    try {
      (void)io::output_format(path);
      io::naming_errors(path,
                        [&] { io::check_plane_size(std::ssize(setup.inputs.selected), count); });
    } catch (const InputError& error) {
      throw InputError(error.what() + std::string("\nTraces can also be a .csv."));
    }
  }
  OutputKind kind{path,
                  {{"output", output::kTraces}, {"labels", {{"hash", labels.hash()}}}},
                  state_remarks(work, {1, 1, count})};
  kind.remarks.update(remarks_of(setup, labels));
  return std::make_unique<TraceSink>(work, wanted_output(setup, survey, kind), std::move(labels));
}

}  // namespace rldecon::job
