#pragma once

#include <chrono>
#include <optional>

#include "rldecon/stack.hpp"

namespace rldecon::app {

/// A bar with the time left on a terminal, and a line a minute in a log.
class ProgressBar {
 public:
  void show(double done, Index frames);

 private:
  using Clock = std::chrono::steady_clock;

  /// When set-up ended, which is left out of the estimate.
  std::optional<Clock::time_point> begun_;
  Clock::time_point next_line_;
};

}  // namespace rldecon::app
