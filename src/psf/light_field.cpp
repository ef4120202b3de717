// A point of the pupil is the ray's n sin(angle), a vector s. With k = 2 pi / wavelength, the field
// behind a lenslet, at x in the sample's scale from its axis, is the Fourier transform
//   U(x) = integral over the lenslet's part of the pupil of exp(i k (path(s) - s . x)) ds.
// It is summed on a small grid around each spot, as a product of matrices (Soummer et al. 2007).
#include "src/psf/light_field.hpp"

#include <numbers>

#include "src/base/stack_checks.hpp"
#include "src/measure/dark_level.hpp"
#include "src/psf/interpolation.hpp"
#include "src/psf/patches.hpp"

namespace rldecon::psf {
namespace {

using measure::Position;
using measure::real;
using std::numbers::pi;

/// An aperture's edge is then placed to within a thousandth of its width.
constexpr Index kLeastPupilSamples = 64;

/// The part of the pupil that one lenslet passes.
class SubAperture {
 public:
  SubAperture(const LightFieldMicroscope& microscope, Position place)
      : lens_(microscope.lens),
        centre_(place * (microscope.magnification / microscope.fourier_lens)),
        size_(microscope.array.size * microscope.magnification / microscope.fourier_lens) {
    const int pairs = std::array{0, 2, 3}[static_cast<int>(microscope.array.aperture)];
    for (int i = 0; i < pairs; ++i) {
      const double angle = microscope.array.angle + pi * i / pairs;
      normals_.push_back({std::sin(angle), std::cos(angle)});
    }
    // The circle through its corners, and room for the smoothing of its edge.
    extent_ = 1.04 * size_ / (pairs == 0 ? 1 : std::cos(pi / (2 * pairs)));
    for_each_point({{}, {1, kLeastPupilSamples, kLeastPupilSamples}}, [&](Point at) {
      const double step = extent_ / kLeastPupilSamples;
      const Position offset = offset_at(at, kLeastPupilSamples);
      area_ += coverage(offset, step) * step * step;
      if (coverage(offset, step) > 0.5) rays_.push_back(centre_ + offset);
    });
  }

  [[nodiscard]] double size() const { return size_; }
  /// The side of the square that is sampled.
  [[nodiscard]] double extent() const { return extent_; }
  [[nodiscard]] double area() const { return rays_.empty() ? 0 : area_; }

  /// From its centre, for a grid of `side` samples a side.
  [[nodiscard]] Position offset_at(Point at, Index side) const {
    return Position{real(2 * at.y + 1 - side), real(2 * at.x + 1 - side)} *
           (extent_ / real(2 * side));
  }

  /// The share of a sample of side `step` that lies within both the lenslet and the pupil's rim.
  [[nodiscard]] double coverage(Position offset, double step) const {
    double out = normals_.empty() ? offset.length() : 0;
    for (const Position& normal : normals_)
      out = std::max(out, std::abs(offset.y * normal.y + offset.x * normal.x));
    const double inside =
        std::min(size_ / 2 - out, lens_.usable_na() - (centre_ + offset).length());
    return std::clamp(0.5 + inside / step, 0.0, 1.0);
  }

  /// Gibson and Lanni's optical path, from a point `z` beyond the paraxial focus.
  [[nodiscard]] double path(Position offset, double z) const {
    const Position ray = centre_ + offset;
    return (lens_.depth + z) * axial(lens_.sample_index, ray) - focus() * axial(lens_.index, ray);
  }

  /// Where the rays from such a point land: their median, and how far nearly all are from it.
  [[nodiscard]] std::pair<Position, double> landing(double z) const {
    std::vector<float> y;
    std::vector<float> x;
    std::vector<Position> places;
    for (const Position& ray : rays_) {
      places.push_back(ray * (focus() / axial(lens_.index, ray) -
                              (lens_.depth + z) / axial(lens_.sample_index, ray)));
      y.push_back(static_cast<float>(places.back().y));
      x.push_back(static_cast<float>(places.back().x));
    }
    const Position middle{measure::quantile(y, 0.5), measure::quantile(x, 0.5)};
    std::ranges::transform(places, x.begin(), [&](Position at) { return (at - middle).length(); });
    return {middle, measure::quantile(x, 0.98)};
  }

 private:
  [[nodiscard]] double focus() const { return lens_.depth * lens_.index / lens_.sample_index; }
  /// n cos(angle).
  static double axial(double index, Position ray) {
    return std::sqrt(std::max(index * index - ray.y * ray.y - ray.x * ray.x, 1e-9));
  }

  Objective lens_;
  Position centre_;
  double size_;
  /// Of each pair of opposite sides. A circle has none.
  std::vector<Position> normals_;
  double extent_ = 0;
  double area_ = 0;
  std::vector<Position> rays_;
};

/// Adds `sign` times the matrix product of `left` and `right` to `sum`.
void add_product(StackView left, StackView right, float sign, MutableStackView sum) {
  for_each_point({{}, left.shape}, [&](Point at) {
    const float factor = sign * left(0, at.y, at.x);
    const float* from = &right(0, at.x, 0);
    float* to = &sum(0, at.y, 0);
#pragma omp simd
    for (Index x = 0; x < sum.shape.width; ++x) to[x] += factor * from[x];
  });
}

Stack product(StackView left, StackView right) {
  Stack sum({1, left.shape.height, right.shape.width});
  add_product(left, right, 1, sum.mutable_view());
  return sum;
}

Stack transposed(StackView matrix) {
  return stack_of({{}, {1, matrix.shape.width, matrix.shape.height}},
                  [&](Point at) { return matrix(0, at.x, at.y); });
}

struct ComplexMatrix {
  Stack re;
  Stack im;

  /// polar(point) gives an element's magnitude and phase.
  template <class Polar>
  static ComplexMatrix from(Shape shape, const Polar& polar) {
    ComplexMatrix matrix{Stack(shape), Stack(shape)};
    for_each_point({{}, shape}, [&](Point at) {
      const auto [magnitude, phase] = polar(at);
      matrix.re.mutable_view()(0, at.y, at.x) = static_cast<float>(magnitude * std::cos(phase));
      matrix.im.mutable_view()(0, at.y, at.x) = static_cast<float>(magnitude * std::sin(phase));
    });
    return matrix;
  }

  ComplexMatrix operator*(const ComplexMatrix& right) const {
    ComplexMatrix sum{product(re, right.re), product(re, right.im)};
    add_product(im, right.im, -1, sum.re.mutable_view());
    add_product(im, right.re, 1, sum.im.mutable_view());
    return sum;
  }
};

/// One spot, and the grid on which it is computed. Lengths are in the sample's scale.
struct SpotGrid {
  const SubAperture* aperture = nullptr;
  double depth = 0;
  /// The spot's centre: from its lenslet's axis, and from the camera's first pixel.
  Position shift;
  Position centre;
  double radius = 0;
  /// The intensity is sampled at its Nyquist step, `reach` times on either side of the centre.
  double step = 0;
  Index reach = 0;
  Box pixels;

  [[nodiscard]] Index side() const { return 2 * reach + 1; }
  /// The sampled pupil repeats the spot, and this puts the copies three radii apart.
  [[nodiscard]] Index pupil_side() const { return std::max(kLeastPupilSamples, 3 * side() / 4); }
};

/// Integrates the sinc interpolant of the grid's samples over each of `count` pixels along an axis.
/// `first` is the first pixel's centre, from the grid's.
Stack pixel_weights(const SpotGrid& grid, double first, Index count, double pixel) {
  Stack weights({1, count, grid.side()});
  const std::vector<Node> nodes = quadrature(-pixel / 2, pixel / 2, pi * pixel / grid.step);
  for (Index i = 0; i < count; ++i) {
    for (const auto [offset, weight] : nodes) {
      const double place = (first + real(i) * pixel + offset) / grid.step + real(grid.reach);
      double sine = std::sin(pi * place);
      for (Index j = 0; j < grid.side(); ++j) {
        const double apart = pi * (place - real(j));
        weights.mutable_view()(0, i, j) +=
            static_cast<float>(weight * (std::abs(apart) < 1e-6 ? 1 : sine / apart));
        sine = -sine;
      }
    }
  }
  return weights;
}

/// Over an endless plane, its light would add up to the aperture's area.
Patch diffracted(const SpotGrid& grid, double wavelength, double pixel) {
  const SubAperture& aperture = *grid.aperture;
  const Index side = grid.pupil_side();
  const double k = 2 * pi / wavelength;
  const double step = aperture.extent() / real(side);
  const auto pupil = ComplexMatrix::from({1, side, side}, [&](Point at) {
    const Position s = aperture.offset_at(at, side);
    return std::pair(aperture.coverage(s, step) * step * step / wavelength,
                     k * (aperture.path(s, grid.depth) - s.y * grid.shift.y - s.x * grid.shift.x));
  });
  const auto waves = ComplexMatrix::from({1, grid.side(), side}, [&](Point at) {
    return std::pair(1.0,
                     -k * aperture.offset_at(at, side).x * real(at.y - grid.reach) * grid.step);
  });
  const ComplexMatrix field =
      waves * pupil * ComplexMatrix{transposed(waves.re), transposed(waves.im)};
  const Stack intensity = stack_of({{}, field.re.shape()}, [&](Point at) {
    return std::pow(field.re.view()(0, at.y, at.x), 2) +
           std::pow(field.im.view()(0, at.y, at.x), 2);
  });

  const auto& [corner, shape] = grid.pixels;
  const Position first = Position{real(corner.y), real(corner.x)} * pixel - grid.centre;
  Stack samples = product(product(pixel_weights(grid, first.y, shape.height, pixel), intensity),
                          transposed(pixel_weights(grid, first.x, shape.width, pixel)));
  for_each_point({{}, shape}, [&](Point at) {
    const Position place = first + Position{real(at.y), real(at.x)} * pixel;
    float& value = samples.mutable_view()(0, at.y, at.x);
    if (value < 0 || place.y * place.y + place.x * place.x > grid.radius * grid.radius) value = 0;
  });
  return {corner, std::move(samples)};
}

/// Nothing if the spot misses the camera. `axis` is the lenslet's, in pixels.
std::optional<SpotGrid> grid_for(const LightFieldMicroscope& microscope,
                                 const SubAperture& aperture, Position axis, double depth,
                                 Shape frame) {
  const double pixel = microscope.camera_pixel / microscope.total_magnification();
  const double pitch = microscope.array.pitch / microscope.total_magnification();
  const auto [shift, blur] = aperture.landing(depth);
  // An Airy pattern has 1% of its light beyond 20 widths, and 3% beyond 6. Between those, a spot
  // ends at a quarter of the pitch, which leaves the zeros that the solver's views need.
  const double width = microscope.emission / aperture.size();
  const double radius =
      std::min(blur + std::clamp(pitch / 4 - blur, 6 * width, 20 * width), pitch) + pixel;
  SpotGrid grid{&aperture, depth,
                shift,     axis * pixel + shift,
                radius,    microscope.emission / (2 * aperture.extent())};
  grid.reach = std::llround((radius + pixel) / grid.step) + 4;
  const Position centre = grid.centre * (1 / pixel);
  const std::optional<Box> pixels = part_within({0, std::llround(centre.y), std::llround(centre.x)},
                                                {0, radius / pixel, radius / pixel}, frame);
  if (!pixels) return std::nullopt;
  grid.pixels = *pixels;
  return grid;
}

}  // namespace

LightFieldPsf light_field_psf(const LightFieldMicroscope& microscope, Shape frame,
                              std::span<const double> depths, const PolledTeam& team) {
  std::vector<SubAperture> apertures;
  double largest = 0;
  for (const Position& place : microscope.array.places)
    largest = std::max(largest, apertures.emplace_back(microscope, place).area());

  LightFieldPsf psf;
  std::vector<SpotGrid> grids;
  double light = 0;
  double products = 0;
  for (std::size_t i = 0; i < apertures.size(); ++i) {
    // A sliver's spot is too faint and too wide to see.
    if (apertures[i].area() <= largest / 100) continue;
    team.poll();
    const Position axis = microscope.array.places[i] * (1 / microscope.camera_pixel) +
                          Position{real(frame.height / 2), real(frame.width / 2)};
    ++psf.lenslets;
    psf.off_camera += lies_in(frame, {0, std::llround(axis.y), std::llround(axis.x)}) ? 0 : 1;
    light += apertures[i].area() * real(std::ssize(depths));
    for (Index z = 0; z < std::ssize(depths); ++z) {
      std::optional<SpotGrid> grid = grid_for(microscope, apertures[i], axis, depths[z], frame);
      if (!grid) continue;
      grid->pixels.corner.z = z;
      const auto side = real(grid->side());
      products += 6 * std::pow(side, 3) + side * real(grid->pixels.shape.size());
      grids.push_back(*grid);
    }
  }
  constexpr double kMostProducts = 2e12;
  require(products < kMostProducts,
          "these spots are too far out of focus to compute. Are the depths in micrometres?");

  std::vector<Patch> patches(grids.size());
  const double pixel = microscope.camera_pixel / microscope.total_magnification();
  team.for_each(std::ssize(grids),
                [&](Index i) { patches[i] = diffracted(grids[i], microscope.emission, pixel); });
  for (const Patch& patch : patches) psf.light_held += total_light(patch.samples) / light;
  psf.planes =
      planes_of_patches({std::ssize(depths), frame.height, frame.width}, std::move(patches));
  return psf;
}

}  // namespace rldecon::psf
