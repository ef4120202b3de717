#pragma once

#include <atomic>
#include <chrono>
#include <filesystem>
#include <memory>
#include <mutex>
#include <string>
#include <thread>

namespace rldecon::io {

/// Stands in for a lock on a file system that has none. The file `NAME.owner` says which process
/// writes NAME, and changes every second to show other machines that it lives. A process that has
/// died, or has been silent for ten seconds on another machine, loses its lease to the next.
class Lease {
 public:
  /// Nothing if a living process has the lease on `file`. Errors call it `name`.
  static std::shared_ptr<Lease> take(const std::filesystem::path& file, const std::string& name);
  /// Whether a process has the lease, or died with it.
  static bool exists(const std::filesystem::path& file);

  Lease(std::filesystem::path note, std::string holder);
  ~Lease();

  /// False once another process has taken over. While the lease is fresh, it reads no file.
  [[nodiscard]] bool is_held();

 private:
  bool renew();

  std::filesystem::path note_;
  std::string holder_;
  std::mutex turn_;
  std::uint64_t renewals_ = 0;
  std::atomic<std::chrono::steady_clock::time_point> renewed_;
  std::jthread renewer_;
};

}  // namespace rldecon::io
