#pragma once

#include <algorithm>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "rldecon/plan.hpp"
#include "src/job/planner/psf.hpp"
#include "src/options/option.hpp"
#include "src/solver/geometry.hpp"

namespace rldecon::job {

/// Fills a box that lies within an image, from the corner that it is given.
using ReadBox = std::function<void(Point, MutableStackView)>;

/// Fills `box` from `corner` on. Past a face of `whole`, where a tile of a wrapped stack reaches,
/// the samples come from the opposite one.
void read_periodic(Shape whole, const ReadBox& read, Point corner, MutableStackView box);

/// The part of a frame's plane that a square about its centre covers.
Box centred_box(Shape frame, Index side);

/// An image that goes with every frame: a mask, say. It has one channel, or one for each PSF.
class SideImage {
 public:
  using ReadChannel = std::function<void(Index channel, Point, MutableStackView)>;

  /// The value of `option`.
  SideImage(const std::string& option, std::string name, Index channels, Shape shape,
            ReadChannel read)
      : option_(&option_named(option)),
        name_(std::move(name)),
        channels_(channels),
        shape_(shape),
        read_(std::move(read)) {}

  /// Makes it the mean of its planes. See take_dark_frames.
  void average_dark_frames(Camera& camera, bool keeps_noise);

  [[nodiscard]] const std::string& name() const { return name_; }
  [[nodiscard]] Index channels() const { return channels_; }
  [[nodiscard]] Shape shape() const;
  /// If not, it has the shape of the volumes.
  [[nodiscard]] bool goes_with_frames() const { return option_->attach != nullptr; }
  /// Throws InputError unless it has the shape of `frame`, or of one of its slices.
  void require_fit(Shape frame) const;
  /// Makes it `box` of what it is now, with zeros where that reaches past its sides.
  void cut_to(const Box& box);
  [[nodiscard]] PlaneSource planes(Index channel) const;
  /// The shape of what `read` returns for a region of this shape.
  [[nodiscard]] Shape shape_within(Shape region) const;
  /// The part that goes with `region` of the frame. A single plane serves every depth.
  [[nodiscard]] Stack read(Index channel, const Box& region) const;

 private:
  const Option* option_;
  std::string name_;
  Index channels_;
  Shape shape_;
  ReadChannel read_;
  /// For dark frames, one for each channel.
  std::shared_ptr<const std::vector<Stack>> means_;
};

/// Everything that turns a frame into a volume. A run and a plan of Python's are both made from it.
struct PlanSpec {
  /// What dark frames tell of the camera goes into the job. Throws InputError.
  PlanSpec(Job& job, std::vector<Psf> its_psfs, std::map<std::string, SideImage> its_images,
           Monitor& monitor);
  /// Follows a change in the job's values.
  void take_options(const Job& job);

  /// What may differ from channel to channel, besides the PSF.
  struct Channel {
    Camera camera;
    decltype(Options::background) background;
    std::vector<float> background_grid;
    int iterations = 0;
  };

  /// One for each channel.
  std::vector<Psf> psfs;
  std::vector<Channel> by_channel;
  /// What all channels share. These leave out the images below.
  Options options;
  /// A start from a file is not here, but among the images.
  RunOptions run;
  /// By option.
  std::map<std::string, SideImage> images;
  /// If not, the crop keeps every slice, however many the frame has.
  bool crops_depth = false;
  Index box_step = 0;
  std::vector<Disc> field_stop;
  bool warm_start = false;
  SpectrumCache cache;
  /// Set if plans are for tiles of a stack of this shape.
  std::optional<Shape> tiled_stack;

  [[nodiscard]] Index channels() const { return std::ssize(psfs); }
  [[nodiscard]] Model model() const { return psfs.front().options.model; }
  /// The first PSF that is more than a copied channel's, if there is one.
  [[nodiscard]] const Psf& first_solved() const {
    const auto found = std::ranges::find(psfs, false, &Psf::copies);
    return found == psfs.end() ? psfs.front() : *found;
  }
  [[nodiscard]] Options options_of(Index channel) const;
  [[nodiscard]] RunOptions run_of(Index channel) const;
  /// What makes `plan` give `frame` itself, which must outlive the run.
  [[nodiscard]] static RunOptions copying(const Plan& plan, StackView frame);
  /// Null if that option names no image.
  [[nodiscard]] const SideImage* image(const std::string& option) const {
    return images.contains(option) ? &images.at(option) : nullptr;
  }
  [[nodiscard]] bool has_support() const {
    return images.contains("support") || rldecon::has_support(options);
  }
  /// The support as a mask over `region` of the tiled stack.
  [[nodiscard]] Stack tile_support(Index channel, const Box& region) const;

  /// Throws InputError unless those that go with frames suit one of this shape.
  void require_images_fit(Shape frame) const;
  /// Throws InputError if `planes`, a frame's from `first` on, hold NaN or Inf outside the mask.
  void check_planes(StackView planes, Index channel, Index first, const std::string& what) const;

  /// The part of its kernels that a plan with `psf` will use.
  [[nodiscard]] Box kernel_part(const Psf& psf, Shape frame, Boundary boundary) const;
  /// Checks every channel, and gives the outline of the one that takes most memory, with the most
  /// views and the largest batch of any.
  /// Throws InputError.
  [[nodiscard]] PlanOutline outline(Shape frame) const;
  /// A plan for `region` of the frame: all of it, or a tile.
  [[nodiscard]] Plan make_plan(Index channel, const Box& region) const;
};

}  // namespace rldecon::job
