#include "src/solver/support.hpp"

#include <algorithm>

#include "rldecon/error.hpp"
#include "src/base/box.hpp"

namespace rldecon {

bool in_support(const Options& options, Point at) {
  if (const auto* disc = std::get_if<Disc>(&options.support)) {
    const double dy = static_cast<double>(at.y) - disc->y;
    const double dx = static_cast<double>(at.x) - disc->x;
    return dy * dy + dx * dx <= disc->radius * disc->radius;
  }
  const auto* mask = std::get_if<StackView>(&options.support);
  return mask == nullptr || sample_at(*mask, at) != 0;
}

std::optional<Box> support_box(const Options& options, Shape frame) {
  if (std::holds_alternative<std::monostate>(options.support)) return std::nullopt;
  Point first{frame.depth, frame.height, frame.width};
  Point last{-1, -1, -1};
  // A disc, or a mask of one plane, is the same on every slice.
  const auto* mask = std::get_if<StackView>(&options.support);
  const Index slices = mask != nullptr ? mask->shape.depth : 1;
  Box searched{{}, {slices, frame.height, frame.width}};
  if (const auto* disc = std::get_if<Disc>(&options.support)) {
    const auto row = [&](double y) {
      return static_cast<Index>(std::clamp(y, 0.0, static_cast<double>(frame.height)));
    };
    searched.corner.y = row(disc->y - disc->radius - 1);
    searched.shape.height = row(disc->y + disc->radius + 2) - searched.corner.y;
  }
  for_each_point(searched, [&](Point at) {
    if (!in_support(options, at)) return;
    first = {std::min(first.z, at.z), std::min(first.y, at.y), std::min(first.x, at.x)};
    last = {std::max(last.z, at.z), std::max(last.y, at.y), std::max(last.x, at.x)};
  });
  if (last.z < 0) {
    throw InputError("the support holds no pixel of a frame of " + to_string(frame));
  }
  if (slices == 1) last.z = frame.depth - 1;
  return Box{first, {last.z - first.z + 1, last.y - first.y + 1, last.x - first.x + 1}};
}

}  // namespace rldecon
