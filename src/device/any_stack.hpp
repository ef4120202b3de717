#pragma once

#include <variant>

#include "rldecon/options.hpp"
#include "src/device/cuda/backend.hpp"

// For callers that learn only at run time where a stack lies.
namespace rldecon {

inline Shape shape_of(const AnyStackView& stack) {
  return std::visit([](const auto& view) { return view.shape; }, stack);
}

inline PlaneSource planes_from(const AnyStackView& stack) {
  return std::visit([](const auto& view) { return planes_of(view); }, stack);
}

inline Start start_from(const AnyStackView& volume) {
  return std::visit([](const auto& view) { return Start{view}; }, volume);
}

/// The memory is where `stack` says, and aligned: a kernel that faults ends all work on its GPU.
void check_on_gpu(CardStackView stack, const std::string& what);

/// Converts on the GPU that holds `source`, which must be aligned. Throws InputError if none does.
CardStack floats_of(int gpu, const cuda::IntegerStack& source);

/// Tells whether samples have changed, in one pass where they lie. It is never stored. `threads` is
/// as in Options.
std::uint64_t fingerprint(StackView stack, int threads);
std::uint64_t fingerprint(CardStackView stack);

}  // namespace rldecon
