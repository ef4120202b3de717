#pragma once

#include "src/job/batch.hpp"
#include "src/picture/canvas.hpp"

namespace rldecon::job {

/// The frame with its lenslets, disc and bad pixels, beside the PSF coloured by depth. The batch is
/// a dry run with --auto.
picture::Canvas draw_choices(const Batch& batch);

}  // namespace rldecon::job
