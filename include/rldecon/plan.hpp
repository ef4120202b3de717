#pragma once

#include <cstddef>
#include <functional>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "rldecon/options.hpp"
#include "rldecon/spectrum.hpp"
#include "rldecon/stack.hpp"

namespace rldecon {

/// What a plan does and takes.
struct PlanOutline {
  /// The shape of the result.
  Shape volume;
  /// Where the result's first voxel lies in the frame: not 0 with a support or a crop.
  Point corner;
  /// The size of the transform.
  Shape grid;
  /// Never automatic.
  Boundary boundary = Boundary::wrap;
  /// The least memory that the plan needs on its device: for Options::batch frames, or else for
  /// one.
  std::size_t bytes = 0;
  /// How many lenslet views it convolves, or 0 for the full grid.
  Index views = 0;
  /// The most frames that Plan::run_batch takes.
  int batch = 1;
};

/// Checks shapes and options as a plan would, without allocating. Throws InputError. It cannot see
/// the PSF's zeros, so it describes the full grid. The plan itself may have a smaller grid, or
/// views.
PlanOutline outline_plan(Shape psf, Shape frame, const Options& options);

/// The device and engine that a plan runs on.
struct EngineInfo {
  DeviceChoice device;
  /// "avx512", "avx2", "portable", "cufft" or "fused".
  std::string name;
  /// Why this engine, where there was a choice to make.
  std::string reason;
  int threads = 0;
  /// The memory that the plan holds on its device.
  std::size_t bytes = 0;
};

struct RunResult {
  /// Fewer than asked for if the run stopped early or the frame was dark.
  int iterations = 0;
  /// Element i is the I-divergence after i iterations. Empty unless it is tracked.
  std::vector<double> divergence;
  /// The background level, or the mean of a background image.
  double background = 0;
  Index saturated_pixels = 0;
};

/// The result or error of one frame of a batch.
struct FrameOutcome {
  RunResult result;
  /// What `run` would have thrown as InputError for this frame, or empty if it has a volume.
  std::string error;
};

/// Deconvolves any number of frames of one shape with one PSF.
///
/// A plan owns the PSF's spectrum, the estimate and all scratch memory, on its device. Use it from
/// one thread at a time; separate plans are independent.
class Plan {
 public:
  /// `frame` has depth 1 for a light field. The PSF is read only during the call.
  /// Throws InputError, DeviceError and OutOfMemory.
  Plan(const PlaneSource& psf, Shape frame, const Options& options = {});
  Plan(StackView psf, Shape frame, const Options& options = {});
  /// Takes the PSF options from `spectrum`, in place of `options.psf`.
  Plan(const SpectrumSource& spectrum, Shape frame, const Options& options = {});
  Plan(Plan&& other) noexcept;
  Plan& operator=(Plan&& other) noexcept;
  ~Plan();

  [[nodiscard]] const PlanOutline& outline() const;
  [[nodiscard]] Shape volume_shape() const { return outline().volume; }
  [[nodiscard]] EngineInfo engine() const;
  /// The PSF pixel taken as the origin, whether given, found or the convention's.
  [[nodiscard]] Point psf_origin() const;

  /// Deconvolves `frame` and waits for it. The result stays on the device until it is read.
  /// Throws InputError if the frame or the result is not finite; the plan stays usable.
  RunResult run(StackView frame, const RunOptions& options = {});
  /// The same for a frame on the plan's GPU. Only an automatic background copies it to the host.
  RunResult run(CardStackView frame, const RunOptions& options = {});

  /// Deconvolves up to outline().batch frames together, which on views is faster than one by one.
  /// Each gets the bits that `run` gives it, and a bad one fails alone. Their volumes are read by
  /// their places in `frames`. A warm start takes only one frame.
  std::vector<FrameOutcome> run_batch(const std::vector<AnyStackView>& frames,
                                      const RunOptions& options = {});

  /// `run` in steps. `iterate` only queues work on a GPU, and neither allocates nor checks.
  void start(StackView frame, const Start& start = {});
  void start(CardStackView frame, const Start& start = {});
  void start_batch(const std::vector<AnyStackView>& frames, const Start& start = {});
  void iterate(int count = 1);
  void synchronize();

  /// These wait for queued work and copy out the current estimate, of one frame of a batch.
  void read_plane(Index z, std::span<float> plane, Index frame = 0);
  void read_volume(MutableStackView volume, Index frame = 0);
  void read_volume(MutableCardStackView volume, Index frame = 0);
  [[nodiscard]] Stack volume(Index frame = 0);
  /// Serves the current estimate through read_plane. The plan must outlive the result.
  [[nodiscard]] PlaneSource volume_planes(Index frame = 0);

  /// Starts a copy that later runs do not disturb, and returns a function that waits for it. That
  /// function may be called from any thread while the plan lives; until it returns, `volume` must
  /// stay alive and untouched. Overlaps only with Options::overlap_transfers and a host_stack.
  [[nodiscard]] std::function<void()> read_volume_async(MutableStackView volume, Index frame = 0);
  /// Uninitialised memory that this plan's device copies fastest: pinned, for a GPU.
  [[nodiscard]] Stack host_stack(Shape shape);

  /// A x and the convention's back-projection, on volumes of volume_shape(). Both overwrite the
  /// estimate, and ignore background and mask.
  [[nodiscard]] Stack project(StackView volume);
  [[nodiscard]] Stack back_project(StackView frame);

 private:
  friend struct PlanInternals;
  struct State;
  explicit Plan(std::unique_ptr<State> state);
  std::unique_ptr<State> state_;
};

/// Plans, runs and reads one frame.
Stack deconvolve(StackView frame, StackView psf, const Options& options = {},
                 const RunOptions& run = {});

}  // namespace rldecon
