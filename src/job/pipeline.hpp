#pragma once

#include "src/job/work.hpp"

namespace rldecon::job {

/// Takes the scheduled frames through the devices to the sinks, and fills in their records. A frame
/// that is bad fails alone. Anything else is thrown, Cancelled too, once what has been computed is
/// stored.
void process_frames(Work& work);

}  // namespace rldecon::job
