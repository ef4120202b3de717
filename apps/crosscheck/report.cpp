#include "apps/crosscheck/report.hpp"

#include <algorithm>

#include "apps/cli/console.hpp"
#include "rldecon/version.hpp"
#include "src/job/report.hpp"
#include "src/job/wording.hpp"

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

}  // namespace rldecon::app
