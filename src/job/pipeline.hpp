#pragma once

#include "src/job/batch.hpp"

namespace rldecon::job {

/// Takes a group's frames through the devices to the sinks, and fills in their records. A frame
/// that is bad fails alone. Anything else is thrown, Cancelled too, once what has been computed is
/// stored.
void process_frames(Batch& batch, FrameGroup& group);

}  // namespace rldecon::job
