#pragma once

#include <sys/types.h>

#include <chrono>
#include <cstddef>
#include <optional>
#include <span>
#include <string>
#include <vector>

namespace rldecon::crosscheck {

/// A program that is talked to through its stdin and stdout, started without a shell. Dropping this
/// kills it and whatever it started.
///
/// If it ends or goes silent too early, calls throw InputError with the last line of its stderr, or
/// DeviceError if it was killed as the system does for want of memory.
class ChildProcess {
 public:
  /// The first argument is the program, looked up in $PATH. Throws InputError if it cannot start.
  /// `timeout_seconds` is the longest that it may go without reading its input or reporting.
  ChildProcess(const std::vector<std::string>& arguments, double timeout_seconds);
  ChildProcess(const ChildProcess&) = delete;
  ChildProcess& operator=(const ChildProcess&) = delete;
  ~ChildProcess();

  /// False if the child has stopped listening; what it said before can still be read.
  [[nodiscard]] bool write(std::span<const std::byte> bytes);
  void read(std::span<std::byte> bytes);
  /// The rest of the next line that starts with `mark`. Other lines count as its stderr.
  std::string read_line(const std::string& mark);

 private:
  void renew_deadline();
  /// Returns once the channel is ready for poll's `events`.
  void await(short events);
  std::size_t read_some(std::span<std::byte> bytes);
  void collect_messages();
  void remember(std::string_view messages);
  [[nodiscard]] bool has_ended() const;
  /// Kills its process group, and returns its wait status.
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
