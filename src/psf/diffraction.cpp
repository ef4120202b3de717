#include "src/psf/diffraction.hpp"

#include <algorithm>
#include <cmath>
#include <complex>
#include <numbers>

#include "rldecon/error.hpp"
#include "src/psf/interpolation.hpp"

namespace rldecon::psf {
namespace {

constexpr int kCubic = 4;

/// Returns n cos(angle) for a ray whose n sin(angle) is `u`.
double axial_part(double index, double u) {
  return std::sqrt(std::max(index * index - u * u, 0.0));
}

/// Throws InputError if this many multiplications would take about a minute or more.
void limit_work(double multiplications) {
  if (multiplications < 1e11) return;
  throw InputError(
      "this PSF spans too many wavelengths to compute. Check that --pixel-size, --z-step and "
      "--depth are micrometres in the sample, or give a smaller --shape.");
}

/// Returns quadrature nodes over the pupil's radius. Each has the position u = n sin(angle) and the
/// weight u du. They are spaced by the angle in the medium of lower index, because the phase is a
/// smooth function of that angle even for grazing rays.
std::vector<Node> pupil_rings(const Objective& lens, double wavenumber,
                              std::span<const double> focus, double radius, double work_a_ring) {
  const double index = std::min(lens.index, lens.sample_index);
  const double widest = std::asin(lens.usable_na() / index);
  constexpr int kProbes = 32;
  double fastest = 0;
  for (int probe = 0; probe < kProbes; ++probe) {
    const double angle = widest * (probe + 0.5) / kProbes;
    const double share = index * std::sin(angle) / lens.usable_na();
    const double miss = std::max(lens.miss(share, focus.front()), lens.miss(share, focus.back()));
    fastest = std::max(fastest, wavenumber * (radius + miss) * index * std::cos(angle));
  }
  // The weights vary with the angle too, which counts as up to pi more radians of phase.
  const double radians = fastest * widest + std::numbers::pi;
  limit_work(radians * work_a_ring);
  std::vector<Node> rings = quadrature(0, widest, radians);
  for (Node& ring : rings) {
    const double u = index * std::sin(ring.position);
    ring = {u, ring.weight * u * axial_part(index, u)};
  }
  return rings;
}

/// A table of J0 from 0 to `most`. Its points are close enough that linear interpolation has an
/// error under 1e-5.
class BesselTable {
 public:
  explicit BesselTable(double most) : values_(static_cast<Index>(most * kPointsARadian) + 2) {
    for (Index i = 0; i < std::ssize(values_); ++i)
      values_[i] = static_cast<float>(::j0(static_cast<double>(i) / kPointsARadian));
  }

  float operator()(double x) const {
    const auto i = static_cast<Index>(x * kPointsARadian);
    const auto rest = static_cast<float>(x * kPointsARadian - static_cast<double>(i));
    return values_[i] + rest * (values_[i + 1] - values_[i]);
  }

 private:
  static constexpr double kPointsARadian = 128;
  std::vector<float> values_;
};

}  // namespace

double Objective::usable_na() const { return std::min(na, sample_index); }

double Objective::axial_scale(double wavelength) const {
  return wavelength / (index - axial_part(index, usable_na()));
}

double Objective::focus_of(double share) const {
  const double u = share * usable_na();
  return depth * axial_part(index, u) / axial_part(sample_index, u);
}

double Objective::miss(double share, double focus) const {
  const double u = share * usable_na();
  return std::abs(focus - focus_of(share)) * u / axial_part(index, u);
}

RadialProfile::RadialProfile(double its_step, double radius, Index its_planes)
    : step(its_step),
      planes(its_planes),
      values((static_cast<Index>(radius / step) + kCubic) * planes) {}

RadialProfile::Sum::Sum(const RadialProfile& profile, double least, double most)
    : profile_(profile),
      first_(Stencil<kCubic>(least / profile.step).first - 1),
      weights_(static_cast<Index>(most / profile.step) + kCubic - first_) {}

void RadialProfile::Sum::add(double radius, double weight) {
  const Stencil<kCubic> stencil(radius / profile_.step);
  for (int i = 0; i < kCubic; ++i)
    weights_[stencil.first + i - first_] += weight * stencil.weights[i];
}

std::vector<float> RadialProfile::Sum::total() const {
  std::vector<float> sums(profile_.planes);
  for (Index i = 0; i < std::ssize(weights_); ++i) {
    if (weights_[i] == 0) continue;
    // The profile is symmetric about the axis, so a negative radius reads the positive one.
    const Index radius = std::min(std::abs(first_ + i), profile_.radii() - 1);
    const float* values = &profile_.values[radius * profile_.planes];
    const auto weight = static_cast<float>(weights_[i]);
    for (Index z = 0; z < profile_.planes; ++z) sums[z] += weight * values[z];
  }
  return sums;
}

/// Computes |integral of J0(k r u) exp(i k (depth sample(u) - focus immersion(u))) u du|^2, where
/// sample(u) and immersion(u) are n cos(angle) in each medium.
RadialProfile intensity(const Objective& lens, double wavelength, std::span<const double> focus,
                        double step, double radius, const PolledTeam& team) {
  // The costs of one Bessel function and of one stored phase, in multiplications.
  constexpr double kBesselWork = 100;
  constexpr double kPhaseWork = 2000;
  const double k = 2 * std::numbers::pi / wavelength;
  const Index planes = std::ssize(focus);
  const auto count = static_cast<double>(planes);
  const std::vector<Node> rings = pupil_rings(
      lens, k, focus, radius, radius / step * (count + kBesselWork) + count * kPhaseWork);
  // By Parseval's theorem, this scale makes each plane's light integrate to 1.
  const double scale = k / (lens.usable_na() * std::sqrt(std::numbers::pi));
  std::vector<std::complex<float>> waves;
  waves.reserve(rings.size() * planes);
  for (const auto [u, area] : rings) {
    const double in_sample = lens.depth * axial_part(lens.sample_index, u);
    for (const double setting : focus) {
      waves.emplace_back(
          std::polar(scale * area, k * (in_sample - setting * axial_part(lens.index, u))));
    }
  }
  RadialProfile profile(step, radius, planes);
  const BesselTable j0(k * lens.usable_na() * step * static_cast<double>(profile.radii()));
  team.for_each(profile.radii(), [&](Index i) {
    std::vector<std::complex<float>> field(planes);
    const double radians = k * step * static_cast<double>(i);
    // The number of rings is a multiple of four, and adding four at a time saves most stores.
    for (Index ring = 0; ring < std::ssize(rings); ring += 4) {
      std::array<float, 4> bessel{};
      for (int j = 0; j < 4; ++j) bessel[j] = j0(radians * rings[ring + j].position);
      const std::complex<float>* wave = &waves[ring * planes];
      for (Index z = 0; z < planes; ++z) {
        field[z] += bessel[0] * wave[z] + bessel[1] * wave[planes + z] +
                    bessel[2] * wave[2 * planes + z] + bessel[3] * wave[3 * planes + z];
      }
    }
    std::ranges::transform(field, profile.at(i).begin(), [](auto sum) { return std::norm(sum); });
  });
  return profile;
}

double best_focus(const Objective& lens, std::span<const double> wavelengths,
                  const PolledTeam& team) {
  if (lens.depth == 0 || lens.index == lens.sample_index) return lens.depth;
  // The brightest point lies between the foci of the central rays and of nearly the outermost.
  const double scale = lens.axial_scale(wavelengths.front());
  const double low = std::min(lens.focus_of(0), lens.focus_of(0.9)) - scale;
  const double span = std::abs(lens.focus_of(0) - lens.focus_of(0.9)) + 2 * scale;
  const auto brightest = [&](double first, double length, double spacing) {
    limit_work(1e3 * (length / spacing) * (length / spacing));
    std::vector<double> focus(static_cast<Index>(length / spacing) + 1);
    for (Index i = 0; i < std::ssize(focus); ++i)
      focus[i] = first + spacing * static_cast<double>(i);
    std::vector<double> product(focus.size(), 1);
    for (const double wavelength : wavelengths) {
      RadialProfile profile = intensity(lens, wavelength, focus, 1, 0, team);
      std::ranges::transform(product, profile.at(0), product.begin(), std::multiplies());
    }
    return focus[std::ranges::max_element(product) - product.begin()];
  };
  const double coarse = scale / 8;
  return brightest(brightest(low, span, coarse) - coarse, 2 * coarse, coarse / 256);
}

}  // namespace rldecon::psf
