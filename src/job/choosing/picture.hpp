#pragma once

#include "src/job/setup.hpp"
#include "src/picture/canvas.hpp"

namespace rldecon::job {

/// The frame with its views, its support and what is left out, beside the PSF coloured by depth.
/// The job is a dry run with --auto.
picture::Canvas draw_choices(const Setup& setup);

}  // namespace rldecon::job
