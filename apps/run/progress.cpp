#include "apps/run/progress.hpp"

#include <algorithm>
#include <cmath>
#include <string>

#include "apps/cli/console.hpp"

namespace rldecon::app {
namespace {

constexpr std::chrono::milliseconds kBarInterval{100};
constexpr std::chrono::milliseconds kLogInterval{60'000};

std::string bar_of(double part) {
  constexpr std::size_t kBarWidth = 28;
  std::string bar(static_cast<std::size_t>(part * kBarWidth), '#');
  bar.resize(kBarWidth, '.');
  return "[" + bar + "] ";
}

}  // namespace

Progress::~Progress() { show_status({}); }

void Progress::begin() {
  const std::scoped_lock lock(mutex_);
  if (done_ > 0) return;
  begun_ = Clock::now();
  if (!on_terminal()) next_line_ = begun_ + kLogInterval;
}

void Progress::advance(double frames) {
  const std::scoped_lock lock(mutex_);
  done_ += frames;
  const Clock::time_point now = Clock::now();
  if (now < next_line_ || done_ <= 0) return;
  next_line_ = now + (on_terminal() ? kBarInterval : kLogInterval);

  const double part = std::min(done_ / static_cast<double>(frames_), 1.0);
  const double left = std::chrono::duration<double>(now - begun_).count() * (1 - part) / part;
  std::string line = fixed(std::floor(100 * part), 0) + "%, ";
  if (frames_ > 1)
    line += std::to_string(finished_) + " of " + std::to_string(frames_) + " frames, ";
  line += (left < 60 ? fixed(std::ceil(left), 0) + " s" : describe_seconds(left)) + " left";
  if (on_terminal()) {
    show_status(bar_of(part) + line);
  } else {
    say(line);
  }
}

void Progress::count_finished_frame() {
  const std::scoped_lock lock(mutex_);
  ++finished_;
}

}  // namespace rldecon::app
