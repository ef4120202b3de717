#pragma once

#include <string>
#include <vector>

namespace rldecon::app {

/// All of `rldecon ARGUMENTS`, for the program and for the command that pip installs. Returns the
/// exit status.
int run_command(const std::vector<std::string>& arguments);

}  // namespace rldecon::app
