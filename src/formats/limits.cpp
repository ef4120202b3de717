#include "src/formats/limits.hpp"

namespace rldecon::io {

void check_plane_size(Index height, Index width) {
  const std::string size = std::to_string(height) + " x " + std::to_string(width);
  if (height < 1 || width < 1) throw Malformed("the image is empty (" + size + " pixels)");
  if (height > kMaxSide || width > kMaxSide || height * width > kMaxPlaneSize) {
    throw Malformed("the header claims planes of " + size + " pixels, over the limit of " +
                    std::to_string(kMaxSide) + " a side and " + std::to_string(kMaxPlaneSize) +
                    " in all");
  }
}

Index count_planes(std::span<const Index> sizes) {
  Index count = 1;
  for (const Index size : sizes) {
    if (size < 1) throw Malformed("the image is empty: an axis has size " + std::to_string(size));
    if (size > kMaxPlanes / count) {
      throw Malformed("the header claims more planes than the limit of " +
                      std::to_string(kMaxPlanes));
    }
    count *= size;
  }
  return count;
}

}  // namespace rldecon::io
