#pragma once

#include <atomic>
#include <exception>

namespace rldecon::job {

/// Carries the first exception out of any thread of a run, and tells the others to stop.
class Halt {
 public:
  template <class Work>
  void guard(const Work& work) noexcept {
    try {
      work();
    } catch (...) {
      if (!raised_.exchange(true)) first_ = std::current_exception();
    }
  }

  [[nodiscard]] bool raised() const { return raised_; }

  /// Call once the threads have ended.
  void rethrow() const {
    if (first_) std::rethrow_exception(first_);
  }

 private:
  std::atomic<bool> raised_{false};
  std::exception_ptr first_;
};

}  // namespace rldecon::job
