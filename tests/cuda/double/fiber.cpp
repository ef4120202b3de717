#include "tests/cuda/double/fiber.hpp"

#include <sanitizer/common_interface_defs.h>
#include <ucontext.h>

#include <utility>

// Weak, so that they are null in a build without AddressSanitizer.
#pragma weak __sanitizer_start_switch_fiber
#pragma weak __sanitizer_finish_switch_fiber

// Instrumented, a jump would make AddressSanitizer forget the guards on the stack that it leaves.
#define RLDECON_SWITCHES_STACKS __attribute__((noinline, no_sanitize("address", "undefined")))

namespace cuda_double {
namespace {

/// A kernel's frames take a few kilobytes. The rest is for a sanitizer's report.
constexpr std::size_t kFiberStackBytes = std::size_t{128} << 10;

RLDECON_SWITCHES_STACKS void jump_to(void** registers) { __builtin_longjmp(registers, 1); }

RLDECON_SWITCHES_STACKS void start_on(const void* stack, void (*function)()) {
  static ucontext_t context;
  getcontext(&context);
  context.uc_stack = {};
  context.uc_stack.ss_sp = const_cast<void*>(stack);
  context.uc_stack.ss_size = kFiberStackBytes;
  context.uc_link = nullptr;
  makecontext(&context, function, 0);
  setcontext(&context);
}

}  // namespace

Fiber* Fiber::running = nullptr;
Fiber::Place Fiber::scheduler;

Fiber::Fiber(void (*body)()) : body_(body), stack_(new char[kFiberStackBytes]) {
  place_.stack = stack_.get();
  place_.stack_bytes = kFiberStackBytes;
}

RLDECON_SWITCHES_STACKS void Fiber::begin() {
  if (__sanitizer_finish_switch_fiber != nullptr) {
    __sanitizer_finish_switch_fiber(nullptr, &scheduler.stack, &scheduler.stack_bytes);
  }
  running->body_();
}

RLDECON_SWITCHES_STACKS void Fiber::switch_place(Place& from, Place& to, bool first_time) {
  if (__builtin_setjmp(from.registers) == 0) {
    if (__sanitizer_start_switch_fiber != nullptr) {
      __sanitizer_start_switch_fiber(&from.shadow_frames, to.stack, to.stack_bytes);
    }
    if (first_time) start_on(to.stack, begin);
    jump_to(to.registers);
  }
  // Control only ever passes between the scheduler and a fiber, so it has come back from `to`.
  if (__sanitizer_finish_switch_fiber != nullptr) {
    __sanitizer_finish_switch_fiber(from.shadow_frames, &to.stack, &to.stack_bytes);
  }
}

void Fiber::resume() {
  running = this;
  switch_place(scheduler, place_, !std::exchange(begun_, true));
}

void Fiber::suspend() { switch_place(running->place_, scheduler, false); }

}  // namespace cuda_double
