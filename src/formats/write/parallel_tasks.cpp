#include "src/formats/write/parallel_tasks.hpp"

#include <system_error>
#include <thread>
#include <vector>

namespace rldecon::io {

void ParallelTasks::run(int threads, const std::function<void(Index task, int thread)>& body) {
  const auto take_task = [this] {
    const std::lock_guard lock(mutex_);
    return failure_ ? count_ : started_++;
  };
  const auto work = [&](int thread) {
    try {
      for (Index task = take_task(); task < count_; task = take_task()) body(task, thread);
    } catch (...) {
      const std::lock_guard lock(mutex_);
      if (!failure_) failure_ = std::current_exception();
      changed_.notify_all();
    }
  };
  std::vector<std::jthread> helpers;
  for (int thread = 1; thread < threads; ++thread) {
    try {
      helpers.emplace_back(work, thread);
    } catch (const std::system_error&) {
      break;  // The threads that the system did grant do all the work.
    }
  }
  work(0);
  helpers.clear();
  if (failure_) std::rethrow_exception(failure_);
}

void ParallelTasks::in_order(Index task, const std::function<void()>& step) {
  std::unique_lock lock(mutex_);
  changed_.wait(lock, [&] { return ordered_ == task || failure_; });
  if (failure_) std::rethrow_exception(failure_);
  step();
  ++ordered_;
  changed_.notify_all();
}

}  // namespace rldecon::io
