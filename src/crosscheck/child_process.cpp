#include "src/crosscheck/child_process.hpp"

#include <fmt/format.h>
#include <poll.h>
#include <spawn.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <csignal>
#include <cstring>
#include <system_error>
#include <utility>

#include "rldecon/error.hpp"

namespace rldecon::crosscheck {
namespace {

/// A child that has ended is noticed within this time.
constexpr int kPollMilliseconds = 50;
/// A child's output closes a moment before it has an exit status, so this many polls wait for that.
constexpr int kPollsForExit = 40;
/// At most this many bytes are kept of the child's stderr, and of each line of its stdout.
constexpr std::size_t kBytesKept = 4096;

/// These are sockets and not pipes, because writing to a dead child must not raise SIGPIPE.
std::array<int, 2> connected_pair() {
  std::array<int, 2> ends{};
  if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends.data()) != 0) {
    throw DeviceError("cannot connect to a child process: " +
                      std::generic_category().message(errno));
  }
  return ends;
}

/// Starts the child in a process group of its own. Returns an errno, or 0 on success.
int spawn(std::vector<std::string> arguments, int channel, int messages, pid_t& id) {
  std::vector<char*> words(arguments.size() + 1);
  for (std::size_t i = 0; i < arguments.size(); ++i) words[i] = arguments[i].data();
  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  posix_spawn_file_actions_adddup2(&actions, channel, STDIN_FILENO);
  posix_spawn_file_actions_adddup2(&actions, channel, STDOUT_FILENO);
  posix_spawn_file_actions_adddup2(&actions, messages, STDERR_FILENO);
  posix_spawnattr_t attributes;
  posix_spawnattr_init(&attributes);
  posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETPGROUP);
  const int failure = posix_spawnp(&id, words[0], &actions, &attributes, words.data(), environ);
  posix_spawnattr_destroy(&attributes);
  posix_spawn_file_actions_destroy(&actions);
  return failure;
}

bool should_retry() { return errno == EAGAIN || errno == EINTR; }

}  // namespace

ChildProcess::ChildProcess(const std::vector<std::string>& arguments, double timeout_seconds)
    : program_(arguments.front()), timeout_seconds_(timeout_seconds) {
  const auto [channel, their_channel] = connected_pair();
  const auto [messages, their_messages] = connected_pair();
  const int failure = spawn(arguments, their_channel, their_messages, id_.emplace());
  close(their_channel);
  close(their_messages);
  if (failure != 0) {
    close(channel);
    close(messages);
    throw InputError("cannot start " + program_ + ": " + std::generic_category().message(failure) +
                     ". Name a Python that has TensorFlow with --python.");
  }
  channel_ = channel;
  stderr_ = messages;
}

ChildProcess::~ChildProcess() {
  reap();
  close(channel_);
  if (stderr_ >= 0) close(stderr_);
}

bool ChildProcess::write(std::span<const std::byte> bytes) {
  while (!bytes.empty()) {
    renew_deadline();
    await(POLLOUT);
    const ssize_t sent = send(channel_, bytes.data(), bytes.size(), MSG_NOSIGNAL | MSG_DONTWAIT);
    if (sent < 0 && !should_retry()) return false;
    if (sent > 0) bytes = bytes.subspan(sent);
  }
  return true;
}

void ChildProcess::read(std::span<std::byte> bytes) {
  while (!bytes.empty()) {
    renew_deadline();
    bytes = bytes.subspan(read_some(bytes));
  }
}

std::string ChildProcess::read_line(const std::string& mark) {
  renew_deadline();
  std::string line;
  while (true) {
    std::byte next{};  // one at a time, since raw samples may follow the line
    if (read_some({&next, 1}) == 0) continue;
    if (static_cast<char>(next) != '\n') {
      if (line.size() < kBytesKept) line += static_cast<char>(next);
    } else if (line.starts_with(mark)) {
      return line.substr(mark.size());
    } else {
      remember(line + "\n");
      line.clear();
    }
  }
}

void ChildProcess::await(short events) {
  while (true) {
    const std::chrono::duration<double> waited = std::chrono::steady_clock::now() - last_progress_;
    if (waited.count() > timeout_seconds_) {
      throw InputError(
          fmt::format("{} did not answer within {:g} s, and was stopped. If it is only slow, raise "
                      "--timeout.{}",
                      program_, timeout_seconds_, last_words()));
    }
    // A process that the child started can hold the channel open after the child has gone.
    const bool ended = has_ended();
    std::array<pollfd, 2> watched{{{channel_, events, 0}, {stderr_, POLLIN, 0}}};
    poll(watched.data(), watched.size(), kPollMilliseconds);
    if (watched[1].revents != 0) collect_messages();
    if (watched[0].revents != 0) return;
    if (ended) throw_ended();
  }
}

std::size_t ChildProcess::read_some(std::span<std::byte> bytes) {
  await(POLLIN);
  const ssize_t received = recv(channel_, bytes.data(), bytes.size(), MSG_DONTWAIT);
  if (received > 0) return received;
  if (received < 0 && should_retry()) return 0;
  throw_ended();
}

void ChildProcess::collect_messages() {
  constexpr std::size_t kMoreThanASocketHolds = std::size_t{1} << 19;
  std::string text(kMoreThanASocketHolds, '\0');
  const ssize_t received = recv(stderr_, text.data(), text.size(), MSG_DONTWAIT);
  if (received > 0) remember({text.data(), static_cast<std::size_t>(received)});
  if (received == 0) close(std::exchange(stderr_, -1));
}

void ChildProcess::remember(std::string_view messages) {
  messages_ += messages;
  if (messages_.size() > kBytesKept) messages_.erase(0, messages_.size() - kBytesKept);
}

// This does not reap the child, so its process ID cannot be reused before its group is killed.
bool ChildProcess::has_ended() const {
  siginfo_t info{};
  return waitid(P_PID, id_.value(), &info, WEXITED | WNOHANG | WNOWAIT) != 0 || info.si_pid != 0;
}

int ChildProcess::reap() {
  int status = 0;
  if (!id_) return status;
  const pid_t id = *std::exchange(id_, std::nullopt);
  kill(-id, SIGKILL);
  while (waitpid(id, &status, 0) < 0 && errno == EINTR) {
  }
  return status;
}

void ChildProcess::throw_ended() {
  for (int polls = 0; polls < kPollsForExit && !has_ended(); ++polls) {
    poll(nullptr, 0, kPollMilliseconds);
  }
  if (stderr_ >= 0) collect_messages();
  if (!has_ended())
    throw InputError(program_ + " closed its output without a result." + last_words());
  const int status = reap();
  if (!WIFSIGNALED(status)) {
    throw InputError(program_ + " ended without a result, with exit status " +
                     std::to_string(WEXITSTATUS(status)) + "." + last_words());
  }
  if (WTERMSIG(status) == SIGKILL) {
    throw DeviceError(program_ + " was killed, most likely for want of memory." + last_words());
  }
  throw InputError(program_ + " crashed with signal " + std::to_string(WTERMSIG(status)) + " (" +
                   strsignal(WTERMSIG(status)) + ")." + last_words());
}

std::string ChildProcess::last_words() const {
  const std::string text = messages_.substr(0, messages_.find_last_not_of(" \t\r\n") + 1);
  return text.empty() ? "" : " Its last message: " + text.substr(text.find_last_of('\n') + 1);
}

}  // namespace rldecon::crosscheck
