#pragma once

#include <cstdint>

#include "kernels/cuda/line_fft.cuh"
#include "kernels/cuda/strips.cuh"
#include "kernels/cuda/voxel.cuh"
#include "kernels/volume_layout.hpp"

// The fused engine's second sweep, along rows of N points, and its two halves on their own. Slices
// 2p and 2p + 1 of a volume are the real and imaginary parts of plane p. A block takes one band of
// rows of one plane. Bytes moved are in volumes.
namespace rldecon::kernels {

/// A block takes 4 rows, or 2 where 4 would need more than 64 KB of shared memory.
constexpr int band_shift_for(int width) { return width < kLongestLine ? 2 : 1; }

/// A volume, or with one slice an image. It is zero beyond its height and width.
struct RowSource {
  VolumeLayout layout;
  int height;
  int width;
};

struct RowArguments {
  const float2* twiddles;
  RowSource real;
  Strips planes;
};

template <int N>
struct RowSweep {
  static constexpr int kBandRows = 1 << band_shift_for(N);
  using Fft = LineFft<N, kBandRows>;
  static constexpr int kThreads = Fft::kThreads;
  static constexpr int kSharedBytes = Fft::kSharedBytes;
  /// 64 registers a thread, so that one block can load while another computes even at 2048.
  static constexpr int kResidentBlocks = 1024 / kThreads;

  /// One thread's part in the sweep.
  struct Place {
    Fft fft;
    int plane;
    int y;

    /// Threads follow the order of the strips: two columns, then the band's rows.
    RLDECON_DEVICE explicit Place(const RowArguments& a, unsigned index = threadIdx.x) {
      constexpr unsigned kPiece = kStripWidth * kBandRows;
      const unsigned bands = static_cast<unsigned>(a.planes.rows) / kBandRows;
      fft = {static_cast<int>(index / kStripWidth % kBandRows),
             static_cast<int>(index / kPiece * kStripWidth + index % kStripWidth), a.twiddles};
      plane = static_cast<int>(blockIdx.x / bands);
      y = static_cast<int>(blockIdx.x % bands) * kBandRows + fft.line;
    }

    /// How many of this thread's points lie inside the plane's real (0) or imaginary (1) slice.
    [[nodiscard]] RLDECON_DEVICE int points_inside(const RowSource& real, int part) const {
      if (y >= real.height || 2 * plane + part >= real.layout.slices) return 0;
      return (real.width - fft.thread + Fft::kLineThreads - 1) / Fft::kLineThreads;
    }

    [[nodiscard]] RLDECON_DEVICE std::int64_t first_voxel(const RowSource& real, int part) const {
      return real.layout.offset(2 * plane + part, y, fft.thread);
    }

    RLDECON_DEVICE void add(const Strips& strips, int from_plane, LinePart& v) const {
      const float2* source = strips.at(from_plane, y, fft.thread);
      RLDECON_UNROLL
      for (int j = 0; j < kPointsPerThread; ++j) {
        v[j] = v[j] + to_bin(load(source + j * Fft::kLineThreads * strips.rows));
      }
    }

    RLDECON_DEVICE void write(const LinePart& v, const Strips& strips) const {
      float2* target = strips.at(plane, y, fft.thread);
      RLDECON_UNROLL
      for (int j = 0; j < kPointsPerThread; ++j) {
        store(target + j * Fft::kLineThreads * strips.rows, to_float2(v[j]));
      }
    }
  };

  static RLDECON_DEVICE float& part_of(Bin& bin, int part) { return part == 0 ? bin.re : bin.im; }
};

/// planes = FFT(source). Moves 2.
template <int N>
struct ForwardRows : RowSweep<N> {
  using Sweep = RowSweep<N>;
  RowArguments a;
  const float* source;

  RLDECON_DEVICE void operator()() const {
    const typename Sweep::Place place(a);
    const int step = Sweep::Fft::kLineThreads << a.real.layout.band_shift;
    LinePart v;
    RLDECON_UNROLL
    for (int part = 0; part < 2; ++part) {
      const int inside = place.points_inside(a.real, part);
      const std::int64_t first = place.first_voxel(a.real, part);
      RLDECON_UNROLL
      for (int j = 0; j < kPointsPerThread; ++j) {
        Sweep::part_of(v[j], part) = j < inside ? load(source + first + j * step) : 0.0F;
      }
    }
    place.fft.template transform<Direction::forward>(v);
    place.write(v, a.planes);
  }
};

/// target = IFFT(planes), where each plane is first added to the `terms` - 1 after it. Moves 2.
template <int N>
struct InverseRows : RowSweep<N> {
  using Sweep = RowSweep<N>;
  RowArguments a;
  int terms;
  float* target;

  RLDECON_DEVICE void operator()() const {
    const typename Sweep::Place place(a);
    LinePart v{};
    for (int term = 0; term < terms; ++term) place.add(a.planes, place.plane + term, v);
    place.fft.template transform<Direction::inverse>(v);
    const int step = Sweep::Fft::kLineThreads << a.real.layout.band_shift;
    RLDECON_UNROLL
    for (int part = 0; part < 2; ++part) {
      const int inside = place.points_inside(a.real, part);
      const std::int64_t first = place.first_voxel(a.real, part);
      RLDECON_UNROLL
      for (int j = 0; j < kPointsPerThread; ++j) {
        if (j < inside) store(target + first + j * step, Sweep::part_of(v[j], part));
      }
    }
  }
};

/// Applies `rule` to IFFT(planes), and then, if `reproject`, planes = FFT(the new estimate).
/// Moves 4, and 1 more with a weight and 2 with momentum.
template <int N>
struct UpdateRows : RowSweep<N> {
  using Sweep = RowSweep<N>;
  using Place = typename Sweep::Place;
  RowArguments a;
  UpdateRule rule;
  bool reproject;
  /// 0, which the compiler cannot know. Adding it to the thread's index makes a later stage work
  /// out its addresses again. Keeping the first stage's in registers would spill.
  unsigned zero = 0;

  RLDECON_DEVICE void operator()() const {
    const Place before(a);
    LinePart v{};
    before.add(a.planes, before.plane, v);
    before.fft.template transform<Direction::inverse>(v);
    // In each branch the compiler knows which parts of the rule are there, and drops their tests.
    const Place place(a, threadIdx.x + zero);
    if (rule.previous != nullptr) {
      update<2>(place, v);
    } else if (rule.weight != nullptr) {
      update<4>(place, v);
    } else {
      update<8>(place, v);
    }
    if (!reproject) return;
    place.fft.template transform<Direction::forward>(v);
    place.write(v, a.planes);
  }

 private:
  /// Fetches as many voxels at a time as there are registers to spare.
  template <int InFlight>
  RLDECON_DEVICE void update(const Place& place, LinePart& v) const {
    constexpr int kStep = Sweep::kThreads;
    const float momentum = fetch_momentum(rule);
    RLDECON_UNROLL
    for (int part = 0; part < 2; ++part) {
      const int inside = place.points_inside(a.real, part);
      const std::int64_t first = place.first_voxel(a.real, part);
      RLDECON_UNROLL
      for (int start = 0; start < kPointsPerThread; start += InFlight) {
        Voxel voxels[InFlight];
        RLDECON_UNROLL
        for (int j = start; j < start + InFlight; ++j) {
          if (j < inside) voxels[j - start] = fetch_voxel(rule, first + j * kStep);
        }
        RLDECON_UNROLL
        for (int j = start; j < start + InFlight; ++j) {
          float& value = Sweep::part_of(v[j], part);
          value = j < inside
                      ? update_fetched(rule, first + j * kStep, voxels[j - start], momentum, value)
                      : 0.0F;
        }
      }
    }
  }
};

}  // namespace rldecon::kernels
