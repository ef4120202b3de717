#pragma once

#include "src/formats/dataset.hpp"

namespace rldecon::io {

/// If the input is named as an ND2, CZI, LIF or DeltaVision file, throws Malformed with the
/// commands that read it.
void refuse_vendor_file(const InputPath& input);

}  // namespace rldecon::io
