#pragma once

#include <cstddef>
#include <cstdint>

#include "kernels/cpu/lanes.hpp"
#include "kernels/cpu/tasks.hpp"

namespace rldecon::kernels::cpu {

/// Asks the first-level cache for an element that a loop is about to reach. The processor keeps up
/// by itself where an element is a single cache line.
template <int L>
RLDECON_KERNEL_INLINE void fetch_near(const Element<L>* element, int ahead) {
  if constexpr (sizeof(Element<L>) > 64) {
    __builtin_prefetch(&element[ahead].re);
    __builtin_prefetch(&element[ahead].im);
  }
}

/// Fetches upcoming data a little for each butterfly. A sweep spends about as long on memory as on
/// arithmetic, in separate bursts; this makes the two overlap. A trip down and up a line has about
/// as many butterflies as elements, so each fetches one element of each range.
///
/// Loops work on a copy, which stays in registers. Addresses are integers, since they may run past
/// the end of an array.
template <int L>
class Lookahead {
 public:
  static constexpr std::size_t kTileBytes = sizeof(Element<L>) * 2 * L;

  /// The strips' share is in tiles, `tile_stride` bytes apart.
  Lookahead(const UpcomingData& data, std::size_t tile_stride, std::size_t butterflies)
      : tiles_(address_of(data.strips.start)),
        tile_gap_(tile_stride - kTileBytes),
        tile_step_((data.strips.bytes + butterflies / 2) / butterflies),
        first_(data.arrays[0] != nullptr ? address_of(data.arrays[0]) : tiles_),
        array_step_(data.arrays[0] != nullptr ? (data.array_bytes + butterflies / 2) / butterflies
                                              : 0),
        // A lone array is fetched at twice the rate, which a trip that goes one way needs.
        to_second_(data.arrays[1] != nullptr ? address_of(data.arrays[1]) - first_
                                             : sizeof(Element<L>)) {}

  RLDECON_KERNEL_INLINE void advance() {
    fetch(tiles_ + tile_offset_ + tile_offset_ / kTileBytes * tile_gap_);
    fetch(first_);
    fetch(first_ + to_second_);
    tile_offset_ += tile_step_;
    first_ += array_step_;
  }

  RLDECON_KERNEL_INLINE void catch_up_with(const Lookahead& copy) {
    tile_offset_ = copy.tile_offset_;
    first_ = copy.first_;
  }

 private:
  static constexpr int kCacheLine = 64;

  static std::uintptr_t address_of(const float* data) {
    return reinterpret_cast<std::uintptr_t>(data);
  }

  static RLDECON_KERNEL_INLINE void fetch(std::uintptr_t address) {
    constexpr int kLines = (sizeof(Element<L>) + kCacheLine - 1) / kCacheLine;
    unrolled<kLines>([&](auto line) RLDECON_INLINE_LAMBDA {
      // NOLINTNEXTLINE(performance-no-int-to-ptr)
      __builtin_prefetch(reinterpret_cast<const void*>(address + line.value * kCacheLine), 0, 2);
    });
  }

  std::uintptr_t tiles_;
  std::size_t tile_gap_;
  std::size_t tile_step_;
  std::size_t tile_offset_ = 0;
  std::uintptr_t first_;
  std::size_t array_step_;
  std::uintptr_t to_second_;
};

}  // namespace rldecon::kernels::cpu
