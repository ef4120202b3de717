#pragma once

#include <functional>
#include <span>
#include <vector>

#include "rldecon/stack.hpp"
#include "src/base/team.hpp"

// The scalar model of Gibson and Lanni, for a lens that is used with the coverslip and the
// immersion that it was designed for. Lengths are in micrometres.
namespace rldecon::psf {

/// A team whose loops can be cancelled, since a large PSF takes up to a minute.
struct PolledTeam {
  Team team{0};
  /// Called on the caller's thread between rounds of tasks. It throws to cancel.
  std::function<void()> poll = [] {};

  template <class Body>
  void for_each(Index tasks, const Body& body) const {
    const Index round = Index{8} * team.threads();
    for (Index first = 0; first < tasks; first += round) {
      poll();
      team.for_each(std::min(round, tasks - first),
                    [&](Index task, int /*thread*/) { body(first + task); });
    }
  }
};

struct Objective {
  double na = 0;
  double index = 1;
  double sample_index = 1;
  /// The depth of the point source beyond the coverslip.
  double depth = 0;

  /// The NA, capped at the sample's index, because steeper rays cannot leave the sample.
  [[nodiscard]] double usable_na() const;
  /// The distance from the focus to the first dark spot on the axis, without aberration.
  [[nodiscard]] double axial_scale(double wavelength) const;
  /// The focus setting that brings the rays at this fraction of the aperture to a focus. A focus
  /// setting is how far the lens has moved since the coverslip was in focus.
  [[nodiscard]] double focus_of(double share) const;
  /// How far from the axis those rays pass when the focus setting is `focus`.
  [[nodiscard]] double miss(double share, double focus) const;
};

/// A function of the distance from the axis, in several planes.
struct RadialProfile {
  /// Makes a profile of zeros that reaches at least as far as `radius`.
  RadialProfile(double its_step, double radius, Index its_planes);

  [[nodiscard]] Index radii() const { return std::ssize(values) / planes; }
  /// Every plane's value, `i` steps from the axis.
  [[nodiscard]] std::span<float> at(Index i) { return {&values[i * planes], size_t(planes)}; }

  /// Gathers a weighted sum of interpolated values, for all planes at once.
  class Sum {
   public:
    /// Every radius given to add() must be between `least` and `most`.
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

/// The image of a point at each setting of `focus`. Each plane's light integrates to 1. Throws
/// InputError if computing it would take minutes.
RadialProfile intensity(const Objective& lens, double wavelength, std::span<const double> focus,
                        double step, double radius, const PolledTeam& team);

/// The focus setting that maximises the product of the wavelengths' intensities on the axis.
double best_focus(const Objective& lens, std::span<const double> wavelengths,
                  const PolledTeam& team);

}  // namespace rldecon::psf
