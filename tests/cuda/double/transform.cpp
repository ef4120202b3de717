#include "tests/cuda/double/transform.hpp"

#include <fftw3.h>

#include <bit>
#include <cmath>
#include <complex>
#include <cstring>
#include <span>
#include <vector>

#include "tests/cuda/double/machine.hpp"

namespace cuda_double {
namespace {

using Bins = std::vector<std::complex<float>>;

/// Copies one member of a batch between its place on the GPU and a packed array.
template <class T>
void move_rows(const DataLayout& layout, long long batch, T* gpu, T* packed, bool to_gpu) {
  const long long width = layout.sides[2];
  const long long run = layout.stride == 1 ? width : 1;
  for (long long row = 0; row < layout.size() / width; ++row) {
    for (long long x = 0; x < width; x += run) {
      T* there = gpu + layout.row_start(batch, row) + x * layout.stride;
      T* here = packed + row * width + x;
      std::memcpy(to_gpu ? there : here, to_gpu ? here : there, run * sizeof(T));
    }
  }
}

// These two touch only the test double's own arrays, and are most of what a transform costs.
__attribute__((no_sanitize("address", "undefined"))) double energy(const float* values,
                                                                   std::size_t count) {
  double total = 0;
  for (std::size_t i = 0; i < count; ++i) total += double{values[i]} * values[i];
  return total;
}

/// The noise follows from the data and the size of the plan's batch, and not from the place in it.
__attribute__((no_sanitize("address", "undefined"))) void add_noise(float* values,
                                                                    std::size_t count,
                                                                    long long batches) {
  // Uniform noise on [-1, 1] has a root mean square of 1 / sqrt(3).
  const double size = machine().settings.transform_noise *
                      std::sqrt(3 * energy(values, count) / static_cast<double>(count));
  auto seed = std::bit_cast<std::uint64_t>(size) + batches;
  const double unit = size / static_cast<double>(INT64_MAX);
  for (std::size_t i = 0; i < count; ++i) {
    seed = seed * 6364136223846793005U + 1442695040888963407U;  // Knuth's MMIX generator
    values[i] += static_cast<float>(unit * static_cast<double>(static_cast<std::int64_t>(seed)));
  }
}

/// Whether the DC and Nyquist columns mirror themselves, as a real image's do.
bool hermitian(const Bins& bins, const std::array<long long, 3>& sides) {
  // Far above what rounding leaves, and far below what a misplaced bin does.
  constexpr double kTolerance = 1e-4;
  const auto [depth, height, width] = sides;
  const long long stored = width / 2 + 1;
  double asymmetry = 0;
  for (const long long x : {0LL, width % 2 == 0 ? width / 2 : 0}) {
    for (long long row = 0; row < depth * height; ++row) {
      const long long mirror =
          (depth - row / height) % depth * height + (height - row % height) % height;
      asymmetry += std::norm(
          std::complex<double>(bins[row * stored + x] - std::conj(bins[mirror * stored + x])));
    }
  }
  // NaN passes, and comes out as NaN.
  return !(asymmetry > kTolerance * kTolerance *
                           energy(reinterpret_cast<const float*>(bins.data()), 2 * bins.size()));
}

}  // namespace

void run_transform(const Transform& transform) {
  const DataLayout& real = transform.real;
  std::vector<float> reals(real.size());
  Bins bins(transform.complex.size());
  auto* gpu_bins = reinterpret_cast<std::complex<float>*>(transform.bins);
  auto* raw_bins = reinterpret_cast<fftwf_complex*>(bins.data());
  const int sides[] = {static_cast<int>(real.sides[0]), static_cast<int>(real.sides[1]),
                       static_cast<int>(real.sides[2])};
  constexpr unsigned kFlags = FFTW_ESTIMATE | FFTW_UNALIGNED;
  fftwf_plan plan = transform.forward
                        ? fftwf_plan_dft_r2c(3, sides, reals.data(), raw_bins, kFlags)
                        : fftwf_plan_dft_c2r(3, sides, raw_bins, reals.data(), kFlags);
  for (long long batch = 0; batch < transform.batches; ++batch) {
    if (transform.forward) {
      move_rows(real, batch, transform.reals, reals.data(), false);
      fftwf_execute(plan);
      add_noise(reinterpret_cast<float*>(bins.data()), 2 * bins.size(), transform.batches);
      move_rows(transform.complex, batch, gpu_bins, bins.data(), true);
    } else {
      move_rows(transform.complex, batch, gpu_bins, bins.data(), false);
      if (!hermitian(bins, real.sides)) fault(cudaErrorUnknown, "a C2R input is not Hermitian");
      fftwf_execute(plan);
      add_noise(reals.data(), reals.size(), transform.batches);
      // In place, the output then overwrites its own part of this.
      spoil(bins.data(), bins.size() * sizeof(bins[0]));
      move_rows(transform.complex, batch, gpu_bins, bins.data(), true);
      move_rows(real, batch, transform.reals, reals.data(), true);
    }
  }
  fftwf_destroy_plan(plan);
}

}  // namespace cuda_double
