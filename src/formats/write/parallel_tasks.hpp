#pragma once

#include <condition_variable>
#include <exception>
#include <functional>
#include <mutex>

#include "rldecon/stack.hpp"

namespace rldecon::io {

/// Tasks that may throw and may wait for a disk. They do not run on OpenMP's threads, which spin
/// while they wait and so take time from the frame that is being computed meanwhile.
class ParallelTasks {
 public:
  explicit ParallelTasks(Index count) : count_(count) {}

  /// Calls body(task, thread) for each task, starting them in order. The caller is thread 0. After
  /// an exception no more tasks start, and it is rethrown once the others have ended.
  void run(int threads, const std::function<void(Index task, int thread)>& body);

  /// Calls `step` once every earlier task has taken its own. Every task must call this, or none.
  void in_order(Index task, const std::function<void()>& step);

 private:
  Index count_;
  Index started_ = 0;
  Index ordered_ = 0;
  std::exception_ptr failure_;
  std::mutex mutex_;
  std::condition_variable changed_;
};

}  // namespace rldecon::io
