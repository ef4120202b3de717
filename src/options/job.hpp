#pragma once

#include <map>
#include <memory>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "src/formats/hyperstack.hpp"
#include "src/formats/volume_writer.hpp"
#include "src/options/json.hpp"
#include "src/options/values.hpp"

namespace rldecon::job {

/// One of `count` runs of consecutive things, equal to within one. Counted from 0.
struct Shard {
  Index index = 0;
  Index count = 1;

  [[nodiscard]] Index begin(Index total) const { return total * index / count; }
  [[nodiscard]] Index end(Index total) const { return total * (index + 1) / count; }
};

using Arrays = std::map<std::string, std::shared_ptr<io::Dataset>>;

/// What to deconvolve, how, and what to write. A table has the option that sets each member, and
/// a member's initial value is that option's default. A file's name is empty if it was not given.
struct Job {
  std::vector<std::string> images;
  std::string pattern;
  io::Selection image_selection;
  std::vector<IndexRange> frames;
  Shard shard;
  /// If not empty, the inputs of other names are left out.
  std::set<std::string> only_inputs;

  std::vector<std::string> psfs;
  io::Selection psf_selection{
      .all_channels = true, .channel_flag = "--psf-channel", .axes_flag = "--psf-axes"};
  std::vector<IndexRange> planes;
  std::string cache;
  bool psf_resample = false;
  Point psf_roll;
  /// If not empty, for each channel the number of its PSF among all that are given, or kCopied.
  std::vector<Index> psf_order;
  static constexpr Index kCopied = -1;
  /// If not, a PSF must be for its channel's wavelength.
  bool trusts_psf_order = false;
  /// Without PSFs: by option, the text of one value for all channels or of one for each.
  std::map<std::string, std::vector<std::string>> optics;

  /// The planes, the device and the images are not set here, but in members of their own.
  Options options;
  RunOptions run;
  /// By option: the images that go with every frame, such as the mask and the labels.
  std::map<std::string, std::string> side_images;
  /// Whether the crop names depths too; otherwise it keeps them all.
  bool crops_depth = false;
  /// If not 0, a support is written in a box about the frame's centre whose side is a multiple.
  Index box_step = 0;
  /// Pixels outside all of these are left out of the fit, unless there are none.
  std::vector<Disc> field_stop;
  /// A background that varies over the frame: see measure::smooth_surface.
  std::vector<float> background_grid;
  bool warm_start = false;
  Index lead_in = 0;
  /// By option, where the channels differ: the text of each one's value.
  std::map<std::string, std::vector<std::string>> channel_values;

  /// --auto, and the options whose value is `auto`. Setting up a run turns both into values.
  bool automatic = true;
  std::set<std::string> to_choose;
  /// By option: what was chosen for the frames that are done. Nothing else is chosen then.
  std::optional<std::map<std::string, std::string>> earlier_choices;

  std::string output;
  std::string format;
  io::WriteOptions write;
  bool resume = false;
  /// For uint16. Unless it is a number, it is chosen from the volumes, and by default is at most 1.
  std::variant<std::monostate, double, Automatic> scale;
  /// Stands in for that choice: the scale of the frames that are done, or one that a run has found
  /// to be needed, for which it replaces its own volumes.
  std::optional<double> settled_scale;
  bool replaces_volumes = false;
  std::optional<double> z_step;
  /// Along y and x, or empty.
  std::vector<double> pixel_size;
  std::optional<double> frame_interval;
  std::string projections;
  std::string summary;
  std::string traces;
  std::string preview;
  std::string report;
  bool json = false;
  bool dry_run = false;

  std::vector<Device> devices{Device{}};
  std::optional<std::size_t> memory;
  std::optional<Point> tile_margin;

  /// The names of the options that were set.
  std::set<std::string> given;
  /// Inputs that are in memory, under the names that stand for them above.
  Arrays arrays;
  /// For part of a job that was checked earlier: as JSON, the `parameters` of that report, with its
  /// `selection` as their `frames`.
  std::string expected_parameters;
  /// Only notes that the outputs are being overwritten, for a job whose shards run later.
  bool only_marks_overwrite = false;
  /// By name, the options of `rldecon psf` that are set, in their flags' units.
  Json psf_values = Json::object();

  /// With that channel's own values. Throws InputError unless they are for `count` channels.
  [[nodiscard]] Job of_channel(Index channel, Index count) const;
  /// For a PSF of `depth` planes, which an open range of planes needs. Throws InputError.
  [[nodiscard]] PsfOptions psf_options(Index depth) const;
  /// For a single plan. Throws InputError if several devices are listed.
  [[nodiscard]] Options plan_options() const;
};

}  // namespace rldecon::job
