#include "src/convolve/grid.hpp"

#include <bit>

#include "kernels/cuda/fused_lengths.hpp"

namespace rldecon {
namespace {

bool may_run_fused(const Options& options) {
  if (options.cuda_engine != CudaEngine::automatic) return options.cuda_engine == CudaEngine::fused;
  const DeviceKind kind = options.device.kind;
  return (kind == DeviceKind::automatic ? choose_device({}).device.kind : kind) == DeviceKind::cuda;
}

}  // namespace

bool is_smooth(Index length) {
  for (const Index prime : {2, 3, 5, 7}) {
    while (length % prime == 0) length /= prime;
  }
  return length == 1;
}

bool is_smooth(Shape shape) {
  return is_smooth(shape.depth) && is_smooth(shape.height) && is_smooth(shape.width);
}

Index fast_length(Index least) {
  // A factor of 4 keeps the last butterflies efficient, and a power of two is worth a sixteenth
  // more points on any engine.
  const auto power_of_two = static_cast<Index>(std::bit_ceil(static_cast<std::uint64_t>(least)));
  if (power_of_two <= least + least / 16) return power_of_two;
  Index length = least;
  while (length % 4 != 0 || !is_smooth(length)) ++length;
  return length;
}

Shape full_grid(Shape least, const std::array<bool, 3>& is_free, const Options& options) {
  std::array<Index, 3> sides{least.depth, least.height, least.width};
  const auto can_fuse = [&](std::size_t i) {
    const kernels::FusedLength* entry = kernels::fused_length_from(sides[i]);
    return entry != nullptr && (is_free[i] || entry->length() == sides[i]);
  };
  const bool fused = (is_free[1] || is_free[2]) && least.depth == 1 && can_fuse(1) && can_fuse(2) &&
                     may_run_fused(options);
  for (std::size_t i = 0; i < 3; ++i) {
    Index& side = sides[i];
    if (!is_free[i]) continue;
    side = fused && i > 0 ? kernels::fused_length_from(side)->length() : fast_length(side);
  }
  return {sides[0], sides[1], sides[2]};
}

}  // namespace rldecon
