// PSFs from a file of beads.
#include <fmt/ranges.h>

#include "src/base/stack_checks.hpp"
#include "src/formats/statistics.hpp"
#include "src/job/psf_making/channel_psf.hpp"
#include "src/job/wording.hpp"
#include "src/psf/bead_scan.hpp"
#include "src/psf/lenslet_tracks.hpp"
#include "src/verify/statistics.hpp"

namespace rldecon::job {
namespace {

/// Returns the counts, and adds each bead to `listed`. Throws InputError if none was kept.
Json report_beads(const std::vector<psf::Bead>& beads, const std::string& name,
                  const WidthUnits& units, const std::string& advice, Json& listed,
                  Monitor& monitor) {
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
      fmt::format("kept {} of {} ({} clumped, {} saturated, {} cut by the stack's edge)", counts[0],
                  counted(std::ssize(beads), "bead"), counts[1], counts[2], counts[3]);
  if (counts[0] == 0) throw InputError(name + ": " + tally + (beads.size() > 1 ? advice : ""));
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
  if (request.has("model")) is_light_field_ = request.text("model") == "light-field";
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
  const PlaneSource stored = stack_.planes({.channel = channel});
  const auto read = [&](Index z, std::span<float> plane) {
    monitor_.poll();
    stored.read(z, plane);
    check_finite({plane.data(), {1, stored.shape.height, stored.shape.width}}, name, z);
  };
  const PlaneSource planes{stored.shape, read, name};
  std::optional<ChannelPsf> made = through_lenslets(planes);
  is_light_field_ = made.has_value();
  return made ? std::move(*made) : averaged(planes);
}

std::optional<ChannelPsf> BeadChannels::through_lenslets(const PlaneSource& scan) {
  if (is_light_field_ == false) return std::nullopt;
  const auto tracks = psf::track_lenslets(scan, is_light_field_.has_value());
  require(tracks || !is_light_field_.has_value(), scan.name + ": no spots of lenslets stand out");
  if (!tracks) return std::nullopt;
  psf::ScannedPsf made =
      psf::scanned_psf(*tracks, request_.shape().value_or(scan.shape), saturation_);
  require(made.lenslets >= 2, scan.name +
                                  ": fewer than two lenslets' spots lie within the PSF. A light "
                                  "field's --shape is that of its frames.");
  if (!made.clipped_planes.empty()) {
    throw InputError(fmt::format(
        "{}: the bead is saturated at {} in {}, from plane {} on. Record it with less light, or "
        "give a higher --saturation to take it as it is.",
        scan.name, *saturation_, counted(std::ssize(made.clipped_planes), "plane"),
        made.clipped_planes.front()));
  }
  if (!made.dark_planes.empty()) {
    monitor_.warn(fmt::format(
        "{}: no spot stands out of the noise in planes {}. Leave them out of a run with --planes.",
        scan.name, fmt::join(made.dark_planes, ",")));
  }
  return ChannelPsf{std::move(made.planes),
                    Json{{"model", "light-field"}, {"views", made.lenslets}},
                    fmt::format("a light field's, of {} {:.4g} pixels apart",
                                counted(made.lenslets, "lenslet"), tracks->pitch)};
}

ChannelPsf BeadChannels::averaged(const PlaneSource& field) {
  psf::BeadPsf made = psf::average_beads(read_all(field), saturation_, request_.shape(),
                                         first_beads_, request_.threads());
  Json listed;
  const std::string advice =
      request_.has("model")
          ? ""
          : ". If they are one bead's spots behind lenslets, give --model light-field";
  Json report = report_beads(made.beads, field.name, units_, advice, listed, monitor_);
  if (field.shape.depth < 3 && made.beads.size() > 2 && !request_.has("model")) {
    monitor_.tell(Severity::info, field.name +
                                      ": if its spots are those of lenslets, which so few planes "
                                      "cannot show, give --model light-field");
  }
  if (made.lean != psf::Lengths{}) {
    report["lean_pixels"] = {made.lean[1], made.lean[2]};
    monitor_.tell(Severity::info,
                  fmt::format("they lean by {:.2f} pixels a plane along y and {:.2f} along x, and "
                              "so does the PSF",
                              made.lean[1], made.lean[2]));
  }
  if (made.bleaching != 0) {
    report["bleaching"] = made.bleaching;
    monitor_.tell(Severity::info, fmt::format("their light changes by {:+.2g}% a plane, which is "
                                              "taken for bleaching and undone",
                                              -100 * made.bleaching));
  }
  if (made.shift) {
    report["shift_voxels"] = *made.shift;
    monitor_.tell(Severity::info,
                  fmt::format("they lie {:.2f} voxels (z, y, x) from the first channel's, and so "
                              "does the PSF",
                              fmt::join(*made.shift, ", ")));
  } else if (!first_beads_.empty()) {
    monitor_.note(field.name +
                  ": its beads are not the first channel's, so a chromatic shift is not kept");
  }
  if (first_beads_.empty()) first_beads_ = made.beads;
  ChannelPsf result = measured_psf(std::move(made.samples), units_,
                                   psf::nearest_point(made.shift.value_or(psf::Lengths{})));
  result.measured["beads"] = report;
  result.listed_beads = std::move(listed);
  return result;
}

}  // namespace rldecon::job
