#pragma once

#include "src/convolve/convolver.hpp"

// Chooses between views and the full grid from their sizes alone. It knows no more of the machine
// than whether it is a GPU, nor how many frames there are, because a frame's bits must not depend
// on its batch.
namespace rldecon {

/// How many frames are worth their memory: enough that they, and not the kernels, are most of what
/// an iteration moves.
int useful_batch(const Workload& workload);

/// About the nanoseconds that an iteration takes for each frame, on two cores. For views it is the
/// geometric mean of one frame alone and of a useful batch. For a GPU, only the ratios mean
/// anything.
double iteration_cost(const Workload& workload, bool on_host);

}  // namespace rldecon
