#pragma once

#include <functional>
#include <string>

#include "rldecon/error.hpp"
#include "rldecon/stack.hpp"

// Each check throws InputError, or returns if all is well.
namespace rldecon {

void require(bool condition, const std::string& complaint);

/// No side is empty, and the whole is within the limits.
void check_shape(Shape shape, const std::string& what);

/// Names the first NaN or infinity in `stack`, whose planes are numbered from `first_plane`.
/// `threads` is as in Options. `is_masked` is asked only about such samples, by their index, and
/// may excuse them.
void check_finite(StackView stack, const std::string& what, Index first_plane = 0, int threads = 1,
                  const std::function<bool(Index)>& is_masked = {});

/// "psf.tif: the PSF", or "the PSF" for one without a name.
std::string named(const std::string& name, const std::string& what);

/// Calls `work`, and puts "CONTEXT: " before the message of any InputError.
auto with_context(const std::string& context, const auto& work) try {
  return work();
} catch (const InputError& error) {
  throw InputError(context + ": " + error.what());
}

}  // namespace rldecon
