#pragma once

#include <string>
#include <vector>

#include "src/formats/dataset.hpp"

// Axes that a file or an array names in words.
namespace rldecon::io {

/// A letter for each label, such as "t", "Channels" or "depth (um)". It is Q for an unknown one.
std::string letters_of_labels(const std::vector<std::string>& labels);

/// Sets `axes` and `stated_axes` for an array whose planes are its last two axes. `letters` has
/// one for each axis, in any order, or is empty. Throws as label_axes does.
void set_axes(DatasetInfo& info, const std::vector<Index>& shape, const std::string& letters);

}  // namespace rldecon::io
