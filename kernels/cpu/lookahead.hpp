#pragma once

#include <cstddef>
#include <cstdint>

#include "kernels/cpu/lanes.hpp"
#include "kernels/cpu/tasks.hpp"

namespace rldecon::kernels::cpu {

/// Fetches upcoming data a cache line or two for each butterfly. A sweep spends about as long on
/// memory as on arithmetic, in separate bursts; this makes the two overlap.
/// Addresses are integers, since they may run past the end of an array.
template <int L>
class Lookahead {
 public:
  static constexpr std::size_t kTileBytes = sizeof(Element<L>) * 2 * L;

  /// Spreads three ranges over `element_steps`, the elements of a line times the steps it takes.
  /// The first range is in tiles, `tile_stride` bytes apart.
  Lookahead(const Upcoming (&ranges)[3], std::size_t tile_stride, std::size_t element_steps)
      : tiles_(reinterpret_cast<std::uintptr_t>(ranges[0].start)), tile_stride_(tile_stride) {
    for (int i = 0; i < 3; ++i) {
      cursors_[i] = i == 0 ? 0 : reinterpret_cast<std::uintptr_t>(ranges[i].start) << kFraction;
      rates_[i] = (ranges[i].bytes << kFraction) / element_steps;
    }
  }

  /// To be called once for each butterfly of R elements.
  template <int R>
  RLDECON_KERNEL_INLINE void advance() {
    const std::uintptr_t offset = cursors_[0] >> kFraction;
    fetch<R>(tiles_ + offset / kTileBytes * tile_stride_ + offset % kTileBytes);
    fetch<R>(cursors_[1] >> kFraction);
    fetch<R>(cursors_[2] >> kFraction);
    unrolled<3>([&](auto i) RLDECON_INLINE_LAMBDA { cursors_[i.value] += R * rates_[i.value]; });
  }

 private:
  static constexpr int kFraction = 6;
  static constexpr int kCacheLine = 64;
  static constexpr int kUsualSteps = 7;

  template <int R>
  static RLDECON_KERNEL_INLINE void fetch(std::uintptr_t address) {
    constexpr int kLines = (R * sizeof(Element<L>) / kUsualSteps + kCacheLine - 1) / kCacheLine;
    unrolled<kLines>([&](auto line) RLDECON_INLINE_LAMBDA {
      // NOLINTNEXTLINE(performance-no-int-to-ptr)
      __builtin_prefetch(reinterpret_cast<const void*>(address + line.value * kCacheLine), 0, 2);
    });
  }

  std::uintptr_t tiles_;
  std::size_t tile_stride_;
  std::uintptr_t cursors_[3];
  std::size_t rates_[3];
};

}  // namespace rldecon::kernels::cpu
