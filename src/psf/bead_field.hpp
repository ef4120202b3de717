#pragma once

#include "src/psf/bead_background.hpp"
#include "src/psf/beads.hpp"

namespace rldecon::psf {

/// The reach of the window that is averaged, in a spot's widths. A widefield cone widens by about
/// three widths for each width of depth.
constexpr Lengths kWindow{4, 12, 12};

/// A bead that may be kept.
struct Candidate {
  Bead* bead = nullptr;
  Point peak;
  Background background;
  /// The bead's core, aligned to its centre and divided by `brightness`, so that it sums to 1.
  Stack core;
  double brightness = 0;
};

/// Cuts beads out of a field. Their windows are deskewed, so a bead that leans is upright in them.
class BeadField {
 public:
  explicit BeadField(StackView field) : field_(field), spots_(find_spots(field)) {}

  [[nodiscard]] const Spots& spots() const { return spots_; }
  [[nodiscard]] Shape shape_reaching(const Lengths& widths) const;
  [[nodiscard]] Bead::Status status_of(Point peak, std::optional<float> saturation) const;

  /// Measures the bead, for a window of `depth` planes, and moves its position from its brightest
  /// voxel to its centre.
  [[nodiscard]] Candidate measured(Bead& bead, Point peak, Index depth) const;

  /// Returns a window whose middle is at `centre`, without the background and hot pixels.
  [[nodiscard]] Stack aligned(const Candidate& candidate, const Lengths& centre, Shape shape) const;

  /// Adds such a window to `sum`, and the bead's brightness to `weight`. Only voxels whose light is
  /// this bead's count: those within the field that are clearly nearer to it than to any other.
  void add(const Candidate& candidate, const Lengths& centre, MutableStackView sum,
           MutableStackView weight) const;

 private:
  [[nodiscard]] Lengths in_voxels(Lengths widths) const;
  /// The reach of the box that holds a leaning bead out to so many widths.
  [[nodiscard]] Lengths with_lean(const Lengths& widths) const;
  [[nodiscard]] std::vector<Lengths> neighbours(Point peak, double within) const;
  [[nodiscard]] std::vector<Point> surroundings(Point peak) const;
  [[nodiscard]] float light_at(const Candidate& candidate, Point at) const;
  [[nodiscard]] Lengths centre_of(const Candidate& candidate) const;

  StackView field_;
  Spots spots_;
};

}  // namespace rldecon::psf
