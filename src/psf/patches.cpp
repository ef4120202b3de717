#include "src/psf/patches.hpp"

namespace rldecon::psf {

PlaneSource planes_of_patches(Shape shape, std::vector<Patch> patches) {
  std::vector<double> light(shape.depth);
  for (const Patch& patch : patches) light[patch.corner.z] += total_light(patch.samples);
  const auto lit = static_cast<double>(shape.depth - std::ranges::count(light, 0.0));
  const auto kept = std::make_shared<std::vector<Patch>>(std::move(patches));
  const auto read = [=](Index z, std::span<float> plane) {
    std::ranges::fill(plane, 0.0F);
    for (const Patch& patch : *kept) {
      if (patch.corner.z != z || light[z] == 0) continue;
      const float* next = patch.samples.view().data;
      for_each_point({patch.corner, patch.samples.shape()}, [&](Point at) {
        plane[at.y * shape.width + at.x] += static_cast<float>(*next++ / (lit * light[z]));
      });
    }
  };
  return {shape, read};
}

}  // namespace rldecon::psf
