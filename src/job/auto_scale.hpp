#pragma once

#include "src/job/batch.hpp"

namespace rldecon::job {

/// A power of two that lets the batch's volumes fill uint16. It solves a few frames spread over all
/// that are selected, so that every frame, shard and resumed run gets the same one.
double choose_scale(const Batch& batch);

}  // namespace rldecon::job
