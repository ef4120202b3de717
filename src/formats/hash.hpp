#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <string>
#include <string_view>

#include "rldecon/stack.hpp"

// XXH3, which tells content apart and finds damage. It is no defence against forgery.
namespace rldecon::io {

std::uint64_t hash64(std::span<const std::byte> bytes);
/// 32 hexadecimal digits.
std::string hash128(std::span<const std::byte> bytes);
inline std::string hash128(std::string_view text) {
  return hash128(std::as_bytes(std::span(text)));
}

struct HashedStack {
  /// Of the shape and the samples as float32, so the same whatever file holds them.
  std::string hash;
  /// The same planes. Reading one that has changed since it was hashed throws InputError.
  PlaneSource planes;
};

/// Reads every plane once, on the calling thread. `threads` is as in Options.
HashedStack hashed(const PlaneSource& psf, int threads = 1);
inline std::string hash_stack(const PlaneSource& psf, int threads = 1) {
  return hashed(psf, threads).hash;
}
std::string hash_stack(StackView psf);

}  // namespace rldecon::io
