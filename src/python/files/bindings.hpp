#pragma once

#include "src/io/hyperstack.hpp"
#include "src/python/shared.hpp"

namespace rldecon::python {

void bind_reading(nb::module_& module);
void bind_recordings(nb::module_& module);

/// z, y and x in micrometres, where known.
using Spacing = std::array<std::optional<double>, 3>;

inline Spacing spacing_of(const io::VoxelSize& size) { return {size.z, size.y, size.x}; }
inline io::VoxelSize voxel_size_from(const Spacing& size) { return {size[0], size[1], size[2]}; }

/// File names come as bytes, so that every name can be given.
inline std::string name_from(const nb::bytes& name) { return {name.c_str(), name.size()}; }

inline io::Reading reading_for(bool volumes) {
  return volumes ? io::Reading::volumes : io::Reading::frames;
}

}  // namespace rldecon::python
