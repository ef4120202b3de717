#pragma once

#include <functional>
#include <vector>

#include "rldecon/plan.hpp"

namespace rldecon::survey {

/// A fixed random sixteenth of an image's pixels.
std::vector<Point> held_out_pixels(Shape frame);

struct Trial {
  enum class Ending {
    /// The held-out pixels' divergence began to rise.
    turned,
    /// It was still falling, and its turn is foretold from how the two fits drew apart.
    foretold,
    /// It levelled off far above the noise, so that it cannot tell what is noise.
    stalled,
  };
  Ending ending = Ending::turned;
  /// Of the fast method.
  double iterations = 0;
};

/// Finds how many iterations predict best the pixels that the fit has not seen. `plan` has the fast
/// method, leaves out held_out_pixels and has been started. `counts` is its frame as the camera's
/// shift leaves it, and `gain` is 0 if it is not known. `poll` is called between iterations.
Trial try_iterations(Plan& plan, StackView counts, double gain, const std::function<void()>& poll);

/// The iterations of `method` that go as far as `fast` ones of the fast method.
int iterations_for(Method method, double fast);

}  // namespace rldecon::survey
