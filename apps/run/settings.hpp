#pragma once

#include <optional>
#include <string>
#include <vector>

#include "apps/cli/shared_flags.hpp"
#include "src/io/volume_writer.hpp"
#include "src/job/frame_record.hpp"

namespace rldecon::app {

/// What the flags of `run` say. A file's name is empty if its flag was not given.
struct RunSettings {
  std::vector<std::string> images;
  io::Selection image_selection;
  std::vector<IndexRange> frames;
  job::Shard shard;

  std::vector<std::string> psfs;
  io::Selection psf_selection{
      .all_channels = true, .channel_flag = "--psf-channel", .axes_flag = "--psf-axes"};
  PsfFlags psf;
  std::string cache;

  Options options;
  RunOptions run;
  std::string start_file;
  std::string background_file;
  std::string mask_file;
  std::string support_file;
  /// Whether --crop named depths too; otherwise it keeps them all.
  bool crops_depth = false;
  bool warm_start = false;

  std::string output;
  /// ".h5", say.
  std::string extension;
  io::WriteOptions write;
  std::optional<double> scale;
  std::optional<double> z_step;
  std::string preview;
  std::string report;
  bool json = false;
  bool dry_run = false;

  std::vector<Device> devices{Device{}};
  std::optional<std::size_t> memory;
  std::optional<Point> tile_margin;

  void declare(Flags& flags);
  /// Refuses flags that contradict each other, and fills in what follows from several.
  void settle();
  /// Whether the preview and the report may replace earlier ones.
  [[nodiscard]] bool replaces_extras() const { return write.overwrite || write.resume; }
};

}  // namespace rldecon::app
