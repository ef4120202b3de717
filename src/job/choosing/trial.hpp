#pragma once

#include <functional>

#include "rldecon/plan.hpp"

namespace rldecon::measure {

/// The mask for a trial: 0 at a fixed random sixteenth of the pixels, and where `counts` is NaN.
Stack trial_mask(StackView counts);

struct Trial {
  /// Of the fast method, or 0 if there are too few pixels or no light to judge by.
  double iterations = 0;
  /// If not, the held-out pixels' fit was still improving, and the number is extrapolated.
  bool turned = false;
  int tried = 0;
};

/// Finds how many iterations predict best the pixels that the fit has not seen, in at most
/// `budget`. `plan` has the fast method and trial_mask, and has been started. `counts` is its frame
/// as the camera's shift leaves it. `poll` is called between iterations.
Trial try_iterations(Plan& plan, StackView counts, StackView mask, int budget,
                     const std::function<void()>& poll);

/// The iterations of `method` that go as far as `fast` ones of the fast method.
int iterations_for(Method method, double fast);

}  // namespace rldecon::measure
