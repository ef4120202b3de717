#include "src/picture/preview.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "src/picture/colours.hpp"

namespace rldecon::picture {
namespace {

constexpr Index kGutter = 10;
constexpr Index kCaptionHeight = kLetterHeight + 4;
/// Smaller volumes are enlarged by a whole factor, to at least this many pixels.
constexpr Index kSmallestView = 480;
/// Room for the key and its labels.
constexpr Index kNarrowestSheet = 240;
constexpr Index kPlotHeight = 140;
constexpr Index kLabelLetters = 8;
constexpr Index kLabelGap = 5;
constexpr Colour kCurve{255, 200, 60};

bool can_plot(double value) { return std::isfinite(value) && value > 0; }

Canvas depth_key(Index depth, Index width) {
  constexpr Index kBarHeight = 8;
  Canvas key(width, kBarHeight + kCaptionHeight);
  for (Index x = 0; x < width; ++x) {
    const Colour hue = depth_hue(static_cast<float>(x) / static_cast<float>(width - 1));
    key.line({x, kCaptionHeight}, {x, key.height() - 1}, hue);
  }
  const std::string last = std::to_string(depth - 1);
  key.text({0, 0}, "plane 0");
  key.text({width - std::ssize(last) * kLetterWidth, 0}, last);
  return key;
}

/// How many pixels the depth axis gets: true to scale, within what stays legible.
Index depth_extent(const Shape& volume, Index longest_drawn, double aspect) {
  if (volume.depth == 1) return 0;
  const double pixels_a_voxel = static_cast<double>(longest_drawn) /
                                static_cast<double>(std::max(volume.height, volume.width));
  const double true_extent =
      static_cast<double>(volume.depth) * pixels_a_voxel * (aspect > 0 ? aspect : 1);
  const auto longest = static_cast<double>(longest_drawn);
  return std::lround(std::clamp(true_extent, longest / 8, longest));
}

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
  canvas.text({0, top}, fmt::format("{:.2e}", highest));
  canvas.text({0, bottom - kLetterHeight}, fmt::format("{:.2e}", lowest));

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

Canvas draw_preview(const Projections& projections, const PreviewDetails& details) {
  const Projections::Views views = projections.views();
  const Index longest = std::max(views.top.width(), views.top.height());
  const Index zoom = (kSmallestView + longest - 1) / longest;
  const Index width = views.top.width() * zoom;
  const Index height = views.top.height() * zoom;
  const Index depth = depth_extent(projections.volume(), longest * zoom, details.depth_aspect);
  const Index sheet = std::max(width + (depth > 0 ? kGutter + depth : 0), kNarrowestSheet);

  struct Panel {
    Pixel corner;
    std::string caption;
    Canvas picture;
  };
  std::vector<Panel> panels;
  Index bottom = kGutter + (details.title.empty() ? 0 : kCaptionHeight + kGutter / 2);
  const auto add_below = [&](const std::string& caption, Canvas picture) {
    const Pixel corner{kGutter, bottom + (caption.empty() ? 0 : kCaptionHeight)};
    bottom = corner.y + picture.height() + kGutter;
    panels.push_back({corner, caption, std::move(picture)});
  };
  add_below("XY", views.top.resized(width, height));
  if (depth > 0) {
    const Pixel beside{2 * kGutter + width, panels.front().corner.y};
    panels.push_back({beside, "ZY", views.side.resized(depth, height)});
    add_below("XZ", views.front.resized(width, depth));
    add_below({}, depth_key(projections.volume().depth, sheet));
  }
  if (!details.divergence.empty()) add_below({}, plot_divergence(details.divergence, sheet));

  Canvas preview(sheet + 2 * kGutter, bottom);
  preview.text({kGutter, kGutter}, details.title);
  for (const Panel& panel : panels) {
    preview.text({panel.corner.x, panel.corner.y - kCaptionHeight}, panel.caption);
    preview.paste(panel.corner, panel.picture);
  }
  return preview;
}

Canvas side_by_side(std::span<const Canvas> pictures) {
  Index width = 0;
  Index height = 0;
  for (const Canvas& picture : pictures) {
    width += picture.width();
    height = std::max(height, picture.height());
  }
  Canvas row(width, height);
  Index left = 0;
  for (const Canvas& picture : pictures) {
    row.paste({left, 0}, picture);
    left += picture.width();
  }
  return row;
}

}  // namespace rldecon::picture
