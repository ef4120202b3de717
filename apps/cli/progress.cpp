#include "apps/cli/progress.hpp"

#include <algorithm>
#include <cmath>
#include <string>

#include "apps/cli/console.hpp"
#include "src/job/wording.hpp"

namespace rldecon::app {
namespace {

constexpr std::chrono::milliseconds kBarInterval{100};
constexpr std::chrono::milliseconds kLogInterval{60'000};

}  // namespace

void ProgressBar::show(double done, Index frames) {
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

}  // namespace rldecon::app
