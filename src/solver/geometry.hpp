#pragma once

#include <array>
#include <optional>
#include <span>
#include <vector>

#include "rldecon/options.hpp"

namespace rldecon {

/// How one axis of the job lies on the transform's grid. This is all there is to boundaries and
/// conventions: convolvers only ever convolve circularly, with everything at the grid's corner.
struct GridAxis {
  Index frame = 1;
  Index grid = 1;
  /// The stored volume, and the frame coordinate of its first voxel: negative with padding.
  Index box = 1;
  Index box_start = 0;
  /// The convolver's image. Its pixel g belongs to the frame's pixel (g + image_start) mod frame,
  /// so one that is longer than the frame is folded onto it.
  Index image = 1;
  Index image_start = 0;
  /// Where on the grid the PSF's origin is put.
  Index kernel_shift = 0;
  /// How far the convention rolls the ratio before back-projecting it.
  Index ratio_roll = 0;

  /// True if the convolver's image is the frame itself, in both directions.
  [[nodiscard]] bool direct() const {
    return image == frame && image_start == 0 && ratio_roll == 0;
  }
};

struct Geometry {
  /// Every kernel is zero outside `part`, which holds `origin`. Throws InputError if the shapes do
  /// not fit each other.
  Geometry(Shape psf, const Box& part, Point origin, Shape frame, const Options& options);

  /// The same job on a grid that holds the box convolved with any one of `patches`: boxes of the
  /// whole kernel, which between them hold all its light.
  [[nodiscard]] Geometry on_views(std::span<const Box> patches, Point origin) const;

  [[nodiscard]] Shape shape(Index GridAxis::*side) const {
    return {axes[0].*side, axes[1].*side, axes[2].*side};
  }
  [[nodiscard]] Point point(Index GridAxis::*coordinate) const {
    return {axes[0].*coordinate, axes[1].*coordinate, axes[2].*coordinate};
  }
  [[nodiscard]] Shape frame() const { return shape(&GridAxis::frame); }
  [[nodiscard]] Shape grid() const { return shape(&GridAxis::grid); }
  [[nodiscard]] Shape box() const { return shape(&GridAxis::box); }
  [[nodiscard]] Shape image() const { return shape(&GridAxis::image); }
  [[nodiscard]] bool direct() const {
    return axes[0].direct() && axes[1].direct() && axes[2].direct();
  }
  [[nodiscard]] Shape volume_shape() const {
    return {kernels * output.shape.depth, output.shape.height, output.shape.width};
  }

  Index kernels;
  /// Never automatic.
  Boundary boundary;
  /// z, y, x.
  std::array<GridAxis, 3> axes;
  /// What is returned of each kernel's volume, in the frame's coordinates. It is 0 beyond the box.
  Box output;
  /// As in Workload. A patch goes at the corner of its view's grid.
  std::vector<Box> views;
};

/// One plane of a light-field PSF, or all of a 3D one.
Shape kernel_shape(Shape psf, const PsfOptions& options);
Index kernel_count(Shape psf, const PsfOptions& options);
/// Never automatic. Throws InputError if the kernel is too large to wrap.
Boundary settled_boundary(Shape kernel, Shape frame, Boundary asked);
/// Never automatic.
Normalize settled_normalize(const PsfOptions& options);
/// The origin that was given, or else the convention's.
Point stated_origin(Shape psf, const PsfOptions& options);

inline bool has_support(const Options& options) { return options.support.index() != 0; }

bool lies_in(const Disc& disc, Point at);

/// Whether the volume may be non-zero at `at`, in the frame's coordinates.
bool in_support(const Options& options, Point at);

/// The support's bounding box within the frame, if there is a support. Throws InputError if it
/// holds no pixel.
std::optional<Box> support_box(const Options& options, Shape frame);

/// `image` at a point of the frame. An image of depth 1 serves every slice.
inline float sample_at(StackView image, Point at) {
  return image(image.shape.depth == 1 ? 0 : at.z, at.y, at.x);
}

}  // namespace rldecon
