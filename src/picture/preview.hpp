#pragma once

#include <span>
#include <string>
#include <vector>

#include "src/picture/canvas.hpp"

namespace rldecon::picture {

/// The brightest voxel along each line of sight through a volume, and its depth. A large volume
/// is binned, so the memory is bounded.
class Projections {
 public:
  /// No projection has a side longer than this.
  static constexpr Index kLongestSide = 1024;

  explicit Projections(Shape volume);

  /// Takes in part of the volume. Parts may come in any order.
  void add(Point corner, StackView box);

  [[nodiscard]] const Shape& volume() const { return volume_; }

  /// Hue shows depth, from blue for the first plane to red for the last. Brightness is the square
  /// root of intensity, up to that of all but the brightest thousandth of the top view.
  struct Views {
    /// Rows are y and columns x.
    Canvas top;
    /// Rows are z and columns x.
    Canvas front;
    /// Rows are y and columns z.
    Canvas side;
  };
  [[nodiscard]] Views views() const;

 private:
  struct Brightest {
    float value = 0;
    float depth = 0;
  };
  struct Projection {
    Index height;
    Index width;
    std::vector<Brightest> pixels = std::vector<Brightest>(height * width);

    Brightest& at(Index row, Index column) { return pixels[row * width + column]; }
  };

  [[nodiscard]] float white_level() const;
  [[nodiscard]] Canvas coloured(const Projection& projection, float white) const;

  Shape volume_;
  Index depth_bin_;
  Index lateral_bin_;
  Projection top_;
  Projection front_;
  Projection side_;
};

struct PreviewDetails {
  std::string title;
  /// The depth spacing over the pixel size, or 0 if it is not known.
  double depth_aspect = 0;
  /// Plotted under the projections, unless it is empty.
  std::span<const double> divergence;
};

/// The top view, with the side view to its right, the front view below it and a key to the depths.
Canvas draw_preview(const Projections& projections, const PreviewDetails& details = {});

/// The I-divergence against the iteration, on a logarithmic scale.
Canvas plot_divergence(std::span<const double> divergence, Index width);

/// The pictures from left to right.
Canvas side_by_side(std::span<const Canvas> pictures);

}  // namespace rldecon::picture
