#pragma once

#include <vector_types.h>

#include "kernels/cuda/dialect.cuh"
#include "kernels/fft/butterfly.hpp"

// A complex number is a Bin in registers and a float2 in memory, where it moves as one access.
namespace rldecon::kernels {

using Bin = Complex<float>;

RLDECON_DEVICE Bin to_bin(float2 value) { return {value.x, value.y}; }
RLDECON_DEVICE float2 to_float2(Bin value) { return {value.re, value.im}; }

}  // namespace rldecon::kernels
