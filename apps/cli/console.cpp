#include "apps/cli/console.hpp"

#include <sys/ioctl.h>
#include <unistd.h>

#include <cmath>
#include <iomanip>
#include <iostream>
#include <mutex>
#include <set>
#include <sstream>

#include "rldecon/error.hpp"

namespace rldecon::app {
namespace {

constexpr std::string_view kEraseLine = "\r\x1b[K";

struct Terminal {
  std::mutex mutex;
  std::string status;
  std::set<std::string> warnings;
};

Terminal& terminal() {
  static Terminal shared;
  return shared;
}

/// A file's name or metadata must not be able to send commands to the terminal.
std::string with_controls_spelled_out(std::string_view text) {
  constexpr std::string_view kHexDigits = "0123456789abcdef";
  std::string safe;
  for (const char letter : text) {
    const auto code = static_cast<unsigned char>(letter);
    if ((code >= ' ' && letter != '\x7f') || letter == '\n') {
      safe += letter;
    } else {
      safe += {'\\', 'x', kHexDigits[code / 16], kHexDigits[code % 16]};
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

void warn_once(const std::string& line) {
  std::unique_lock lock(terminal().mutex);
  const bool is_new = terminal().warnings.insert(line).second;
  lock.unlock();
  if (is_new) warn(line);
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

std::string counted(std::int64_t count, const std::string& noun) {
  return std::to_string(count) + " " + noun + (count == 1 ? "" : "s");
}

std::string fixed(double number, int decimals) {
  std::ostringstream text;
  text << std::fixed << std::setprecision(decimals) << number;
  return text.str();
}

std::string describe_seconds(double seconds) {
  if (seconds < 1) return fixed(seconds * 1e3, seconds < 0.01 ? 2 : 1) + " ms";
  if (seconds < 60) return fixed(seconds, seconds < 10 ? 2 : 1) + " s";
  const long whole = std::lround(seconds);
  if (whole < 3600) return std::to_string(whole / 60) + " min " + std::to_string(whole % 60) + " s";
  return std::to_string(whole / 3600) + " h " + std::to_string(whole % 3600 / 60) + " min";
}

}  // namespace rldecon::app
