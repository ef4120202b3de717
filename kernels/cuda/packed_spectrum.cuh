#pragma once

#include <cmath>
#include <cstdint>

#include "kernels/cuda/bin.cuh"
#include "kernels/cuda/strips.cuh"

// The fused engine reads the kernels' spectrum twice an iteration, so it keeps it in 24-bit fixed
// point with a unit for each column. A value is then off by at most 6e-8 of its column's largest,
// which is no more than the float32 transform that made it was off by.
namespace rldecon::kernels {

/// Two bins. Three of their four numbers are the words' upper 24 bits, and the fourth is in their
/// low bytes.
struct PackedBins {
  static constexpr int kWords = 3;
  /// 2^31, less the room to round in.
  static constexpr float kFullScale = 2147482000.0F;

  unsigned words[kWords];

  [[nodiscard]] RLDECON_DEVICE Bin unpack(int which, float unit) const {
    const auto value = [unit](unsigned word) {
      return unit * static_cast<float>(static_cast<int>(word));
    };
    if (which == 0) return {value(words[0]), value(words[1])};
    return {value(words[2]),
            value((words[0] & 255U) << 8 | (words[1] & 255U) << 16 | words[2] << 24)};
  }

  /// Times `to_units`, no number may be larger in size than kFullScale.
  static RLDECON_DEVICE PackedBins pack(Bin first, Bin second, float to_units) {
    // Rounding with the low byte already in place lets a reader use the word without masking it.
    const auto nearest_word = [to_units](float value, unsigned low_byte) {
      const auto exact = static_cast<unsigned>(__float2int_rn(value * to_units));
      return ((exact - low_byte + 128U) & ~255U) | low_byte;
    };
    const unsigned fourth = nearest_word(second.im, 0);
    return {{nearest_word(first.re, fourth >> 8 & 255U),
             nearest_word(first.im, fourth >> 16 & 255U), nearest_word(second.re, fourth >> 24)}};
  }
};

/// G = FFT(h[2p] - i h[2p + 1]) / pixels for each pair p of kernels, in the order in which a column
/// sweep's threads want it. All zeros is a valid state.
struct PackedSpectrum {
  /// [pair][strip][word of an inner task][inner task][column of the strip]
  unsigned* words;
  /// [pair][column]
  float* units;
  int height;
  int columns;
  int inner_tasks;
  /// As in Strips.
  int shift;

  /// An inner task's first word. Its next ones are word_step() apart.
  [[nodiscard]] RLDECON_DEVICE unsigned* first_word(int pair, int task, int x) const {
    const int column = x & ((1 << shift) - 1);
    const int column_words = height / 2 * PackedBins::kWords;
    return words + std::int64_t{pair} * (column_words * columns) +
           ((x - column) * column_words + (task << shift) + column);
  }
  [[nodiscard]] RLDECON_DEVICE int word_step() const { return inner_tasks << shift; }
  [[nodiscard]] RLDECON_DEVICE float* unit(int pair, int x) const {
    return units + std::int64_t{pair} * columns + x;
  }

  /// Bins 2 i and 2 i + 1 of the task whose first word is given.
  [[nodiscard]] RLDECON_DEVICE PackedBins read(const unsigned* first, int i) const {
    PackedBins bins;
    RLDECON_UNROLL
    for (int w = 0; w < PackedBins::kWords; ++w) {
      bins.words[w] = load(first + (i * PackedBins::kWords + w) * word_step());
    }
    return bins;
  }
};

/// G[pair] += factor * one kernel's spectrum, at set-up. Block s takes strip s.
struct AddToSpectrum {
  static constexpr int kThreads = 256;
  static constexpr int kResidentBlocks = 1;
  static constexpr int kSharedBytes = kThreads * sizeof(float);

  PackedSpectrum spectrum;
  int pair;
  Bin factor;
  /// The kernel's spectrum. With `is_rfft2`, its memory is laid out as NumPy's rfft2.
  Strips source;
  bool is_rfft2;

  RLDECON_DEVICE void operator()() const {
    const unsigned strip_width = 1U << spectrum.shift;
    const auto x = static_cast<int>(blockIdx.x * strip_width + threadIdx.x % strip_width);
    const float old_unit = load(spectrum.unit(pair, x));

    float largest = 0;
    for_each_sum(x, old_unit, [&](unsigned* /*words*/, Bin first, Bin second) {
      largest = fmaxf(largest, fmaxf(fmaxf(fabsf(first.re), fabsf(first.im)),
                                     fmaxf(fabsf(second.re), fabsf(second.im))));
    });
    // The barriers also keep the column's unit from being rewritten before everyone has read it.
    float* shared = shared_memory<float>();
    for (unsigned distance = strip_width; distance < kThreads; distance *= 2) {
      barrier();
      store_shared(shared + threadIdx.x, largest);
      barrier();
      largest = fmaxf(largest, load_shared(shared + (threadIdx.x ^ distance)));
    }

    constexpr float kNegligible = 1e-28F;  // below this, kFullScale / largest overflows
    const float to_units = largest > kNegligible ? PackedBins::kFullScale / largest : 0.0F;
    for_each_sum(x, old_unit, [&](unsigned* words, Bin first, Bin second) {
      const PackedBins packed = PackedBins::pack(first, second, to_units);
      RLDECON_UNROLL
      for (int w = 0; w < PackedBins::kWords; ++w) {
        store(words + w * spectrum.word_step(), packed.words[w]);
      }
    });
    if (threadIdx.x < strip_width) store(spectrum.unit(pair, x), largest / PackedBins::kFullScale);
  }

 private:
  /// Calls visit(where they are stored, first, second) for this thread's share of column x.
  template <class Visit>
  RLDECON_DEVICE void for_each_sum(int x, float unit, const Visit& visit) const {
    const int tasks = spectrum.inner_tasks;
    for (auto item = static_cast<int>(threadIdx.x >> spectrum.shift); item < spectrum.height / 2;
         item += kThreads >> spectrum.shift) {
      const int i = item / tasks;
      unsigned* words = spectrum.first_word(pair, item % tasks, x) +
                        i * PackedBins::kWords * spectrum.word_step();
      const PackedBins partner = spectrum.read(words, 0);
      const int y = item + i * tasks;
      visit(words, times(source_bin(y, x), factor) + partner.unpack(0, unit),
            times(source_bin(y + tasks, x), factor) + partner.unpack(1, unit));
    }
  }

  [[nodiscard]] RLDECON_DEVICE Bin source_bin(int y, int x) const {
    if (!is_rfft2) return to_bin(load(source.at(0, y, x)));
    const int stored = source.columns / 2 + 1;
    if (x < stored) return to_bin(load(source.bins + (y * stored + x)));
    const int mirrored_row = (source.rows - y) % source.rows;
    const Bin mirrored = to_bin(load(source.bins + (mirrored_row * stored + source.columns - x)));
    return {mirrored.re, -mirrored.im};
  }
};

}  // namespace rldecon::kernels
