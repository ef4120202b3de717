#include "src/verify/plain_fft.hpp"

#include <algorithm>
#include <bit>
#include <memory>
#include <numbers>

#include "src/base/team.hpp"

namespace rldecon::verify {
namespace {

/// A prime factor p costs p multiplications a sample. For a larger one, Bluestein's two padded
/// transforms cost less.
constexpr Index kLargestDirectFactor = 61;
/// This many lines are transformed together: enough to fill cache lines, and few enough to stay in
/// cache.
constexpr Index kLinesAtOnce = 8;
/// Below this many samples, waking threads costs more than it saves.
constexpr Index kSamplesWorthThreads = Index{1} << 16;

std::vector<Index> prime_factors(Index number) {
  std::vector<Index> factors;
  for (Index factor = 2; number > 1; ++factor) {
    for (; number % factor == 0; number /= factor) factors.push_back(factor);
  }
  return factors;
}

std::complex<double> root_of_unity(Index power, Index order) {
  const double turns = static_cast<double>(power % order) / static_cast<double>(order);
  return std::polar(1.0, -2 * std::numbers::pi * turns);
}

/// The forward transform of several lines at once. Sample i of line l is at [i * lines + l].
class LineTransform {
 public:
  explicit LineTransform(Index length) : length_(length), factors_(prime_factors(length)) {
    if (factors_.empty() || factors_.back() <= kLargestDirectFactor) {
      for (Index i = 0; i < length; ++i) roots_.push_back(root_of_unity(i, length));
      return;
    }
    const auto padded = static_cast<Index>(std::bit_ceil(static_cast<std::size_t>(2 * length - 1)));
    padded_ = std::make_unique<LineTransform>(padded);
    chirp_spectrum_.resize(padded);
    for (Index i = 0; i < length; ++i) {
      chirp_.push_back(root_of_unity(i * i, 2 * length));
      chirp_spectrum_[i] = std::conj(chirp_[i]) / static_cast<double>(padded);
      chirp_spectrum_[(padded - i) % padded] = chirp_spectrum_[i];
    }
    Bins scratch;
    padded_->by_factors(chirp_spectrum_, scratch);
  }

  void apply(Bins& samples, Bins& scratch) const {
    if (padded_) return by_chirp(samples, scratch);
    by_factors(samples, scratch);
  }

 private:
  // Stockham's algorithm: each pass splits every one of `done` transforms into `radix` shorter
  // ones.
  void by_factors(Bins& samples, Bins& scratch) const {
    const Index lines = std::ssize(samples) / length_;
    scratch.resize(samples.size());
    Index done = 1;
    for (const Index radix : factors_) {
      const Index shorter = length_ / done / radix;
      const Index run = done * lines;
      std::ranges::fill(scratch, std::complex<double>{});
      for (Index j = 0; j < shorter; ++j) {
        for (Index k = 0; k < radix; ++k) {
          std::complex<double>* target = &scratch[(j * radix + k) * run];
          for (Index i = j; i < shorter * radix; i += shorter) {
            const std::complex<double> root = roots_[done * i * k % length_];
            const std::complex<double>* source = &samples[i * run];
            for (Index q = 0; q < run; ++q) target[q] += times(root, source[q]);
          }
        }
      }
      samples.swap(scratch);
      done *= radix;
    }
  }

  // Bluestein's algorithm writes the transform as a convolution with a chirp. The inverse transform
  // within that convolution is computed as conj(FFT(conj(x))).
  void by_chirp(Bins& samples, Bins& scratch) const {
    const std::size_t lines = samples.size() / chirp_.size();
    for (std::size_t i = 0; i < samples.size(); ++i) {
      samples[i] = times(samples[i], chirp_[i / lines]);
    }
    samples.resize(chirp_spectrum_.size() * lines);
    padded_->by_factors(samples, scratch);
    for (std::size_t i = 0; i < samples.size(); ++i) {
      samples[i] = std::conj(times(samples[i], chirp_spectrum_[i / lines]));
    }
    padded_->by_factors(samples, scratch);
    samples.resize(chirp_.size() * lines);
    for (std::size_t i = 0; i < samples.size(); ++i) {
      samples[i] = times(std::conj(samples[i]), chirp_[i / lines]);
    }
  }

  Index length_;
  std::vector<Index> factors_;
  Bins roots_;
  // These members serve Bluestein's algorithm, which is used for lengths with a large prime factor.
  std::unique_ptr<LineTransform> padded_;
  Bins chirp_;
  Bins chirp_spectrum_;
};

/// Transforms `count` lines, read by load(line, i), and gives the first `kept` results of each to
/// store(line, i, value).
template <class Load, class Store>
void transform_lines(const LineTransform& transform, Index length, Index kept, Index count,
                     Load load, Store store) {
#pragma omp parallel num_threads(default_thread_count()) if (count * length >= kSamplesWorthThreads)
  {
    Bins samples;
    Bins scratch;
#pragma omp for
    for (Index first = 0; first < count; first += kLinesAtOnce) {
      const Index lines = std::min(kLinesAtOnce, count - first);
      samples.resize(length * lines);
      for (Index i = 0; i < length; ++i) {
        for (Index l = 0; l < lines; ++l) samples[i * lines + l] = load(first + l, i);
      }
      transform.apply(samples, scratch);
      for (Index i = 0; i < kept; ++i) {
        for (Index l = 0; l < lines; ++l) store(first + l, i, samples[i * lines + l]);
      }
    }
  }
}

/// Transforms in place along the axis whose samples lie `stride` apart.
void transform_axis(Index length, Index stride, Bins& bins) {
  if (length == 1) return;
  const LineTransform transform(length);
  for (Index block = 0; block < std::ssize(bins); block += length * stride) {
    std::complex<double>* first = &bins[block];
    transform_lines(
        transform, length, length, stride,
        [=](Index line, Index i) { return first[i * stride + line]; },
        [=](Index line, Index i, std::complex<double> value) { first[i * stride + line] = value; });
  }
}

}  // namespace

Bins rfftn(std::span<const double> samples, Shape grid) {
  const Index half_width = grid.width / 2 + 1;
  const Index rows = grid.depth * grid.height;
  Bins bins(rows * half_width);
  transform_lines(
      LineTransform(grid.width), grid.width, half_width, rows,
      [&](Index row, Index x) { return samples[row * grid.width + x]; },
      [&](Index row, Index x, std::complex<double> value) { bins[row * half_width + x] = value; });
  transform_axis(grid.height, half_width, bins);
  transform_axis(grid.depth, grid.height * half_width, bins);
  return bins;
}

// The result is real, so it equals the forward transform of the conjugated bins, divided by the
// grid's size.
std::vector<double> irfftn(Bins bins, Shape grid) {
  const Index half_width = grid.width / 2 + 1;
  for (std::complex<double>& bin : bins) bin = std::conj(bin);
  transform_axis(grid.height, half_width, bins);
  transform_axis(grid.depth, grid.height * half_width, bins);
  std::vector<double> samples(grid.size());
  transform_lines(
      LineTransform(grid.width), grid.width, grid.width, grid.depth * grid.height,
      [&](Index row, Index x) {
        return x < half_width ? bins[row * half_width + x]
                              : std::conj(bins[row * half_width + grid.width - x]);
      },
      [&](Index row, Index x, std::complex<double> value) {
        samples[row * grid.width + x] = value.real() / static_cast<double>(grid.size());
      });
  return samples;
}

}  // namespace rldecon::verify
