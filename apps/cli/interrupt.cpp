#include "apps/cli/interrupt.hpp"

#include <atomic>
#include <csignal>
#include <cstdlib>
#include <ctime>

namespace rldecon::app {
namespace {

std::atomic<int> caught_signal{0};
std::atomic<std::time_t> caught_at{0};

/// `timeout` and batch schedulers send one request twice, to the process and to its group, so only
/// a signal that comes seconds later counts as a second request.
void remember_signal(int number) {
  const std::time_t now = std::time(nullptr);
  if (caught_signal == 0) caught_at = now;
  caught_signal = number;
  if (now > caught_at + 1) end_by_interrupt();
}

}  // namespace

void catch_interrupts() {
  struct sigaction action {};
  action.sa_handler = remember_signal;
  action.sa_flags = SA_RESTART | SA_NODEFER;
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
