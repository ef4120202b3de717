// PSFs from a file of beads.
#include "src/base/stack_checks.hpp"
#include "src/formats/statistics.hpp"
#include "src/job/psf_making/channel_psf.hpp"
#include "src/job/wording.hpp"
#include "src/verify/statistics.hpp"

namespace rldecon::job {
namespace {

/// Returns the counts, and adds each bead to `listed`. Throws InputError if none was kept.
Json report_beads(const std::vector<psf::Bead>& beads, const std::string& name,
                  const WidthUnits& units, Json& listed, Monitor& monitor) {
  if (beads.empty()) throw InputError(name + ": no bead stands out of its background");
  constexpr std::array kStatuses{"kept", "clumped", "saturated", "cut"};
  std::array<Index, kStatuses.size()> counts{};
  std::array<std::vector<double>, 3> widths;
  for (const psf::Bead& bead : beads) {
    const auto status = static_cast<std::size_t>(bead.status);
    ++counts[status];
    listed.push_back({{"position", bead.position},
                      {"status", kStatuses[status]},
                      {units.key(), units.json(bead.widths)}});
    for (int axis = 0; axis < 3; ++axis) {
      if (bead.widths[axis] > 0) widths[axis].push_back(bead.widths[axis]);
    }
  }
  const std::string tally =
      fmt::format("kept {} of {} ({} clumped, {} saturated, {} cut by a face of the stack)",
                  counts[0], counted(std::ssize(beads), "bead"), counts[1], counts[2], counts[3]);
  if (counts[0] == 0) throw InputError(name + ": " + tally);
  if (10 * counts[0] < std::ssize(beads)) {
    monitor.warn(name + ": under a tenth of its spots are good beads, so look at the --preview");
  }
  psf::Lengths mean{};
  psf::Lengths deviation{};
  for (int axis = 0; axis < 3; ++axis) {
    const verify::Summary summary = verify::summarize(widths[axis]);
    mean[axis] = summary.mean;
    deviation[axis] = summary.deviation;
  }
  Json report{{"found", beads.size()}};
  for (std::size_t i = 0; i < counts.size(); ++i) report[kStatuses[i]] = counts[i];
  report["mean_" + units.key()] = units.json(mean);
  monitor.tell(Severity::info, tally + "; their " + units.text(mean, deviation));
  return report;
}

}  // namespace

BeadChannels::BeadChannels(const io::Dataset& file, const io::Hyperstack& stack,
                           const PsfRequest& request, Monitor& monitor)
    : stack_(stack),
      request_(request),
      monitor_(monitor),
      units_(request.voxel_size(), stack.dimensions().volume.depth == 1),
      saturation_(request.number<float>("saturation")) {
  const std::string& name = stack.info().name;
  const std::optional<Shape> shape = request.shape();
  if (shape && shape->depth > 1 && stack.dimensions().volume.depth == 1)
    throw InputError(name + " is one plane, so --shape must be Y,X");
  if (!saturation_) {
    const io::SampleStatistics statistics = io::statistics_of(file);
    if (statistics.saturated) saturation_ = static_cast<float>(statistics.max);
  }
  if (!units_.calibrated()) {
    monitor.warn(name + " does not state its voxel size, so the PSF has none. Give " +
                 (request.has("pixel_size") ? "--z-step." : "--pixel-size and --z-step."));
  }
}

ChannelPsf BeadChannels::make(Index channel) {
  std::string name = stack_.info().name;
  if (stack_.dimensions().channels > 1) name += fmt::format(", --channel {}", channel);
  stack_.require_stored({.channel = channel}, 0, stack_.dimensions().volume.depth);
  const Stack field = read_all(stack_.planes({.channel = channel}));
  check_finite(field, name);
  psf::BeadPsf made = psf::average_beads(field, saturation_, request_.shape(), request_.threads());
  Json listed;
  const Json counts = report_beads(made.beads, name, units_, listed, monitor_);
  ChannelPsf result = measured_psf(std::move(made.samples), units_);
  result.measured["beads"] = counts;
  result.listed_beads = std::move(listed);
  return result;
}

}  // namespace rldecon::job
