#pragma once

#include <optional>

#include "src/solver/frame_inspector.hpp"
#include "src/solver/plan_internals.hpp"

namespace rldecon {

/// What a plan holds, and how a batch of frames goes through it.
struct Plan::State {
  /// The convolver's kernels are loaded next, and then come the solvers.
  State(PlanDesign its_design, const Options& options);
  void make_solvers(const std::vector<double>& gains, const Options& options);

  static constexpr const char* kNoEstimate = "the plan has no estimate: run or start it first";
  /// The solver of a frame of the last batch. Throws InputError unless it has an estimate.
  Solver& started_solver(Index frame);
  void require_idle() const;
  /// Readies the device to use the caller's memory.
  void admit(CardStackView stack, const std::string& what);

  /// Starts a solver on each frame, with one wait for the device. Returns why each could not be
  /// started, or nothing, and leaves the others in `started`.
  std::vector<std::string> start(std::span<const AnyStackView> frames, const RunOptions& options,
                                 std::span<const std::optional<float>> backgrounds = {});

  PsfOptions psf;
  PlanDesign design;
  Engine engine;
  RimInspector rim;
  std::optional<SolverSetup> setup;
  std::vector<std::unique_ptr<Solver>> solvers;
  std::vector<Solver*> started;
  bool running = false;

 private:
  void reserve(int frames);
};

}  // namespace rldecon
