#pragma once

#include <complex>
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

/// NumPy's functions of these names, for samples that cover `grid`.
Bins rfftn(std::span<const double> samples, Shape grid);
std::vector<double> irfftn(Bins bins, Shape grid);

}  // namespace rldecon::verify
