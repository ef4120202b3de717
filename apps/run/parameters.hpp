#pragma once

#include <string>

#include "apps/cli/json.hpp"
#include "apps/run/settings.hpp"
#include "src/job/recipe.hpp"

// What outputs and reports record of how they were made. A key is its flag's name.
namespace rldecon::app {

Json psf_parameters(const PsfOptions& options);

/// All that decides the numbers in a volume. Files stand for their content, not their names.
Json run_parameters(const RunSettings& settings, const job::Recipe& recipe);

/// The names of the files that run_parameters has the hashes of.
Json file_names(const job::Recipe& recipe);

std::string hash_of(const Json& value);

/// "--iterations was 10 and is now 20". `earlier` is the text of recorded parameters.
std::string explain_change(const std::string& earlier, const Json& now);

/// The hash of the frame in the text of recorded parameters, or nothing.
std::string recorded_input_hash(const std::string& earlier);

/// "--psf-origin" for "psf_origin".
std::string flag_of(std::string key);

/// A value as a message gives it.
std::string plain_text(const Json& value);

}  // namespace rldecon::app
