#pragma once

#include <chrono>
#include <mutex>

#include "rldecon/stack.hpp"

namespace rldecon::app {

/// A bar with the time left on a terminal, and a line a minute in a log. Any thread may call.
class Progress {
 public:
  explicit Progress(Index frames) : frames_(frames) {}
  Progress(const Progress&) = delete;
  Progress& operator=(const Progress&) = delete;
  ~Progress();

  /// Leaves the time so far, which went on setting up, out of the estimate.
  void begin();
  void advance(double frames);
  void count_finished_frame();

 private:
  using Clock = std::chrono::steady_clock;

  std::mutex mutex_;
  Index frames_;
  Index finished_ = 0;
  double done_ = 0;
  Clock::time_point begun_ = Clock::now();
  Clock::time_point next_line_;
};

}  // namespace rldecon::app
