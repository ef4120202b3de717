#include "src/picture/plot.hpp"

#include <algorithm>
#include <cmath>
#include <iomanip>
#include <optional>
#include <sstream>

namespace rldecon::picture {
namespace {

constexpr Index kPlotHeight = 140;
constexpr Index kLabelLetters = 8;
constexpr Index kLabelGap = 5;
constexpr Colour kCurve{255, 200, 60};

std::string scientific(double number) {
  std::ostringstream text;
  text << std::scientific << std::setprecision(2) << number;
  return text.str();
}

bool can_plot(double value) { return std::isfinite(value) && value > 0; }

}  // namespace

Canvas plot_divergence(std::span<const double> divergence, Index width) {
  Canvas canvas(width, kPlotHeight);
  const Index left = kLabelLetters * kLetterWidth + kLabelGap;
  const Index right = width - 1;
  const Index top = kLetterHeight + kLabelGap;
  const Index bottom = kPlotHeight - top;
  const Index last = std::max<Index>(std::ssize(divergence) - 1, 1);
  const std::string last_label = "iteration " + std::to_string(last);
  canvas.text({left, 0}, "I-divergence (log scale)");
  canvas.text({left, bottom + kLabelGap}, "0");
  canvas.text({width - std::ssize(last_label) * kLetterWidth, bottom + kLabelGap}, last_label);
  canvas.line({left, top}, {left, bottom}, kFaintInk);
  canvas.line({left, bottom}, {right, bottom}, kFaintInk);

  std::vector<double> plotted;
  std::ranges::copy_if(divergence, std::back_inserter(plotted), can_plot);
  if (plotted.empty()) return canvas;
  const auto [lowest, highest] = std::ranges::minmax(plotted);
  canvas.text({0, top}, scientific(highest));
  canvas.text({0, bottom - kLetterHeight}, scientific(lowest));

  std::optional<Pixel> previous;
  for (Index iteration = 0; iteration < std::ssize(divergence); ++iteration) {
    const double value = divergence[static_cast<std::size_t>(iteration)];
    if (!can_plot(value)) continue;
    const double fall =
        highest > lowest ? std::log(highest / value) / std::log(highest / lowest) : 0;
    const Pixel point{left + (right - left) * iteration / last,
                      top + std::lround(fall * static_cast<double>(bottom - top - 1))};
    canvas.line(previous.value_or(point), point, kCurve);
    previous = point;
  }
  return canvas;
}

}  // namespace rldecon::picture
