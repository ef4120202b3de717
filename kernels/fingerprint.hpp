#pragma once

#include <cstdint>

#include "kernels/portable.hpp"

namespace rldecon::kernels {

/// A sample's share of a stack's fingerprint, which is the sum of all shares modulo 2^64. A sum can
/// be taken in any order, so the host and a GPU agree. The mixing is SplitMix64's, which is one to
/// one: changing a single sample always changes the sum.
struct FingerprintShare {
  const float* samples;

  RLDECON_KERNEL_INLINE std::uint64_t operator()(std::int64_t i) const {
    const auto bits = __builtin_bit_cast(std::uint32_t, samples[i]);
    std::uint64_t mixed = bits + static_cast<std::uint64_t>(i + 1) * 0x9E3779B97F4A7C15;
    mixed = (mixed ^ (mixed >> 30)) * 0xBF58476D1CE4E5B9;
    mixed = (mixed ^ (mixed >> 27)) * 0x94D049BB133111EB;
    return mixed ^ (mixed >> 31);
  }
};

}  // namespace rldecon::kernels
