#pragma once

#include <sys/types.h>

#include <chrono>
#include <cstddef>
#include <optional>
#include <span>
#include <string>
#include <vector>

namespace rldecon::crosscheck {

/// A child program, started without a shell and connected through its stdin and stdout. Destroying
/// this object kills the child and every process that it started.
///
/// If the child ends too early or times out, calls throw InputError with the last line of its
/// stderr. They throw DeviceError if it got SIGKILL, which the system sends when memory runs out.
class ChildProcess {
 public:
  /// The first argument is the program, looked up in $PATH. Throws InputError if it cannot start.
  /// `timeout_seconds` is the longest that it may go without reading its input or reporting.
  ChildProcess(const std::vector<std::string>& arguments, double timeout_seconds);
  ChildProcess(const ChildProcess&) = delete;
  ChildProcess& operator=(const ChildProcess&) = delete;
  ~ChildProcess();

  /// Returns false if the child has stopped reading. Its earlier output can still be read.
  [[nodiscard]] bool write(std::span<const std::byte> bytes);
  void read(std::span<std::byte> bytes);
  /// Returns the rest of the next line that starts with `mark`. Other lines are kept with the
  /// child's stderr.
  std::string read_line(const std::string& mark);

 private:
  void renew_deadline() { last_progress_ = std::chrono::steady_clock::now(); }
  /// Returns once the channel is ready for poll's `events`.
  void await(short events);
  std::size_t read_some(std::span<std::byte> bytes);
  void collect_messages();
  void remember(std::string_view messages);
  [[nodiscard]] bool has_ended() const;
  /// Kills the child's process group, and returns the child's wait status.
  int reap();
  [[noreturn]] void throw_ended();
  [[nodiscard]] std::string last_words() const;

  std::string program_;
  double timeout_seconds_;
  std::chrono::steady_clock::time_point last_progress_;
  std::optional<pid_t> id_;
  int channel_ = -1;
  int stderr_ = -1;
  std::string messages_;
};

}  // namespace rldecon::crosscheck
