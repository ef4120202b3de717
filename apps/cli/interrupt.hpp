#pragma once

namespace rldecon::app {

/// From here on, Ctrl-C and SIGTERM only make interrupted() true; the command then cleans up and
/// throws Cancelled. Another, two seconds or more later, ends the process at once.
void catch_interrupts();
bool interrupted();

/// Ends the process by the signal that was caught, so that a shell loop around it stops too.
[[noreturn]] void end_by_interrupt();

}  // namespace rldecon::app
