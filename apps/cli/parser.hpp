#pragma once

#include <string>
#include <vector>

#include "apps/cli/command.hpp"

namespace rldecon::app {

/// Gives each flag its value. Returns false if the help was asked for, and has been printed.
/// Throws InputError.
bool parse_arguments(const CommandEntry& entry, const Flags& flags,
                     const std::vector<std::string>& arguments);

}  // namespace rldecon::app
