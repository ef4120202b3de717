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

/// The hash of an image's channels, from their planes in order. hash_stack gives the same for one.
class ImageHasher {
 public:
  /// `planes` are the next of a channel of this shape.
  void add(Shape channel, StackView planes);
  /// The channels' hashes, joined by commas.
  [[nodiscard]] const std::string& text() const { return text_; }

 private:
  std::string text_;
  /// Of the channel that is under way.
  std::string plane_hashes_;
  Index planes_ = 0;
};

/// Never 0. That of an ImageHasher's text is a frame's hash.
inline std::uint64_t short_hash(std::string_view text) {
  return hash64(std::as_bytes(std::span(text))) | 1U;
}

}  // namespace rldecon::io
