#include "apps/cli/console.hpp"

#include <fmt/format.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include <iostream>
#include <mutex>

#include "apps/cli/interrupt.hpp"
#include "apps/cli/progress.hpp"
#include "rldecon/error.hpp"

namespace rldecon::app {
namespace {

constexpr std::string_view kEraseLine = "\r\x1b[K";

struct Terminal {
  std::mutex mutex;
  std::string status;
};

Terminal& terminal() {
  static Terminal shared;
  return shared;
}

/// A file's name or metadata must not be able to send commands to the terminal.
std::string with_controls_spelled_out(std::string_view text) {
  std::string safe;
  for (const char letter : text) {
    const auto code = static_cast<unsigned char>(letter);
    if ((code >= ' ' && letter != '\x7f') || letter == '\n') {
      safe += letter;
    } else {
      safe += fmt::format("\\x{:02x}", code);
    }
  }
  return safe;
}

/// A line that wraps could not be erased.
std::string_view cut_to_terminal(std::string_view line) {
  winsize size{};
  if (ioctl(STDERR_FILENO, TIOCGWINSZ, &size) != 0 || size.ws_col == 0) return line;
  return line.substr(0, size.ws_col - 1U);
}

}  // namespace

void print(std::string_view text) {
  if (!(std::cout << text << std::flush)) throw StorageError("cannot write to standard output");
}

void say(std::string_view line) {
  const std::scoped_lock lock(terminal().mutex);
  const std::string& status = terminal().status;
  std::cerr << std::string(status.empty() ? "" : kEraseLine) + with_controls_spelled_out(line) +
                   "\n" + status;
}

void note(std::string_view line) { say("note: " + std::string(line)); }
void warn(std::string_view line) { say("warning: " + std::string(line)); }
void print_error(std::string_view line) { say("error: " + std::string(line)); }

job::Progress console_progress() {
  catch_interrupts();
  const auto advance = [bar = ProgressBar()](double done, Index total) mutable {
    bar.show(done, total);
    return !interrupted();
  };
  const auto message = [](job::Severity severity, const std::string& line) {
    using enum job::Severity;
    if (severity == info) show_status({});
    (severity == info      ? say
     : severity == note    ? app::note
     : severity == warning ? warn
                           : print_error)(line);
  };
  return {advance, message, print};
}

bool on_terminal() {
  static const bool kIsTerminal = isatty(STDERR_FILENO) != 0;
  return kIsTerminal;
}

void show_status(std::string_view line) {
  if (!on_terminal()) return;
  const std::scoped_lock lock(terminal().mutex);
  terminal().status = cut_to_terminal(line);
  std::cerr << std::string(kEraseLine) + terminal().status;
}

}  // namespace rldecon::app
