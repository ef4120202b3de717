#pragma once

#include <complex>
#include <memory>
#include <span>
#include <vector>

#include "rldecon/stack.hpp"

// The FFTs of the reference. They work in float64 at any size, and share no code with the engines.
namespace rldecon::verify {

using Bins = std::vector<std::complex<double>>;

/// Returns a * b, without the slow checks for infinities that std::complex's operator makes.
inline std::complex<double> times(std::complex<double> a, std::complex<double> b) {
  return {a.real() * b.real() - a.imag() * b.imag(), a.real() * b.imag() + a.imag() * b.real()};
}

/// The forward transform of several lines at once. Sample i of line l is at [i * lines + l].
class LineTransform {
 public:
  explicit LineTransform(Index length);
  void apply(Bins& samples, Bins& scratch) const;

 private:
  void by_factors(Bins& samples, Bins& scratch) const;
  void by_chirp(Bins& samples, Bins& scratch) const;

  Index length_;
  std::vector<Index> factors_;
  Bins roots_;
  // These members serve Bluestein's algorithm, which is used for lengths with a large prime factor.
  std::unique_ptr<LineTransform> padded_;
  Bins chirp_;
  Bins chirp_spectrum_;
};

/// NumPy's rfftn and irfftn on one grid.
class PlainFft {
 public:
  explicit PlainFft(Shape grid);
  [[nodiscard]] Bins forward(std::span<const double> samples) const;
  [[nodiscard]] std::vector<double> inverse(Bins bins) const;

 private:
  void transform_columns_and_depth(Bins& bins) const;

  Shape grid_;
  Index half_width_;
  LineTransform along_z_;
  LineTransform along_y_;
  LineTransform along_x_;
};

}  // namespace rldecon::verify
