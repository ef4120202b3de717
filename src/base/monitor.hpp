#pragma once

#include <exception>
#include <functional>
#include <mutex>
#include <set>
#include <string>
#include <string_view>

#include "rldecon/error.hpp"
#include "rldecon/stack.hpp"

namespace rldecon {

enum class Severity { info, note, warning, error };

/// How a run talks to whoever started it. Calls come from any of its threads, one at a time.
struct Progress {
  /// Told how many frames are done, parts of one included; `total` is 0 during
  /// set-up. Returning false cancels the run. With one device, it is called on the caller's thread.
  std::function<bool(double done, Index total)> advance = [](double, Index) { return true; };
  /// A line for the user.
  std::function<void(Severity, const std::string&)> message = [](Severity, const std::string&) {};
  /// A piece of the report that Job::json asks for, or of a dry run's text.
  std::function<void(std::string_view)> print = [](std::string_view) {};
  /// Each frame's input and output, as the report is printed. JSON cannot hold every file name.
  std::function<void(const std::string&, const std::string&)> name_files;
};

/// What the threads of a run share: the way to the caller, and the first error, which stops them.
class Monitor {
 public:
  explicit Monitor(Progress progress = {}) : progress_(std::move(progress)) {}

  [[nodiscard]] const Progress& progress() const { return progress_; }

  void tell(Severity severity, const std::string& line) {
    const std::scoped_lock lock(mutex_);
    // Every plan of a run would warn of the same things.
    if (severity != Severity::warning || warnings_.insert(line).second) {
      progress_.message(severity, line);
    }
  }
  void note(const std::string& line) { tell(Severity::note, line); }
  void warn(const std::string& line) { tell(Severity::warning, line); }

  /// 0 goes back to set-up.
  void expect(Index frames) {
    total_ = frames;
    if (frames == 0) done_ = 0;
  }
  /// Adds to the work done, in frames.
  void count(double frames) {
    const std::scoped_lock lock(mutex_);
    done_ += frames;
  }
  /// Tells the caller how far the run is. Throws Cancelled if it or another thread wants to stop.
  void poll() {
    const std::scoped_lock lock(mutex_);
    if (first_error_ || !progress_.advance(done_, total_)) throw Cancelled();
  }

  /// Tells the caller that all is done, which is too late to cancel.
  void conclude() const {
    if (total_ > 0) progress_.advance(static_cast<double>(total_), total_);
  }

  /// Runs `work`, and keeps what it throws for `rethrow`.
  template <class Work>
  void guard(const Work& work) noexcept {
    try {
      work();
    } catch (...) {
      const std::scoped_lock lock(mutex_);
      if (!first_error_) first_error_ = std::current_exception();
    }
  }
  /// Call once the threads have ended.
  void rethrow() const {
    if (first_error_) std::rethrow_exception(first_error_);
  }

 private:
  Progress progress_;
  std::mutex mutex_;
  std::set<std::string> warnings_;
  double done_ = 0;
  Index total_ = 0;
  std::exception_ptr first_error_;
};

}  // namespace rldecon
