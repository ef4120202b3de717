#pragma once

#include <optional>

#include "rldecon/options.hpp"

namespace rldecon {

inline bool has_support(const Options& options) { return options.support.index() != 0; }

/// Whether the volume may be non-zero at `at`, in the frame's coordinates.
bool in_support(const Options& options, Point at);

/// The support's bounding box within the frame, if there is a support. Throws InputError if it
/// holds no pixel.
std::optional<Box> support_box(const Options& options, Shape frame);

/// `image` at a point of the frame. An image of depth 1 serves every slice.
inline float sample_at(StackView image, Point at) {
  return image(image.shape.depth == 1 ? 0 : at.z, at.y, at.x);
}

}  // namespace rldecon
