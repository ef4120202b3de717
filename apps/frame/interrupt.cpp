#include "apps/frame/interrupt.hpp"

#include <atomic>
#include <csignal>
#include <cstdlib>

namespace rldecon::app {
namespace {

std::atomic<int> caught_signal{0};

void remember_signal(int number) { caught_signal = number; }

}  // namespace

void catch_interrupts() {
  struct sigaction action {};
  action.sa_handler = remember_signal;
  action.sa_flags = static_cast<int>(SA_RESTART | SA_RESETHAND);
  for (const int number : {SIGINT, SIGTERM}) sigaction(number, &action, nullptr);
}

bool interrupted() { return caught_signal != 0; }

void end_by_interrupt() {
  const int number = interrupted() ? caught_signal.load() : SIGINT;
  (void)std::signal(number, SIG_DFL);
  (void)std::raise(number);
  // A container's first process cannot be ended by its own signal.
  constexpr int kShellSignalBase = 128;
  std::_Exit(kShellSignalBase + number);
}

}  // namespace rldecon::app
