#pragma once

#include <filesystem>
#include <optional>
#include <string>
#include <vector>

#include "rldecon/plan.hpp"
#include "src/core/support.hpp"
#include "src/job/psf.hpp"

namespace rldecon::job {

/// An image that goes with every frame: a mask, say. It has one channel, or one for each PSF.
class SideImage {
 public:
  /// `flag` is what errors call it. With `picked_channel`, a file of several channels gives that
  /// one. Adds what it reads to `files`. Throws InputError.
  SideImage(const std::string& input, std::string flag, std::optional<Index> picked_channel,
            Index channels, FileSet& files, const Tell& note);

  [[nodiscard]] const std::string& name() const { return stack_.info().name; }
  [[nodiscard]] Shape shape() const { return stack_.dimensions().volume; }
  [[nodiscard]] std::string hash() const;
  /// Throws InputError unless it has the shape of `frame`, or of one of its slices.
  void require_fit(Shape frame) const;
  [[nodiscard]] PlaneSource planes(Index channel) const;
  /// The shape of what `read` returns for a region of this shape.
  [[nodiscard]] Shape shape_within(Shape region) const;
  /// The part that goes with `region` of the frame. A single plane serves every depth.
  [[nodiscard]] Stack read(Index channel, const Box& region) const;

 private:
  [[nodiscard]] io::Slot slot(Index channel) const;

  io::Hyperstack stack_;
  std::string flag_;
};

/// Everything that turns a frame into a volume.
struct Recipe {
  /// One for each channel.
  std::vector<Psf> psfs;
  /// But for `psf`, which each PSF has, and for the images below.
  Options options;
  /// But for `progress`, and for a start from a file.
  RunOptions run;
  std::optional<SideImage> background;
  std::optional<SideImage> mask;
  std::optional<SideImage> support;
  std::optional<SideImage> start;
  /// If not, the crop keeps every slice, however many the frame has.
  bool crops_depth = false;
  bool warm_start = false;
  std::filesystem::path cache;
  /// Set if plans are for tiles of a stack of this shape.
  std::optional<Shape> tiled_stack;

  [[nodiscard]] Index channels() const { return std::ssize(psfs); }
  [[nodiscard]] Model model() const { return psfs.front().options.model; }
  [[nodiscard]] bool has_support() const { return support || rldecon::has_support(options); }
  /// The support as a mask over `region` of the tiled stack.
  [[nodiscard]] Stack tile_support(Index channel, const Box& region) const;

  /// Checks every channel, and gives the outline of the one that takes most memory.
  /// Throws InputError.
  [[nodiscard]] PlanOutline outline(Shape frame) const;
  /// A plan for `region` of the frame: all of it, or a tile.
  [[nodiscard]] Plan make_plan(Index channel, const Box& region) const;
};

}  // namespace rldecon::job
