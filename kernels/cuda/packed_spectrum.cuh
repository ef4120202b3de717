#pragma once

#include <cmath>
#include <cstdint>

#include "kernels/cuda/line_fft.cuh"
#include "kernels/cuda/strips.cuh"

// The fused engine reads the kernels' spectrum twice an iteration, so it keeps it in 24-bit fixed
// point with a unit for each column. A value is then off by at most 6e-8 of its column's largest,
// which is no more than the float32 transform that made it was off by.
namespace rldecon::kernels {

/// One thread's 16 bins. Each three words hold four numbers: three in their upper 24 bits, and the
/// fourth in their low bytes.
struct PackedPart {
  static constexpr int kWords = kPointsPerThread / 2 * 3;
  static constexpr int kVectors = kWords / 4;

  unsigned words[kWords];
  float unit;

  [[nodiscard]] RLDECON_DEVICE Bin operator[](int j) const {
    const int w = j / 2 * 3;
    if (j % 2 == 0) return {value(words[w]), value(words[w + 1])};
    const unsigned fourth =
        (words[w] & 255U) << 8 | (words[w + 1] & 255U) << 16 | words[w + 2] << 24;
    return {value(words[w + 2]), value(fourth)};
  }

  /// No part of `v` may be larger in size than `largest`.
  static RLDECON_DEVICE PackedPart pack(const LinePart& v, float largest) {
    constexpr float kFullScale = 2147482000.0F;  // 2^31, less the room to round in
    constexpr float kNegligible = 1e-28F;        // below this, kFullScale / largest overflows
    const float to_units = largest > kNegligible ? kFullScale / largest : 0.0F;
    PackedPart part{{}, largest / kFullScale};
    RLDECON_UNROLL
    for (int j = 0; j < kPointsPerThread; j += 2) {
      const int w = j / 2 * 3;
      const unsigned fourth = nearest_word(v[j + 1].im * to_units, 0);
      part.words[w] = nearest_word(v[j].re * to_units, fourth >> 8 & 255U);
      part.words[w + 1] = nearest_word(v[j].im * to_units, fourth >> 16 & 255U);
      part.words[w + 2] = nearest_word(v[j + 1].re * to_units, fourth >> 24);
    }
    return part;
  }

 private:
  [[nodiscard]] RLDECON_DEVICE float value(unsigned word) const {
    return unit * static_cast<float>(static_cast<int>(word));
  }

  /// Rounding with the low byte already in place lets a reader use the word without masking it.
  static RLDECON_DEVICE unsigned nearest_word(float units, unsigned low_byte) {
    const auto exact = static_cast<unsigned>(__float2int_rn(units));
    return ((exact - low_byte + 128U) & ~255U) | low_byte;
  }
};

/// G = FFT(h[2p] - i h[2p + 1]) / pixels for each pair p of kernels, in the order in which a column
/// sweep's threads want it. All zeros is a valid state.
struct PackedSpectrum {
  /// [pair][strip][PackedPart::kVectors][thread of the block]
  uint4* vectors;
  /// [pair][column]
  float* units;
  int columns;

  template <int Threads>
  [[nodiscard]] RLDECON_DEVICE PackedPart read(int pair) const {
    PackedPart part;
    const uint4* source = own_vectors<Threads>(pair);
    RLDECON_UNROLL
    for (int i = 0; i < PackedPart::kVectors; ++i) {
      const uint4 vector = load(source + i * Threads);
      part.words[4 * i] = vector.x;
      part.words[4 * i + 1] = vector.y;
      part.words[4 * i + 2] = vector.z;
      part.words[4 * i + 3] = vector.w;
    }
    part.unit = load_table(own_unit(pair));
    return part;
  }

  template <int Threads>
  RLDECON_DEVICE void write(int pair, const PackedPart& part) const {
    uint4* target = own_vectors<Threads>(pair);
    RLDECON_UNROLL
    for (int i = 0; i < PackedPart::kVectors; ++i) {
      store(target + i * Threads, uint4{part.words[4 * i], part.words[4 * i + 1],
                                        part.words[4 * i + 2], part.words[4 * i + 3]});
    }
    if (threadIdx.x < kStripWidth) store(own_unit(pair), part.unit);
  }

 private:
  template <int Threads>
  [[nodiscard]] RLDECON_DEVICE uint4* own_vectors(int pair) const {
    const std::int64_t strip = std::int64_t{pair} * (columns / kStripWidth) + blockIdx.x;
    return vectors + (strip * PackedPart::kVectors * Threads + threadIdx.x);
  }

  [[nodiscard]] RLDECON_DEVICE float* own_unit(int pair) const {
    return units + std::int64_t{pair} * columns +
           (blockIdx.x * kStripWidth + threadIdx.x % kStripWidth);
  }
};

}  // namespace rldecon::kernels
