#include "src/job/scale.hpp"

#include <cmath>
#include <set>

#include "src/job/frame_survey.hpp"
#include "src/job/output_names.hpp"
#include "src/job/pipeline.hpp"

namespace rldecon::job {
namespace {

constexpr std::size_t kMostTried = 4;

/// Keeps nothing of the volumes but their largest voxel.
class PeakSink final : public Sink {
 public:
  [[nodiscard]] bool has(const FrameRecord& /*record*/) const override { return false; }
  [[nodiscard]] SinkBytes bytes(Shape /*volume*/, Shape part, bool /*overlapped*/) const override {
    return {float_bytes(part.plane_size()), float_bytes(part.plane_size())};
  }
  Reducer attach(const Part& part) override {
    return {[peak_of = peak_finder(part)](const FrameRecord& /*record*/,
                                          const Result& result) -> Delivery {
      return [peak = peak_of(result)](FrameRecord& record) {
        record.peak = std::max(record.peak, peak);
      };
    }};
  }
  void finish(FrameRecord& /*record*/) override {}
};

/// As places among the selected frames: those with the highest pixels, and with most light.
std::set<Index> brightest_frames(const Inputs& inputs, Monitor& monitor) {
  std::vector<FrameFacts> sample = FrameSurvey(inputs, monitor).sample();
  std::erase_if(sample, [](const FrameFacts& frame) { return frame.is_bad; });
  std::set<Index> positions;
  const auto take = [&](auto measure, std::size_t most) {
    std::ranges::stable_sort(sample, std::greater{}, measure);
    for (const FrameFacts& frame : sample) {
      if (positions.size() < most) positions.insert(frame.position);
    }
  };
  take(&FrameFacts::peak, kMostTried / 2);
  take(&FrameFacts::light, kMostTried);
  return positions;
}

float largest_voxel(Setup& setup, const std::set<Index>& positions, Monitor& monitor) {
  Monitor quiet({.advance = [&](double /*done*/, Index /*total*/) {
    monitor.poll();
    return true;
  }});
  // Nothing may be written before the outputs are checked.
  const SpectrumCache cache = std::exchange(setup.inputs.spec.cache, nullptr);
  Work work{setup, quiet};
  for (const Index position : positions)
    work.records.push_back({setup.inputs.selected[position], position});
  work.sinks.push_back(std::make_unique<PeakSink>());
  schedule_frames(work);
  process_frames(work);
  setup.inputs.spec.cache = cache;
  float largest = 0;
  for (const FrameRecord& record : work.records) largest = std::max(largest, record.peak);
  return largest;
}

}  // namespace

double choose_scale(Setup& setup, Monitor& monitor) {
  const Job& job = setup.job;
  if (const auto* given = std::get_if<double>(&job.scale)) return *given;
  if (job.settled_scale) return *job.settled_scale;
  const bool fills = std::holds_alternative<Automatic>(job.scale);
  const std::size_t frames = setup.inputs.selected.size();
  // Trying so few first would take as long as doing them again, which is seldom needed.
  const bool finds_out = !fills && frames <= kMostTried && !job.dry_run && may_lower_scale(setup);
  if (job.write.type != io::OutputType::uint16 || finds_out) return 1;

  const std::set<Index> tried = brightest_frames(setup.inputs, monitor);
  const float largest = largest_voxel(setup, tried, monitor);
  if (largest == 0 && fills)
    monitor.warn("--scale auto found no light in the frames that it tried, and keeps 1");
  if (largest == 0 || (!fills && scale_for(largest) >= 1)) return 1;
  // Cells that fire in other frames may be several times as bright as any in these.
  constexpr double kHeadroom = 4;
  const double scale = scale_for(largest * (fills && tried.size() < frames ? kHeadroom : 1));
  monitor.note(
      fmt::format("{} chose {}", fills ? "--scale auto" : "to fit uint16, --scale", scale));
  return scale;
}

double scale_for(double voxel) { return std::exp2(std::floor(std::log2(UINT16_MAX / voxel))); }

bool may_lower_scale(const Setup& setup) {
  const Job& job = setup.job;
  const bool is_whole = setup.inputs.selected.size() == setup.inputs.recording.frames().size();
  return !std::holds_alternative<double>(job.scale) && job.shard.count == 1 &&
         (is_whole || !is_folder_name(job.output));
}

bool could_choose(const Job& job, double scale) {
  return job.write.type == io::OutputType::uint16 &&
         scale == std::exp2(std::round(std::log2(scale))) &&
         (std::holds_alternative<Automatic>(job.scale) || (job.scale.index() == 0 && scale <= 1));
}

}  // namespace rldecon::job
