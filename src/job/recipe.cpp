#include "src/job/recipe.hpp"

#include <algorithm>
#include <deque>

#include "rldecon/error.hpp"
#include "src/core/geometry.hpp"
#include "src/core/support.hpp"
#include "src/job/periodic_read.hpp"

namespace rldecon::job {
namespace {

io::Hyperstack open_side_image(const std::string& input, std::optional<Index> picked_channel) {
  const std::shared_ptr<io::Dataset> dataset = io::open_dataset(input);
  io::Selection selection{.all_channels = true, .channel_flag = {}, .axes_flag = {}};
  io::Hyperstack whole(dataset, io::Reading::stack, selection);
  if (whole.dimensions().channels == 1) return whole;
  selection.channel = picked_channel;
  return {dataset, io::Reading::stack, selection};
}

/// A channel's options, together with the images that they view.
class LoadedOptions {
 public:
  /// Without `with_samples`, a plane of ones stands in for the mask and the background. That does
  /// for an outline, and they may be as large as a stack that does not fit in memory.
  LoadedOptions(const Recipe& recipe, Index channel, const Box& region, bool with_samples)
      : options_(recipe.options) {
    const auto ones = [&]() -> StackView {
      Stack& plane = images_.emplace_back(Shape{1, region.shape.height, region.shape.width});
      std::ranges::fill(plane.mutable_view().samples(), 1.0F);
      return plane;
    };
    const auto view = [&](const SideImage& image, bool read) -> StackView {
      return read ? images_.emplace_back(image.read(channel, region)).view() : ones();
    };
    options_.psf = recipe.psfs[static_cast<std::size_t>(channel)].options;
    if (options_.crop && !recipe.crops_depth) options_.crop->shape.depth = region.shape.depth;
    if (recipe.background) options_.background = view(*recipe.background, with_samples);
    if (recipe.mask) options_.mask = view(*recipe.mask, with_samples);
    if (recipe.tiled_stack && recipe.has_support()) {
      // The tile that takes most memory lies wholly within the support.
      options_.support =
          with_samples ? images_.emplace_back(recipe.tile_support(channel, region)).view() : ones();
    } else if (recipe.support) {
      options_.support = view(*recipe.support, true);
    }
  }

  [[nodiscard]] const Options& options() const { return options_; }

 private:
  Options options_;
  std::deque<Stack> images_;
};

}  // namespace

SideImage::SideImage(const std::string& input, std::string flag,
                     std::optional<Index> picked_channel, Index channels, FileSet& files,
                     const Tell& note)
    : stack_(open_side_image(input, picked_channel)), flag_(std::move(flag)) {
  if (stack_.dimensions().channels != 1 && stack_.dimensions().channels != channels) {
    throw InputError(input + ": " + stack_.info().describe_axes() +
                     " must have one channel, or one for each PSF");
  }
  for (const std::filesystem::path& part : stack_.info().files) files.insert(part);
  for (const std::string& line : stack_.info().notes) note(line);
}

std::string SideImage::hash() const {
  return hash_channels(stack_.dimensions().channels,
                       [this](Index channel) { return planes(channel); });
}

void SideImage::require_fit(Shape frame) const {
  if (shape() == shape_within(frame)) return;
  throw InputError(flag_ + " " + name() + ": its shape is " + to_string(shape()) +
                   ", but the frame's is " + to_string(frame));
}

io::Slot SideImage::slot(Index channel) const {
  return {.channel = stack_.dimensions().channels == 1 ? 0 : channel};
}

PlaneSource SideImage::planes(Index channel) const { return stack_.planes(slot(channel)); }

Shape SideImage::shape_within(Shape region) const {
  return {shape().depth == 1 ? 1 : region.depth, region.height, region.width};
}

Stack SideImage::read(Index channel, const Box& region) const {
  Stack part(shape_within(region.shape));
  read_periodic(stack_, slot(channel), region.corner, part.mutable_view());
  return part;
}

Stack Recipe::tile_support(Index channel, const Box& region) const {
  if (support) return support->read(channel, region);
  const Shape stack = tiled_stack.value_or(region.shape);
  Stack disc({1, region.shape.height, region.shape.width});
  for_each_point({{}, disc.shape()}, [&](Point at) {
    const Point in_stack{0, wrapped(region.corner.y + at.y, stack.height),
                         wrapped(region.corner.x + at.x, stack.width)};
    disc.mutable_view()(0, at.y, at.x) = in_support(options, in_stack) ? 1 : 0;
  });
  return disc;
}

PlanOutline Recipe::outline(Shape frame) const {
  PlanOutline largest;
  for (Index channel = 0; channel < channels(); ++channel) {
    const Psf& psf = psfs[static_cast<std::size_t>(channel)];
    const LoadedOptions loaded(*this, channel, {{}, frame}, false);
    const PlanOutline own = outline_plan(psf.shape, frame, loaded.options());
    if (channel > 0 && Box{own.corner, own.volume} != Box{largest.corner, largest.volume}) {
      throw InputError(psf.name + " gives a volume of " + to_string(own.volume) +
                       ", but the first channel's is " + to_string(largest.volume) +
                       ". Run the channels separately, with --channel.");
    }
    if (own.bytes >= largest.bytes) largest = own;
  }
  return largest;
}

Plan Recipe::make_plan(Index channel, const Box& region) const {
  const LoadedOptions loaded(*this, channel, region, true);
  return plan_with(psfs[static_cast<std::size_t>(channel)], region.shape, loaded.options(), cache);
}

}  // namespace rldecon::job
