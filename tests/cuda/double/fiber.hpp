#pragma once

#include <cstddef>
#include <memory>

namespace cuda_double {

/// A stack of its own for a CUDA thread that has to wait at a barrier.
///
/// swapcontext makes a system call each time, and under AddressSanitizer clears a whole stack's
/// shadow. A test switches millions of times, so it only starts a fiber and the compiler's own
/// setjmp does the rest.
class Fiber {
 public:
  /// `body` must never return.
  explicit Fiber(void (*body)());

  /// Runs this fiber until it calls suspend.
  void resume();
  static void suspend();

 private:
  struct Place {
    void* registers[5];
    const void* stack = nullptr;
    std::size_t stack_bytes = 0;
    /// Where AddressSanitizer keeps the locals that it has moved off this stack.
    void* shadow_frames = nullptr;
  };

  static void begin();
  static void switch_place(Place& from, Place& to, bool first_time);

  static Fiber* running;
  static Place scheduler;

  void (*body_)();
  std::unique_ptr<char[]> stack_;
  Place place_;
  bool begun_ = false;
};

}  // namespace cuda_double
