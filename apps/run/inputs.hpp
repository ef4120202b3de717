#pragma once

#include "apps/run/settings.hpp"
#include "src/job/recipe.hpp"

namespace rldecon::app {

/// Opens the PSFs and the side images, and adds their files to `files`. Throws InputError.
job::Recipe open_recipe(const RunSettings& settings, job::FileSet& files);

job::Recording open_recording(const RunSettings& settings, const job::Recipe& recipe,
                              job::FileSet other_inputs);

/// Checks the recipe against frames like those of `input`, and warns where they seem not to match.
void check_recipe(const job::Recipe& recipe, const job::Input& input);

}  // namespace rldecon::app
