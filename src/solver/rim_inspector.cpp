#include "src/solver/rim_inspector.hpp"

#include <algorithm>
#include <cmath>
#include <utility>

#include "src/base/box.hpp"
#include "src/solver/support.hpp"

namespace rldecon {

RimInspector::RimInspector(const Options& options, Shape frame, const Box& output)
    : warn_(options.warn_of_frame) {
  if (!warn_ || !has_support(options)) return;
  const auto* mask = std::get_if<StackView>(&options.support);
  Box box = output;
  if (mask == nullptr || mask->shape.depth == 1) box.shape.depth = 1;
  // Where the frame ends, the support has no rim of its own.
  const auto inside = [&](Point at, Index down, Index right) {
    return in_support(options, {at.z, std::clamp<Index>(at.y + down, 0, frame.height - 1),
                                std::clamp<Index>(at.x + right, 0, frame.width - 1)});
  };
  for_each_point(box, [&](Point at) {
    const bool own = inside(at, 0, 0);
    inside_ += own ? 1 : 0;
    rim_.push_back(
        own && !(inside(at, -1, 0) && inside(at, 1, 0) && inside(at, 0, -1) && inside(at, 0, 1)));
  });
}

void RimInspector::judge(const PlaneSource& volume) {
  // A specimen that fills its support is no brighter on the rim than within, and one of a few beads
  // that lies there by chance has only a part of its light on it.
  constexpr double kLeastCrowding = 2.5;
  constexpr double kLeastShare = 0.05;
  const std::vector<bool> rim = std::exchange(rim_, {});
  std::vector<float> plane(volume.shape.plane_size());
  double light = 0;
  double on_rim = 0;
  for (Index z = 0; z < volume.shape.depth; ++z) {
    volume.read(z, plane);
    for (std::size_t i = z * plane.size() % rim.size(); const float value : plane) {
      light += value;
      if (rim[i++]) on_rim += value;
    }
  }
  const auto rim_size = static_cast<double>(std::count(rim.begin(), rim.end(), true));
  const double inner_size = static_cast<double>(inside_) - rim_size;
  if (on_rim <= kLeastShare * light ||
      on_rim * inner_size <= kLeastCrowding * (light - on_rim) * rim_size || inner_size == 0)
    return;
  warn_(std::to_string(std::lround(100 * on_rim / light)) +
        "% of the volume's light is piled on the support's rim, so the specimen seems to reach "
        "beyond it. Move or widen --support; 'rldecon inspect' shows where the light lies.");
}

}  // namespace rldecon
