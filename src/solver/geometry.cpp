#include "src/solver/geometry.hpp"

#include <algorithm>

#include "rldecon/error.hpp"
#include "src/base/arithmetic.hpp"
#include "src/base/box.hpp"
#include "src/convolve/grid.hpp"

namespace rldecon {
namespace {

using Triple = std::array<Index, 3>;

/// Completes an axis whose frame and box are known, but for the rounding of its grid. Returns
/// whether a longer grid would do as well.
bool lay_on_grid(GridAxis& axis, Index kernel, Index origin, Boundary boundary) {
  // The frame coordinates that the box can light.
  const Index first_lit = axis.box_start - origin;
  const Index lit = axis.box + kernel - 1;
  axis.image = axis.frame;
  axis.kernel_shift = axis.box_start;
  if (boundary == Boundary::pad) {
    // Light may wrap around the grid, as long as none of it comes back into the frame.
    axis.grid = std::max({first_lit + lit, axis.frame - first_lit, axis.frame, kernel});
  } else if (is_smooth(axis.frame)) {
    axis.grid = axis.frame;
    return false;
  } else {
    // A circular convolution of any length is a linear one, folded.
    axis.grid = axis.image = lit;
    axis.image_start = first_lit;
    axis.kernel_shift = origin;
  }
  return true;
}

Index convention_roll(Convention convention, Index frame) {
  if (convention == Convention::centered) return 0;
  return wrapped(convention == Convention::tf ? -1 : frame / 2 - 1, frame);
}

void check_crop(const Box& crop, const Box& whole, Shape frame) {
  for (std::size_t i = 0; i < 3; ++i) {
    const Index start = axes_of(crop.corner)[i];
    const Index length = axes_of(crop.shape)[i];
    if (start < 0 || length < 1 || length > axes_of(frame)[i] - start) {
      throw InputError("a crop of " + to_string(crop.shape) + " at " + to_string(crop.corner) +
                       " does not lie within a frame of " + to_string(frame));
    }
    const Index whole_start = axes_of(whole.corner)[i];
    if (start + length <= whole_start || start >= whole_start + axes_of(whole.shape)[i])
      throw InputError("the crop lies wholly outside the support; see --support none");
  }
}

}  // namespace

Geometry::Geometry(Shape psf, const Box& part, Point origin, Shape frame, const Options& options)
    : kernels(kernel_count(psf, options.psf)),
      boundary(settled_boundary(kernel_shape(psf, options.psf), frame, options.boundary)) {
  const std::optional<Box> support = support_box(options, frame);
  const Box whole = support.value_or(Box{{}, frame});
  if (options.crop) check_crop(*options.crop, whole, frame);
  output = options.crop.value_or(whole);
  std::array<bool, 3> is_free{};
  for (std::size_t i = 0; i < 3; ++i) {
    const Index kernel = axes_of(part.shape)[i];
    const Index own_origin = axes_of(origin)[i] - axes_of(part.corner)[i];
    GridAxis& axis = axes[i];
    axis.frame = axes_of(frame)[i];
    axis.box = axes_of(whole.shape)[i];
    axis.box_start = axes_of(whole.corner)[i];
    if (boundary == Boundary::pad && !support) {
      // Every voxel that can light the frame (Bertero and Boccacci).
      axis.box += kernel - 1;
      axis.box_start -= kernel - 1 - own_origin;
    }
    is_free[i] = lay_on_grid(axis, kernel, own_origin, boundary);
    axis.ratio_roll = convention_roll(options.psf.convention, axis.frame);
  }
  const Triple rounded = axes_of(full_grid(grid(), is_free, options));
  for (std::size_t i = 0; i < 3; ++i) axes[i].grid = rounded[i];
}

Geometry Geometry::on_views(std::span<const Box> patches, Point origin) const {
  Geometry split = *this;
  Shape largest;
  for (const auto& [corner, shape] : patches) {
    const Shape view{1, box().height + shape.height - 1, box().width + shape.width - 1};
    split.views.push_back({point(&GridAxis::box_start) + corner - origin, view});
    largest = {1, std::max(largest.height, view.height), std::max(largest.width, view.width)};
  }
  for (std::size_t i = 0; i < 3; ++i) {
    GridAxis& axis = split.axes[i];
    axis.grid = fast_length(axes_of(largest)[i]);
    axis.image = axis.frame;
    axis.image_start = axis.kernel_shift = 0;
  }
  return split;
}

Shape kernel_shape(Shape psf, const PsfOptions& options) {
  return {options.model == Model::volume ? psf.depth : 1, psf.height, psf.width};
}

Index kernel_count(Shape psf, const PsfOptions& options) {
  if (options.model == Model::volume) return 1;
  return options.planes.empty() ? psf.depth : std::ssize(options.planes);
}

Boundary settled_boundary(Shape kernel, Shape frame, Boundary asked) {
  if (asked == Boundary::automatic) return kernel == frame ? Boundary::wrap : Boundary::pad;
  if (asked == Boundary::wrap &&
      (kernel.depth > frame.depth || kernel.height > frame.height || kernel.width > frame.width)) {
    throw InputError("a PSF of " + to_string(kernel) + " cannot wrap around a frame of " +
                     to_string(frame) + ". Use --boundary pad.");
  }
  return asked;
}

Normalize settled_normalize(const PsfOptions& options) {
  if (options.normalize != Normalize::automatic) return options.normalize;
  return options.convention == Convention::centered ? Normalize::plane : Normalize::none;
}

Point stated_origin(Shape psf, const PsfOptions& options) {
  if (const auto* given = std::get_if<Point>(&options.origin)) return *given;
  if (options.convention != Convention::centered) return {};
  return middle_of(kernel_shape(psf, options));
}

bool lies_in(const Disc& disc, Point at) {
  const double dy = static_cast<double>(at.y) - disc.y;
  const double dx = static_cast<double>(at.x) - disc.x;
  return dy * dy + dx * dx <= disc.radius * disc.radius;
}

bool in_support(const Options& options, Point at) {
  if (const auto* disc = std::get_if<Disc>(&options.support)) return lies_in(*disc, at);
  const auto* mask = std::get_if<StackView>(&options.support);
  return mask == nullptr || sample_at(*mask, at) != 0;
}

std::optional<Box> support_box(const Options& options, Shape frame) {
  if (!has_support(options)) return std::nullopt;
  // A disc, or a mask of one plane, is the same on every slice.
  const auto* mask = std::get_if<StackView>(&options.support);
  const Index slices = mask != nullptr ? mask->shape.depth : 1;
  Box searched{{}, {slices, frame.height, frame.width}};
  if (const auto* disc = std::get_if<Disc>(&options.support)) {
    const auto row = [&](double y) {
      return static_cast<Index>(std::clamp(y, 0.0, static_cast<double>(frame.height)));
    };
    searched.corner.y = row(disc->y - disc->radius - 1);
    searched.shape.height = row(disc->y + disc->radius + 2) - searched.corner.y;
  }
  std::optional<Box> box;
  for_each_point(searched, [&](Point at) {
    if (in_support(options, at)) enclose(box, {at, {1, 1, 1}});
  });
  if (!box) throw InputError("the support holds no pixel of a frame of " + to_string(frame));
  if (slices == 1) box->shape.depth = frame.depth;
  return box;
}

}  // namespace rldecon
