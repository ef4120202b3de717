#pragma once

#include <fmt/ranges.h>

#include <cstdint>
#include <functional>
#include <string>

#include "rldecon/error.hpp"
#include "rldecon/stack.hpp"

// What an input may claim. Each is far above real use, and low enough that no product of them
// overflows. docs/files.md lists them.
namespace rldecon::io {

inline constexpr Index kMaxSide = Index{1} << 20;
inline constexpr Index kMaxPlaneSize = Index{1} << 30;
inline constexpr Index kMaxPlanes = Index{1} << 24;
inline constexpr std::size_t kMaxAxes = 8;
/// Of a Zarr chunk. Encoded, it still fits the int that Blosc and the checksum count in.
inline constexpr std::uint64_t kMaxChunkBytes = 1'800'000'000;
/// Of MATLAB's structs and cells, or Zarr's groups, within one another.
inline constexpr int kMaxNesting = 64;
/// OME-XML takes about 400 bytes a plane.
inline constexpr std::uint64_t kMaxDescriptionBytes = std::uint64_t{1} << 28;
/// Deflate cannot do better: a run of 258 bytes takes two bits.
inline constexpr std::uint64_t kMaxDeflateRatio = 1032;
/// Zstandard's best, a block of 128 KiB in 4 bytes, is the best of any general-purpose codec.
inline constexpr std::uint64_t kMaxCodecRatio = 32768;

/// A fault in a file's content. The message lacks the file's name, which naming_errors adds.
class Malformed : public InputError {
 public:
  using InputError::InputError;

  /// Takes what fmt::format does.
  template <class First, class... Rest>
  Malformed(fmt::format_string<const First&, const Rest&...> format, const First& first,
            const Rest&... rest)
      : InputError(fmt::format(format, first, rest...)) {}
};

template <class Thrown = InputError, class Action>
auto naming_errors(const std::string& name, const Action& action) {
  try {
    return action();
  } catch (const Malformed& error) {
    throw Thrown(name + ": " + error.what());
  }
}

/// Throws Malformed if a plane of this size is empty or over the limits.
inline void check_plane_size(Index height, Index width) {
  if (height < 1 || width < 1)
    throw Malformed("the image is empty ({} x {} pixels)", height, width);
  if (height > kMaxSide || width > kMaxSide || height * width > kMaxPlaneSize) {
    throw Malformed(
        "the header claims planes of {} x {} pixels, over the limit of {} a side and {} in all",
        height, width, kMaxSide, kMaxPlaneSize);
  }
}

/// The product of the sizes of `axes`. Throws Malformed if one is under 1, or the product over
/// kMaxPlanes.
template <class Axes, class Projection = std::identity>
Index count_planes(const Axes& axes, Projection size_of = {}) {
  Index count = 1;
  for (const auto& axis : axes) {
    const Index size = std::invoke(size_of, axis);
    if (size < 1) throw Malformed("the image is empty: an axis has size {}", size);
    if (size > kMaxPlanes / count) {
      throw Malformed("the header claims more planes than the limit of {}", kMaxPlanes);
    }
    count *= size;
  }
  return count;
}

}  // namespace rldecon::io
