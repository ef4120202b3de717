#include "rldecon/version.hpp"

namespace rldecon {

std::string_view version() { return RLDECON_VERSION; }

}  // namespace rldecon
