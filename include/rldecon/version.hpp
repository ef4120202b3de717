#pragma once

#include <string_view>

namespace rldecon {

/// "major.minor.patch".
std::string_view version();

}  // namespace rldecon
