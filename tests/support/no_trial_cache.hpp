#pragma once

#include <cstdlib>

namespace rldecon::test {

/// A program that includes this tries the CUDA engines afresh, and leaves the user's cache alone.
inline const bool trial_cache_is_off = setenv("RLDECON_NO_TRIAL_CACHE", "1", 1) == 0;

}  // namespace rldecon::test
