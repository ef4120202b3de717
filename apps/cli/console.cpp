#include "apps/cli/console.hpp"

#include <sys/ioctl.h>
#include <unistd.h>

#include <array>
#include <chrono>
#include <iostream>
#include <mutex>

#include "apps/cli/interrupt.hpp"
#include "src/job/wording.hpp"

namespace rldecon::app {
namespace {

constexpr std::string_view kEraseLine = "\r\x1b[K";

// Guards stderr, and the status line that stays below the messages there.
std::mutex terminal_mutex;
std::string status_line;

bool on_terminal() {
  static const bool kIsTerminal = isatty(STDERR_FILENO) != 0;
  return kIsTerminal;
}

/// With each control character but the line end spelled out, since a file's name or metadata must
/// not be able to send commands to a terminal. JSON stays JSON of the same meaning.
std::string printable(std::string_view text) {
  std::string safe;
  // The bytes that a UTF-8 character still lacks. Outside one, 80 to 9f are Latin-1's controls.
  int lacking = 0;
  for (const unsigned char code : text) {
    const bool continues = lacking > 0 && code >= 0x80 && code < 0xc0;
    lacking = continues ? lacking - 1 : code >= 0xf0 ? 3 : code >= 0xe0 ? 2 : code >= 0xc2 ? 1 : 0;
    const bool is_c1 = code >= 0x80 && code < 0xa0 && (!continues || safe.back() == '\xc2');
    if (is_c1 && continues) safe.pop_back();
    if (!is_c1 && code != 0x7f && (code >= ' ' || code == '\n')) {
      safe += static_cast<char>(code);
      continue;
    }
    safe += fmt::format("{}{:02x}", continues || code == 0x7f ? "\\u00" : "\\x", code);
  }
  return safe;
}

/// A line that wraps could not be erased.
std::string_view cut_to_terminal(std::string_view line) {
  winsize size{};
  if (ioctl(STDERR_FILENO, TIOCGWINSZ, &size) != 0 || size.ws_col == 0) return line;
  return line.substr(0, size.ws_col - 1U);
}

/// A bar with the time left on a terminal, and a line a minute in a log.
class ProgressBar {
 public:
  void show(double done, Index frames) {
    if (frames == 0) return;
    const Clock::time_point now = Clock::now();
    if (!begun_) {
      begun_ = now;
      if (!on_terminal()) next_line_ = now + kLogInterval;
    }
    if (now < next_line_ || done <= 0) return;
    next_line_ = now + (on_terminal() ? kBarInterval : kLogInterval);

    const double part = std::min(done / static_cast<double>(frames), 1.0);
    const double left = std::chrono::duration<double>(now - *begun_).count() * (1 - part) / part;
    std::string line = fmt::format("{}%, ", std::floor(100 * part));
    if (frames > 1) line += fmt::format("{} of {} frames, ", std::floor(done), frames);
    line += (left < 60 ? fmt::format("{} s", std::ceil(left)) : describe_seconds(left)) + " left";
    if (!on_terminal()) return say(line);
    constexpr std::size_t kBarWidth = 28;
    const std::string bar(static_cast<std::size_t>(part * kBarWidth), '#');
    show_status(fmt::format("[{:.<{}}] {}", bar, kBarWidth, line));
  }

 private:
  using Clock = std::chrono::steady_clock;
  static constexpr std::chrono::milliseconds kBarInterval{100};
  static constexpr std::chrono::milliseconds kLogInterval{60'000};

  /// When set-up ended, which is left out of the estimate.
  std::optional<Clock::time_point> begun_;
  Clock::time_point next_line_;
};

}  // namespace

void print(std::string_view text) {
  if (!(std::cout << printable(text) << std::flush))
    throw StorageError("cannot write to standard output");
}

void say(std::string_view line) {
  const std::scoped_lock lock(terminal_mutex);
  std::cerr << std::string(status_line.empty() ? "" : kEraseLine) + printable(line) + "\n" +
                   status_line;
}

void note(std::string_view line) { say("note: " + std::string(line)); }
void warn(std::string_view line) { say("warning: " + std::string(line)); }

Progress console_progress() {
  catch_interrupts();
  const auto advance = [bar = ProgressBar()](double done, Index total) mutable {
    bar.show(done, total);
    return !interrupted();
  };
  const auto message = [](Severity severity, const std::string& line) {
    constexpr std::array kPrefixes{"", "note: ", "warning: ", "error: "};
    if (severity == Severity::info) show_status({});
    say(kPrefixes.at(static_cast<std::size_t>(severity)) + line);
  };
  return {advance, message, print};
}

void show_status(std::string_view line) {
  if (!on_terminal()) return;
  const std::scoped_lock lock(terminal_mutex);
  status_line = cut_to_terminal(line);
  std::cerr << std::string(kEraseLine) + status_line;
}

}  // namespace rldecon::app
