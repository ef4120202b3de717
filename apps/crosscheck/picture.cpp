#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <limits>

#include "apps/crosscheck/report.hpp"
#include "src/base/box.hpp"
#include "src/picture/colours.hpp"

namespace rldecon::app {
namespace {

constexpr Index kPanelSide = 384;
constexpr Index kSideViewHeight = 96;
constexpr Index kPanelGap = 12;
constexpr Index kCaptionHeight = picture::kLetterHeight + 6;

struct Panel {
  std::string title;
  Stack from_above;
  Stack from_the_side;
  float largest = 0;
};

/// Makes the maximum projections of value(index). Voxels that share a pixel of the panel are also
/// combined by their maximum, so that a single bad voxel shows.
template <class Value>
Panel project_panel(std::string title, Shape shape, Value value) {
  const Shape reduced{std::min(shape.depth, kSideViewHeight), std::min(shape.height, kPanelSide),
                      std::min(shape.width, kPanelSide)};
  Panel panel{std::move(title), Stack({1, reduced.height, reduced.width}),
              Stack({1, reduced.depth, reduced.width})};
  const MutableStackView above = panel.from_above.mutable_view();
  const MutableStackView beside = panel.from_the_side.mutable_view();
  Index index = 0;
  for_each_point({{}, shape}, [&](Point at) {
    float level = std::abs(value(index++));
    if (std::isfinite(level)) {
      panel.largest = std::max(panel.largest, level);
    } else {
      level = std::numeric_limits<float>::infinity();
    }
    const Index x = at.x * reduced.width / shape.width;
    for (float* pixel : {&above(0, at.y * reduced.height / shape.height, x),
                         &beside(0, at.z * reduced.depth / shape.depth, x)}) {
      *pixel = std::max(*pixel, level);
    }
  });
  return panel;
}

}  // namespace

picture::Canvas difference_picture(const crosscheck::Verdict& verdict) {
  const StackView truth = verdict.sides.back().volume;
  std::vector<Panel> panels;
  panels.push_back(project_panel("float64", truth.shape, [&](Index i) { return truth.data[i]; }));
  float largest_error = 0;
  for (const crosscheck::Side& side : std::span(verdict.sides).first(verdict.sides.size() - 1)) {
    const float* voxels = side.volume.view().data;
    panels.push_back(project_panel(side.name + " - float64", truth.shape,
                                   [&](Index i) { return voxels[i] - truth.data[i]; }));
    largest_error = std::max(largest_error, panels.back().largest);
  }

  const Index height = std::clamp(kPanelSide * truth.shape.height / truth.shape.width,
                                  kSideViewHeight, 2 * kPanelSide);
  const Index top = kPanelGap + kCaptionHeight;
  const Index side_view_top = top + height + kPanelGap + kCaptionHeight;
  picture::Canvas canvas(kPanelGap + std::ssize(panels) * (kPanelSide + kPanelGap),
                         side_view_top + kSideViewHeight + kPanelGap);
  Index left = kPanelGap;
  for (const Panel& panel : panels) {
    const bool is_volume = &panel == &panels.front();
    const float white =
        std::max(is_volume ? panel.largest : largest_error, std::numeric_limits<float>::min());
    const auto scale = is_volume ? picture::grey : picture::heat;
    canvas.text({left, top - kCaptionHeight},
                fmt::format("{}, largest {:.3g}", panel.title, panel.largest));
    canvas.paste({left, top},
                 picture::paint(panel.from_above, white, scale).resized(kPanelSide, height));
    canvas.text({left, side_view_top - kCaptionHeight}, "x across, depth down");
    canvas.paste(
        {left, side_view_top},
        picture::paint(panel.from_the_side, white, scale).resized(kPanelSide, kSideViewHeight));
    left += kPanelSide + kPanelGap;
  }
  return canvas;
}

}  // namespace rldecon::app
