#pragma once

#include <cstddef>
#include <cstdint>
#include <map>
#include <set>
#include <string>

// How tests set up the CUDA test double and see what it saw. It enforces these rules:
//
// Memory   New memory reads as NaN. The host crashes if it touches device memory. A pointer knows
//          its GPU. Capacity is capped, and any allocation can be made to fail.
// Kernels  Blocks and threads run in shuffled order, as fibers at barriers. Accesses that are out
//          of bounds, misaligned, or to the host or another GPU are sticky faults, as is a barrier
//          that only some threads reach. Shared memory starts as NaN. The limits on grids, blocks
//          and shared memory are the GPU model's.
// Streams  Work runs as late as stream order allows, so a missing wait or an early touch of pinned
//          memory gives a wrong answer.
// Graphs   Stream capture is refused, since it makes cudaDeviceSynchronize fail in the program's
//          other threads.
// cuFFT    FFTW plus noise of 3e-7, which repeats for one plan, at any place in its batch. A C2R
//          input must be Hermitian and is destroyed. Data must be 8-byte aligned and in bounds, and
//          work areas large enough and not raced for.
// Thrust   Runs on its host back end, and counts as an allocation and a wait.
namespace cuda_double {

struct Settings {
  // Four come from RLDECON_DOUBLE_CARDS, _MEMORY (bytes), _MODEL ("sm_90") and _BUSY where those
  // are set, so that tests of the command line can choose them too.
  int gpus = 1;
  std::size_t memory = std::size_t{4} << 30;
  /// Compute capability times ten. It decides the limit on shared memory.
  int architecture = 75;
  /// As cudaDriverGetVersion gives it; 0 is no driver.
  int driver_version = 99000;
  bool cufft_installed = true;
  /// Unless it is negative, every GPU is in exclusive-process mode, and other processes have this
  /// many of the first.
  int busy_gpus = -1;

  /// A plan's work area, against the size of its spectra.
  double work_area_share = 1;
  /// Added to every transform, against its root mean square.
  double transform_noise = 3e-7;
  /// The allocation of device memory that fails, counting from 1; 0 is none.
  std::int64_t failing_allocation = 0;

  /// The test double has no speed. Its clock advances by one for a launch, and this for a
  /// transform.
  float transform_ticks = 1;
  /// And this after each wait of the host, for which the GPU has nothing to do.
  float idle_ticks = 0;

  /// Fills the traffic counters, which slows kernels down several times.
  bool count_traffic = false;
  /// Above 1, results are garbage, but a full-size job can be planned and counted in seconds: only
  /// one block in this many runs, the counts are scaled up, and only small copies are made.
  unsigned block_sampling = 1;
  /// Follows how far into allocations of at least this many bytes the kernels reach.
  std::size_t watched_bytes = SIZE_MAX;
};

struct Counters {
  std::int64_t allocations = 0;
  /// Calls that made the host wait.
  std::int64_t synchronizations = 0;
  /// Kernels and transforms that ran.
  std::int64_t kernels = 0;
  std::int64_t transforms = 0;
  /// Copied between the host and a GPU, either way.
  std::int64_t bytes_across = 0;
  std::int64_t bytes_downloaded = 0;

  /// What warps asked of global memory through load and store, in whole 32-byte sectors. There is
  /// no model of the caches, and no sight of the solver's pointwise operations or of cuFFT.
  std::int64_t global_bytes = 0;
  /// Warp accesses that took more sectors than their bytes need, allowing one for misalignment.
  std::int64_t uncoalesced = 0;
  /// Extra passes that warps needed because threads met in a bank of shared memory.
  std::int64_t bank_conflicts = 0;

  /// For each line of source and watched allocation, the furthest access as a share of the whole.
  std::map<std::pair<int, std::uintptr_t>, double> reach;
  /// The GPUs that have been selected, which takes one in exclusive-process mode.
  std::set<int> claimed_gpus;
};

Settings default_settings();

/// Drops queued work, faults and counts. Handles that are still open stay valid.
void reset(const Settings& settings = default_settings());
/// Changes settings and nothing else.
void configure(const Settings& settings);
Counters counters();

/// Allocations, streams, events and plans that have not been released.
std::int64_t open_handles();
/// The first rule that was broken since reset, or empty.
std::string violation();

}  // namespace cuda_double
