#include "apps/crosscheck/report.hpp"

#include <iomanip>
#include <sstream>

#include "apps/cli/console.hpp"
#include "rldecon/version.hpp"
#include "src/job/report.hpp"
#include "src/job/wording.hpp"

namespace rldecon::app {
namespace {

using crosscheck::Comparison;
using crosscheck::Finding;
using crosscheck::Side;

/// All but the very first step, which pays for tracing and compiling.
verify::Summary warm_steps(const Side& side) {
  return verify::summarize({side.step_seconds.begin() + 1, side.step_seconds.end()});
}

Index non_finite_in(const Side& side, const crosscheck::Verdict& verdict) {
  for (const Comparison& pair : verdict.comparisons) {
    if (pair.actual == side.name) return pair.difference.non_finite_actual;
  }
  return verdict.comparisons.back().difference.non_finite_expected;
}

template <class Value>
Json json_or_null(const std::optional<Value>& value) {
  return value ? Json(*value) : Json();
}

Json json_of_side(const Side& side, const crosscheck::Verdict& verdict) {
  const bool timed = !side.step_seconds.empty();
  return {{"about", side.about},
          {"shape", json_of(side.volume.shape())},
          {"non_finite", non_finite_in(side, verdict)},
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

void write_side(std::ostream& text, const Side& side, const crosscheck::Verdict& verdict) {
  constexpr int kNameColumn = 12;
  // A file name could hold control characters, so only the JSON gives it.
  text << std::setw(kNameColumn) << side.name << (side.repeats ? side.about : "a saved output")
       << "\n"
       << std::setw(kNameColumn) << "" << non_finite_in(side, verdict) << " not finite";
  if (side.repeats) {
    text << "; " << (*side.repeats ? "repeats" : "DOES NOT repeat") << " bit for bit; first step "
         << describe_seconds(side.step_seconds.front()) << ", then "
         << describe_seconds(warm_steps(side).median);
  }
  text << "\n";
}

void write_comparison(std::ostream& text, const Comparison& pair) {
  constexpr int kPairColumn = 24;
  const verify::Difference& difference = pair.difference;
  const Point at = difference.largest_error_at;
  text << std::setw(kPairColumn) << pair.actual + " vs " + pair.expected << "relative L2 "
       << difference.relative_l2 << "; largest error " << difference.largest_error << " at ("
       << at.z << ", " << at.y << ", " << at.x << "); worst plane " << difference.worst_plane
       << " (" << difference.worst_plane_relative_l2 << ")\n";
}

void write_finding(std::ostream& text, const Finding& finding) {
  const crosscheck::Diagnosis& diagnosis = finding.diagnosis;
  text << "Likely cause for " << finding.side << " (" << to_string(diagnosis.cause)
       << "): " << diagnosis.explanation << ".";
  if (diagnosis.factor) {
    std::ostringstream factor;
    factor << *diagnosis.factor;
    text << " It has a constant factor of " << factor.str() << ".";
  }
  if (diagnosis.residual) text << " That explains it to " << *diagnosis.residual << ".";
  text << "\n";
}

}  // namespace

void print_verdict(const crosscheck::Verdict& verdict, const CrosscheckTerms& terms) {
  std::ostringstream text;
  text << std::left << std::scientific << std::setprecision(1) << terms.steps
       << (terms.steps == 1 ? " step" : " steps") << " at "
       << to_string(verdict.sides.back().volume.shape()) << " in the "
       << to_string(terms.psf.convention) << " convention";
  if (terms.seed) text << ", with inputs generated from seed " << *terms.seed;
  text << "\n\n";
  for (const Side& side : verdict.sides) write_side(text, side, verdict);
  text << "\n";
  for (const Comparison& pair : verdict.comparisons) write_comparison(text, pair);
  text << "\n"
       << (verdict.agree ? "AGREE within" : "DISAGREE by more than") << " the tolerance of "
       << terms.tolerance << ".\n";
  for (const std::string& side : verdict.off) {
    text << "Off: " << side << " is not within the tolerance of float64.\n";
  }
  for (const Finding& finding : verdict.findings) write_finding(text, finding);
  print(text.str());
}

void print_verdict_json(const crosscheck::Verdict& verdict, const CrosscheckTerms& terms) {
  Json sides;
  for (const Side& side : verdict.sides) sides[side.name] = json_of_side(side, verdict);
  Json comparisons;
  for (const Comparison& pair : verdict.comparisons) {
    comparisons[pair.actual + "_vs_" + pair.expected] = json_of_comparison(pair.difference);
  }
  Json diagnoses = Json::object();
  for (const Finding& finding : verdict.findings) {
    diagnoses[finding.side] = json_of_diagnosis(finding.diagnosis);
  }
  print_json({{"version", version()},
              {"agree", verdict.agree},
              {"tolerance", terms.tolerance},
              {"shape", json_of(verdict.sides.back().volume.shape())},
              {"iterations", terms.steps},
              {"convention", to_string(terms.psf.convention)},
              {"normalize", to_string(terms.psf.normalize)},
              {"seed", json_or_null(terms.seed)},
              {"sides", sides},
              {"comparisons", comparisons},
              {"off", verdict.off},
              {"diagnoses", diagnoses}});
}

}  // namespace rldecon::app
