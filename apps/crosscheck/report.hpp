#pragma once

#include <cstdint>
#include <optional>

#include "src/crosscheck/verdict.hpp"

namespace rldecon::app {

/// The settings that a cross-check ran with.
struct CrosscheckTerms {
  PsfOptions psf;
  int steps = 1;
  double tolerance = 0;
  std::optional<std::uint64_t> seed;
};

void print_verdict(const crosscheck::Verdict& verdict, const CrosscheckTerms& terms);
void print_verdict_json(const crosscheck::Verdict& verdict, const CrosscheckTerms& terms);

}  // namespace rldecon::app
