#pragma once

#include "apps/run/settings.hpp"
#include "src/batch/recipe.hpp"

namespace rldecon::app {

/// Opens the PSFs and the side images, and adds their files to `files`. Throws InputError.
batch::Recipe open_recipe(const RunSettings& settings, batch::FileSet& files);

batch::Recording open_recording(const RunSettings& settings, const batch::Recipe& recipe,
                                batch::FileSet other_inputs);

/// Checks the recipe against frames like those of `input`, and warns where they seem not to match.
void check_recipe(const batch::Recipe& recipe, const batch::Input& input);

}  // namespace rldecon::app
