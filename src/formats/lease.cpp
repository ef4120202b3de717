#include "src/formats/lease.hpp"

#include <fcntl.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <condition_variable>
#include <csignal>
#include <fstream>
#include <random>
#include <sstream>

#include "src/formats/file.hpp"

namespace rldecon::io {
namespace {

constexpr std::chrono::milliseconds kRenewal{1000};
constexpr std::chrono::milliseconds kSilence = 10 * kRenewal;

std::filesystem::path note_of(const std::filesystem::path& file) {
  return file.string() + ".owner";
}

/// It opens the file each time, which is when NFS looks for changes.
std::string first_line(const std::filesystem::path& path) {
  std::array<char, 1024> line{};
  std::ifstream(path).getline(line.data(), line.size());
  return line.data();
}

/// Equal for processes that know each other by the same numbers, which those of two containers do
/// not.
std::string this_machine() {
  std::error_code ignored;
  return first_line("/proc/sys/kernel/random/boot_id") + "@" +
         std::filesystem::read_symlink("/proc/self/ns/pid", ignored).string();
}

/// Tells a process from a later one with its number. Empty if it has ended.
std::string start_time(pid_t process) {
  const std::string status = first_line("/proc/" + std::to_string(process) + "/stat");
  std::istringstream fields(status.substr(status.rfind(')') + 1));
  std::string field;
  if (fields >> field && field == "Z") return {};
  for (int number = 4; number <= 22; ++number) fields >> field;  // See proc(5).
  return field;
}

bool holder_lives(const std::filesystem::path& note, const std::string& seen) {
  std::string machine;
  std::string started;
  pid_t process = 0;
  std::istringstream(seen) >> machine >> process >> started;
  // Another user's process may be hidden, and is then watched like one on another machine.
  if (machine == this_machine() && machine != "@" && process > 0 &&
      (::kill(process, 0) == 0 || errno == ESRCH)) {
    return start_time(process) == started;
  }
  // Waiting needs no agreement between two machines' clocks.
  for (std::chrono::milliseconds waited{}; waited < kSilence; waited += kRenewal / 10) {
    std::this_thread::sleep_for(kRenewal / 10);
    if (first_line(note) != seen) return true;
  }
  return false;
}

/// False, with errno set, if it fails. A line never gets shorter, so nothing is truncated.
bool write_note(const std::filesystem::path& note, int flags, const std::string& line) {
  const File file(::open(note.c_str(), O_WRONLY | O_CLOEXEC | O_NOFOLLOW | flags, 0666), note);
  return file.descriptor() >= 0 &&
         ::pwrite(file.descriptor(), line.data(), line.size(), 0) == std::ssize(line);
}

bool take_note(const std::filesystem::path& note, const std::string& holder,
               const std::string& name) {
  if (write_note(note, O_CREAT | O_EXCL, holder)) return true;
  if (errno != EEXIST) throw_write_error(name, errno);
  const std::string seen = first_line(note);
  if (::access(note.c_str(), F_OK) != 0 || holder_lives(note, seen)) return false;
  // Of several that find the holder dead, the one that makes this second note succeeds it.
  const std::filesystem::path heir = note.string() + "+";
  if (!take_note(heir, holder, name)) return false;
  if (first_line(note) == seen && ::rename(heir.c_str(), note.c_str()) == 0) return true;
  ::unlink(heir.c_str());
  return false;
}

}  // namespace

std::shared_ptr<Lease> Lease::take(const std::filesystem::path& file, const std::string& name) {
  const std::string holder = this_machine() + " " + std::to_string(::getpid()) + " " +
                             start_time(::getpid()) + " " + std::to_string(std::random_device()()) +
                             " ";
  if (!take_note(note_of(file), holder, name)) return nullptr;
  return std::make_shared<Lease>(note_of(file), holder);
}

bool Lease::exists(const std::filesystem::path& file) {
  return ::access(note_of(file).c_str(), F_OK) == 0;
}

Lease::Lease(std::filesystem::path note, std::string holder)
    : note_(std::move(note)),
      holder_(std::move(holder)),
      renewed_(std::chrono::steady_clock::now()),
      renewer_([this](const std::stop_token& stop) {
        std::mutex mutex;
        std::unique_lock lock(mutex);
        std::condition_variable_any alarm;
        while (!alarm.wait_for(lock, stop, kRenewal, [&] { return stop.stop_requested(); }))
          renew();
      }) {}

Lease::~Lease() {
  renewer_ = {};
  if (first_line(note_).starts_with(holder_)) ::unlink(note_.c_str());
}

bool Lease::is_held() {
  // Half of the silence is left for the write that follows.
  return std::chrono::steady_clock::now() - renewed_.load() < kSilence / 2 || renew();
}

bool Lease::renew() {
  const std::lock_guard lock(turn_);
  const auto now = std::chrono::steady_clock::now();
  const bool held = first_line(note_).starts_with(holder_) &&
                    write_note(note_, 0, holder_ + std::to_string(++renewals_));
  renewed_ = held ? now : now - kSilence;
  return held;
}

}  // namespace rldecon::io
