#include "apps/crosscheck/report.hpp"

#include <algorithm>
#include <cmath>
#include <limits>

#include "apps/cli/console.hpp"
#include "rldecon/version.hpp"
#include "src/base/box.hpp"
#include "src/job/report.hpp"
#include "src/job/wording.hpp"
#include "src/picture/colours.hpp"

namespace rldecon::app {
namespace {

using crosscheck::Comparison;
using crosscheck::Finding;
using crosscheck::Side;
using crosscheck::Terms;
using crosscheck::Verdict;

/// Summarises the times of all steps but the first, which includes tracing and compiling.
verify::Summary warm_steps(const Side& side) {
  return verify::summarize({side.step_seconds.begin() + 1, side.step_seconds.end()});
}

Json json_of_side(const Side& side) {
  const bool timed = !side.step_seconds.empty();
  return {{"about", side.about},
          {"shape", json_of(side.volume.shape())},
          {"non_finite", side.non_finite},
          {"repeats", json_or_null(side.repeats)},
          {"first_step_seconds", timed ? Json(side.step_seconds.front()) : Json()},
          {"warm_step_seconds", timed ? json_of(warm_steps(side)) : Json()}};
}

Json json_of_comparison(const verify::Difference& difference) {
  return {{"relative_l2", difference.relative_l2},
          {"largest_error", difference.largest_error},
          {"largest_error_at", json_of(difference.largest_error_at)},
          {"worst_plane", difference.worst_plane},
          {"worst_plane_relative_l2", difference.worst_plane_relative_l2}};
}

Json json_of_diagnosis(const crosscheck::Diagnosis& diagnosis) {
  return {{"cause", to_string(diagnosis.cause)},
          {"explanation", diagnosis.explanation},
          {"shift", diagnosis.shift ? Json{diagnosis.shift->y, diagnosis.shift->x} : Json()},
          {"factor", json_or_null(diagnosis.factor)},
          {"residual", json_or_null(diagnosis.residual)}};
}

std::string text_of(const Side& side) {
  // A file name could hold control characters, so only the JSON gives it.
  std::string text = fmt::format("{:12}{}\n{:12}{} not finite", side.name,
                                 side.repeats ? side.about : "a saved output", "", side.non_finite);
  if (!side.repeats) return text + "\n";
  return text + fmt::format("; {} bit for bit; first step {}, then {}\n",
                            *side.repeats ? "repeats" : "DOES NOT repeat",
                            describe_seconds(side.step_seconds.front()),
                            describe_seconds(warm_steps(side).median));
}

std::string text_of(const Comparison& pair) {
  const verify::Difference& found = pair.difference;
  const Point at = found.largest_error_at;
  return fmt::format(
      "{:24}relative L2 {:.1e}; largest error {:.1e} at ({}, {}, {}); worst plane {} ({:.1e})\n",
      pair.actual + " vs " + pair.expected, found.relative_l2, found.largest_error, at.z, at.y,
      at.x, found.worst_plane, found.worst_plane_relative_l2);
}

std::string text_of(const Finding& finding) {
  const crosscheck::Diagnosis& found = finding.diagnosis;
  std::string text = fmt::format("Likely cause for {} ({}): {}.", finding.side,
                                 to_string(found.cause), found.explanation);
  if (found.factor) text += fmt::format(" It has a constant factor of {:g}.", *found.factor);
  if (found.residual) text += fmt::format(" That explains it to {:.1e}.", *found.residual);
  return text + "\n";
}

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

void print_verdict(const Verdict& verdict, const Terms& terms) {
  std::string text = fmt::format("{} at {} in the {} convention", counted(terms.steps, "step"),
                                 to_string(verdict.sides.back().volume.shape()),
                                 to_string(terms.options.psf.convention));
  if (terms.seed) text += fmt::format(", with inputs generated from seed {}", *terms.seed);
  text += "\n\n";
  for (const Side& side : verdict.sides) text += text_of(side);
  text += "\n";
  for (const Comparison& pair : verdict.comparisons) text += text_of(pair);
  text += fmt::format("\n{} the tolerance of {:.1e}.\n",
                      verdict.findings.empty() ? "AGREE within" : "DISAGREE by more than",
                      terms.tolerance);
  for (const std::string& side : verdict.off) {
    text += "Off: " + side + " is not within the tolerance of float64.\n";
  }
  for (const Finding& finding : verdict.findings) text += text_of(finding);
  print(text);
}

void print_verdict_json(const Verdict& verdict, const Terms& terms) {
  Json sides;
  for (const Side& side : verdict.sides) sides[side.name] = json_of_side(side);
  Json comparisons;
  for (const Comparison& pair : verdict.comparisons) {
    comparisons[pair.actual + "_vs_" + pair.expected] = json_of_comparison(pair.difference);
  }
  Json diagnoses = Json::object();
  for (const Finding& finding : verdict.findings) {
    diagnoses[finding.side] = json_of_diagnosis(finding.diagnosis);
  }
  print_json({{"version", version()},
              {"agree", verdict.findings.empty()},
              {"tolerance", terms.tolerance},
              {"shape", json_of(verdict.sides.back().volume.shape())},
              {"iterations", terms.steps},
              {"convention", to_string(terms.options.psf.convention)},
              {"normalize", to_string(terms.options.psf.normalize)},
              {"seed", json_or_null(terms.seed)},
              {"sides", sides},
              {"comparisons", comparisons},
              {"off", verdict.off},
              {"diagnoses", diagnoses}});
}

picture::Canvas difference_picture(const Verdict& verdict) {
  const StackView truth = verdict.sides.back().volume;
  std::vector<Panel> panels;
  panels.push_back(project_panel("float64", truth.shape, [&](Index i) { return truth.data[i]; }));
  float largest_error = 0;
  for (const Side& side : std::span(verdict.sides).first(verdict.sides.size() - 1)) {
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
