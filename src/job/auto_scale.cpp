#include "src/job/auto_scale.hpp"

#include <algorithm>
#include <cmath>

#include "src/job/run.hpp"
#include "src/job/temporary_folder.hpp"

namespace rldecon::job {

double choose_scale(const Batch& batch) {
  constexpr Index kMostSamples = 4;
  // Cells that fire between the samples may be several times as bright as any in them.
  constexpr double kHeadroom = 4;
  const Index count = std::ssize(batch.selected);
  const Index samples = std::min(count, kMostSamples);
  const TemporaryFolder folder;
  Job probe = batch.job;
  probe.frames.clear();
  for (Index i = 0; i < samples; ++i) {
    const Index number = batch.selected[i * (count - 1) / std::max<Index>(samples - 1, 1)].number;
    probe.frames.push_back({number, number + 1});
  }
  // It reads what the job reads, so that it takes the same files for frames. Labels need traces.
  probe.output = probe.format = probe.summary = probe.preview = probe.report = "";
  if (!probe.traces.empty()) probe.traces = folder / "traces.npy";
  probe.expected_parameters.clear();
  probe.given.erase("scale");
  probe.write = {};
  probe.shard = {};
  probe.json = probe.dry_run = probe.scales_to_fit = false;
  probe.projections = folder / "largest.npy";
  run(probe, {.advance = [&](double /*done*/, Index /*total*/) {
        batch.monitor.poll();
        return true;
      }});

  float largest = 0;
  if (std::filesystem::exists(probe.projections)) {
    const auto images =
        io::open_hyperstack(probe.projections, io::Reading::frames, {.all_channels = true});
    for (Index i = 0; i < images.dimensions().volume_count(); ++i) {
      const Stack image = read_all(images.planes({i % samples, i / samples}));
      // A frame that failed is NaN, which this order of arguments passes over.
      for (const float pixel : image.view().samples()) largest = std::max(largest, pixel);
    }
  }
  if (largest == 0) {
    batch.monitor.warn("--scale auto found no light in the frames that it tried, and keeps 1");
    return 1;
  }
  // A warm start sharpens further than the samples show.
  const double headroom = samples == count && !probe.warm_start ? 1 : kHeadroom;
  // A power of two is the same whichever device's rounding found it, and divides out exactly.
  const double scale = std::exp2(std::floor(std::log2(UINT16_MAX / (headroom * largest))));
  batch.monitor.note(fmt::format("--scale auto chose {}", scale));
  return scale;
}

}  // namespace rldecon::job
