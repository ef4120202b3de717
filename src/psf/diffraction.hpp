#pragma once

#include <span>
#include <vector>

#include "rldecon/stack.hpp"

// The scalar model of Gibson and Lanni, for a lens that is used with the coverslip and the
// immersion that it was designed for. Lengths are in micrometres.
namespace rldecon::psf {

struct Objective {
  double na = 0;
  double index = 1;
  double sample_index = 1;
  /// Of the point, beyond the coverslip.
  double depth = 0;

  /// Steeper light cannot leave the sample.
  [[nodiscard]] double usable_na() const;
  /// From the focus to the first dark spot on the axis, without aberration.
  [[nodiscard]] double axial_scale(double wavelength) const;
  /// The focus setting at which the rays at this share of the aperture meet. A setting is how far
  /// the lens has moved since the coverslip was in focus.
  [[nodiscard]] double focus_of(double share) const;
  /// How far from the axis those rays are at another setting.
  [[nodiscard]] double miss(double share, double focus) const;
};

/// A function of the distance from the axis, in several planes.
struct RadialProfile {
  /// Reaches at least `radius`, and is all zero.
  RadialProfile(double its_step, double radius, Index its_planes);

  [[nodiscard]] Index radii() const { return std::ssize(values) / planes; }
  /// Every plane's value, `i` steps from the axis.
  [[nodiscard]] std::span<float> at(Index i) { return {&values[i * planes], size_t(planes)}; }

  /// Gathers a weighted sum of interpolated values, for all planes at once.
  class Sum {
   public:
    /// Radii will be from `least` to `most`.
    Sum(const RadialProfile& profile, double least, double most);
    void add(double radius, double weight);
    [[nodiscard]] std::vector<float> total() const;

   private:
    const RadialProfile& profile_;
    Index first_;
    std::vector<double> weights_;
  };

  double step;
  Index planes;
  std::vector<float> values;
};

/// The image of a point at each setting of `focus`, with a light of 1 in each plane. Throws
/// InputError if it would take minutes.
RadialProfile intensity(const Objective& lens, double wavelength, std::span<const double> focus,
                        double step, double radius, int threads);

/// The setting at which the product of the intensities on the axis is highest.
double best_focus(const Objective& lens, std::span<const double> wavelengths, int threads);

}  // namespace rldecon::psf
