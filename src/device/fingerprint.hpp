#pragma once

#include <cstdint>

#include "rldecon/card_stack.hpp"

// Tells whether samples have changed, in one pass where they lie. It is never stored.
namespace rldecon {

/// `threads` as in Options.
std::uint64_t fingerprint(StackView stack, int threads);
std::uint64_t fingerprint(CardStackView stack);

}  // namespace rldecon
