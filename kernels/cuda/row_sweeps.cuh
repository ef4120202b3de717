#pragma once

#include <cstdint>

#include "kernels/cuda/line_fft.cuh"
#include "kernels/cuda/strips.cuh"
#include "kernels/cuda/voxel.cuh"
#include "kernels/volume_layout.hpp"

// The fused engine's second sweep, and its two halves on their own. Slices 2p and 2p + 1 of a
// volume are the real and imaginary parts of plane p. A block takes one band of rows of one plane.
// Its CPU twin is kernels/cpu/row_sweep.hpp. Bytes moved are in volumes.
namespace rldecon::kernels {

enum class RowWork {
  forward,             ///< planes = FFT(the estimate). Moves 2.
  inverse,             ///< the estimate = IFFT(planes). Moves 2.
  update,              ///< applies the rule to IFFT(planes). Moves 3.
  update_and_forward,  ///< Moves 4, and 1 more with a weight and 2 with either kind of momentum.
};

struct RowArguments {
  LineSetup lines;
  /// Of a volume, or with one slice of an image. It is zero beyond its height and width.
  VolumeLayout layout;
  int height;
  int width;
  Strips planes;
  RowWork work;
  /// The first two kinds of work use only `estimate`.
  UpdateRule rule;
  /// Each plane is first added to the terms - 1 after it.
  int terms = 1;
};

/// One kernel does every kind of work, since each kernel is built for every length and GPU.
template <int Entry>
struct SweepRows : Sweep<Entry, true> {
  using Fft = typename Sweep<Entry, true>::Fft;
  using Points = typename Fft::Points;
  RowArguments a;

  RLDECON_DEVICE void operator()() const {
    const bool inverse = a.work != RowWork::forward;
    const bool forward = a.work == RowWork::forward || a.work == RowWork::update_and_forward;
    const bool plain = a.work == RowWork::update_and_forward && a.rule.weight == nullptr &&
                       a.rule.previous == nullptr;
    if (inverse) begin_inverse(place(0));
    const Place own = place(1);
    own.fft.for_outer_tasks([&](int /*round*/, int j) {
      Points v = {};
      if (inverse) own.fft.take_points(j, v, a.width);
      const Voxels voxels = voxels_of(own, j);
      plain ? update_plainly(voxels, v) : work_in_shared_memory(own.fft, j, voxels, v);
      // The twiddles are loaded again, since keeping them would spill.
      if (forward) own.fft.put_points(j + a.lines.zero, v, a.width);
    });
    if (forward) finish_forward(place(2));
  }

 private:
  static constexpr int kRadix = Fft::kOuterRadix;

  struct Place {
    Fft fft;
    int plane;
    int y;
  };

  [[nodiscard]] RLDECON_DEVICE Place place(int stage) const {
    const Fft fft(a.lines, stage);
    const unsigned bands = static_cast<unsigned>(a.planes.rows) >> a.lines.line_shift;
    return {fft, static_cast<int>(blockIdx.x / bands),
            static_cast<int>(blockIdx.x % bands << a.lines.line_shift) + fft.line()};
  }

  /// From one of an inner task's frequencies to the next, in the strips.
  [[nodiscard]] RLDECON_DEVICE int frequency_step() const {
    return Fft::kInnerTasks * a.planes.rows;
  }

  RLDECON_DEVICE void begin_inverse(const Place& own) const {
    typename Fft::Frequencies v[Fft::kInnerRounds];
    const auto fetch = [&](int term, const auto& keep) {
      own.fft.for_inner_tasks([&](int round, int t) {
        const float2* source = a.planes.at(own.plane + term, own.y, t);
        RLDECON_UNROLL
        for (int c = 0; c < Fft::kInnerRadix; ++c) {
          keep(v[round][c], to_bin(load(source + c * frequency_step())));
        }
      });
    };
    fetch(0, [](Bin& bin, Bin value) { bin = value; });
    RLDECON_KEEP_LOOP
    for (int term = 1; term < a.terms; ++term)
      fetch(term, [](Bin& bin, Bin value) { bin = bin + value; });
    own.fft.for_inner_tasks([&](int round, int t) { own.fft.put_frequencies(t, v[round]); });
    own.fft.template middle_pass<Direction::inverse>();
  }

  RLDECON_DEVICE void finish_forward(const Place& own) const {
    own.fft.template middle_pass<Direction::forward>();
    own.fft.for_inner_tasks([&](int /*round*/, int t) {
      typename Fft::Frequencies v;
      own.fft.take_frequencies(t, v);
      float2* target = a.planes.at(own.plane, own.y, t);
      RLDECON_UNROLL
      for (int c = 0; c < Fft::kInnerRadix; ++c) {
        store(target + c * frequency_step(), to_float2(v[c]));
      }
    });
  }

  /// Where an outer task's points lie in the volume.
  struct Voxels {
    /// How many of the points are inside the box.
    int inside;
    /// The index of the first real part, and the distance to the next.
    std::int64_t first;
    int step;
    /// From a real part to the imaginary one, or 0 if the last slice has no partner.
    int to_partner;

    [[nodiscard]] RLDECON_DEVICE bool holds(int k, int part) const {
      return k < inside && (part == 0 || to_partner != 0);
    }
    [[nodiscard]] RLDECON_DEVICE std::int64_t index(int k, int part) const {
      return first + (k * step + part * to_partner);
    }
  };

  [[nodiscard]] RLDECON_DEVICE Voxels voxels_of(const Place& own, int j) const {
    const VolumeLayout& layout = a.layout;
    return {own.y < a.height ? (a.width - j + Fft::kOuterTasks - 1) / Fft::kOuterTasks : 0,
            layout.offset_in_order(2 * own.plane, own.y, j), Fft::kOuterTasks << layout.band_shift,
            2 * own.plane + 1 < layout.slices ? layout.bands_per_slice * layout.band_size : 0};
  }

  static RLDECON_DEVICE float& part_of(Bin& bin, int part) { return part == 0 ? bin.re : bin.im; }

  /// The commonest work, with the points in registers. That leaves room for 8 loads in flight.
  RLDECON_DEVICE void update_plainly(const Voxels& voxels, Points& v) const {
    constexpr int kInFlight = 8;
    const UpdateRule rule{.estimate = a.rule.estimate,
                          .lowest_correction = a.rule.lowest_correction};
    RLDECON_UNROLL
    for (int start = 0; start < 2 * kRadix; start += kInFlight) {
      Voxel fetched[kInFlight];
      RLDECON_UNROLL
      for (int i = start; i < start + kInFlight && i < 2 * kRadix; ++i) {
        if (!voxels.holds(i / 2, i % 2)) continue;
        fetched[i - start] = fetch_voxel(rule, voxels.index(i / 2, i % 2));
      }
      RLDECON_UNROLL
      for (int i = start; i < start + kInFlight && i < 2 * kRadix; ++i) {
        float& value = part_of(v[i / 2], i % 2);
        value = voxels.holds(i / 2, i % 2)
                    ? update_fetched(rule, voxels.index(i / 2, i % 2), fetched[i - start], 0, value)
                    : 0.0F;
      }
    }
  }

  /// Any work, with the points waiting in shared memory. That frees the registers for up to three
  /// volumes' loads, and a loop is far less to compile.
  RLDECON_DEVICE void work_in_shared_memory(const Fft& fft, int j, const Voxels& voxels,
                                            Points& v) const {
    constexpr int kPointsInFlight = 2;
    RLDECON_UNROLL
    for (int k = 0; k < kRadix; ++k) {
      if (k < voxels.inside) store_shared(fft.own_point(j, k), to_float2(v[k]));
    }
    const float factor = fetch_factor(a.rule);
    RLDECON_KEEP_LOOP
    for (int start = 0; start < voxels.inside; start += kPointsInFlight) {
      Voxel fetched[2 * kPointsInFlight];
      RLDECON_UNROLL
      for (int i = 0; i < 2 * kPointsInFlight; ++i) {
        if (a.work == RowWork::inverse || !voxels.holds(start + i / 2, i % 2)) continue;
        fetched[i] = fetch_voxel(a.rule, voxels.index(start + i / 2, i % 2));
      }
      RLDECON_UNROLL
      for (int i = 0; i < kPointsInFlight; ++i) {
        const int k = start + i;
        if (k >= voxels.inside) break;
        const float2 point = load_shared(fft.own_point(j, k));
        const float re = work_on(voxels.index(k, 0), fetched[2 * i], factor, point.x);
        const float im = voxels.holds(k, 1)
                             ? work_on(voxels.index(k, 1), fetched[2 * i + 1], factor, point.y)
                             : 0.0F;
        store_shared(fft.own_point(j, k), float2{re, im});
      }
    }
    RLDECON_UNROLL
    for (int k = 0; k < kRadix; ++k) {
      v[k] = k < voxels.inside ? to_bin(load_shared(fft.own_point(j, k))) : Bin{0, 0};
    }
  }

  [[nodiscard]] RLDECON_DEVICE float work_on(std::int64_t i, Voxel voxel, float factor,
                                             float value) const {
    if (a.work == RowWork::forward) return voxel.estimate;
    if (a.work != RowWork::inverse) return update_fetched(a.rule, i, voxel, factor, value);
    store(a.rule.estimate + i, value);
    return value;
  }
};

}  // namespace rldecon::kernels
