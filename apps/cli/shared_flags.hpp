#pragma once

#include <string>
#include <vector>

#include "apps/cli/flags.hpp"
#include "rldecon/plan.hpp"

// Flags that mean the same in every subcommand. Each takes its default from the target's value.
namespace rldecon::app {

/// --device, and the flags of add_engine_flags. Also sends the library's warnings to stderr.
void add_device_flags(Flags& flags, Options& options);

/// --threads, --simd and --engine.
void add_engine_flags(Flags& flags, Options& options);

/// "cpu (its name; avx512, 8 threads): no CUDA driver is installed".
std::string describe(const EngineInfo& engine);

/// --model, --convention, --normalize, --psf-background, --psf-origin and --planes.
class PsfFlags {
 public:
  void declare(Flags& flags);
  /// The options for a PSF of `depth` planes, which an open range of --planes needs.
  [[nodiscard]] PsfOptions options(Index depth) const;
  /// Whether the flag called `name` ("--model", say) was given.
  [[nodiscard]] bool given(const std::string& name) const;

 private:
  PsfOptions options_;
  std::vector<IndexRange> planes_;
  std::vector<std::string> given_;
};

void add_boundary_flag(Flags& flags, Boundary& boundary);

}  // namespace rldecon::app
