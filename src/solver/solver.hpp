#pragma once

#include <functional>
#include <optional>
#include <span>

#include "rldecon/options.hpp"
#include "src/device/device_array.hpp"
#include "src/device/host_pool.hpp"
#include "src/solver/measurement.hpp"
#include "src/solver/model_image.hpp"
#include "src/solver/reductions.hpp"
#include "src/solver/solver_setup.hpp"

namespace rldecon {

/// Throws InputError if `start` is a volume of another shape, which no solver may be given.
void check_start_shape(const Start& start, Shape volume);

/// Richardson-Lucy for one frame at a time, on any engine. A batch is a solver for each of its
/// frames, all of one setup. solver.cpp has the iteration, solver_start.cpp what precedes it, and
/// solver_access.cpp what callers read and apply.
class Solver {
 public:
  explicit Solver(SolverSetup& setup);
  Solver(const Solver&) = delete;
  Solver& operator=(const Solver&) = delete;

  /// These queue a frame, its sums and their download. They are apart so that a batch's sums can
  /// share launches. The first throws InputError.
  void load(const AnyStackView& frame, const Start& start, std::optional<float> background);
  void measure_frame();
  void fetch_totals() { totals_ = queue_totals(); }
  /// Once the device has been waited for, sets the first estimate for the frame that was loaded.
  /// Throws InputError.
  void start(const AnyStackView& frame, const Start& start);
  /// Queues the projections that the next iteration starts from, if they are still to do.
  static void ensure_projected(std::span<Solver* const> batch);
  /// Queues `count` iterations. With `last`, spares the projection that only another would use.
  static void iterate(std::span<Solver* const> batch, int count, bool last);
  /// Queues each result's total and, if that is tracked, its divergence.
  static void measure_results(std::span<Solver* const> batch);
  /// Queues a download of the run's scalars, without the frame's totals.
  std::shared_ptr<const kernels::FitState> queue_fit();
  /// Leaves the solver with no estimate to read or to carry on from.
  void discard_result();

  [[nodiscard]] bool started() const { return started_; }
  /// True if the estimate is zero because the frame is.
  [[nodiscard]] bool nothing_to_fit() const { return nothing_to_fit_; }
  [[nodiscard]] const Measurement& measurement() const { return measurement_; }

  void read_planes(Index z, Index count, float* host);
  /// Copies out A x + b, and leaves the run as it is. Waits.
  void read_model(float* host);
  /// Waits.
  void read_to_gpu(float* target);
  std::function<void()> read_async(float* host);
  [[nodiscard]] DeviceVolume result_in(const Box& box);
  Stack project(StackView volume);
  Stack back_project(StackView frame);

 private:
  /// Leaves the ratio in the model's image, and says what to do with its back-projection.
  Operands form_ratio();
  /// Leaves A x + b in the model's image on the frame. If a fast step went too far, this cuts the
  /// model back, and the same cut must then be applied to the volume.
  void form_model();
  /// Whether a step takes A'(M r) / A'M as 1 + A'(M r - M) / A'M. The float32 error of a small A'M
  /// is large, and the same in every iteration. This way it scales only the change, and does not
  /// compound. A step is exempt if r may be too small to take 1 from: after a bright start, or
  /// under a background far above the frame. Under a mask the two differ by more than rounding,
  /// since the weights are limited, and only the second leaves a voxel alone where r is 1.
  [[nodiscard]] bool offsets_ratio() const {
    if (setup_.limits_weights) return iterations_ > 0 || !starts_bright_;
    return weight_ != nullptr && !regularised_weight_ && iterations_ > 0 &&
           !measurement_.background_dominates();
  }
  void measure_fit();

  /// Queues a download of the scalars with the frame's totals, and without the history.
  std::shared_ptr<const kernels::FitState> queue_totals();
  [[nodiscard]] bool must_reweigh();
  /// Both return the volume's sum.
  double import_start(const PlaneSource& volume);
  /// From the device's own memory, in one pass. Nothing if it is elsewhere or may be wrong, which
  /// leaves it to import_start to copy it or name the fault.
  std::optional<double> import_start_in_place(const Start& start);
  [[nodiscard]] kernels::ImportVolume start_import() const;
  [[nodiscard]] kernels::FillActive flat(double level) const;
  void clear(float* volume);

  /// Takes the estimate back to where the last fast step was cut, if that is still to do.
  void apply_cut();
  void leave_nothing_to_cut() { device_.map(kernels::Fill{&fit_.data()->cut.taken, 1, 1}, {}); }
  /// The volume as the iterations so far leave it. It may queue work.
  [[nodiscard]] float* result();
  [[nodiscard]] StoredVolume readable_result();

  SolverSetup& setup_;
  ComputeDevice& device_;
  kernels::VolumeLayout layout_;
  Shape frame_;
  Shape volume_shape_;
  bool guarded_;
  bool fast_;

  Measurement measurement_;
  ModelImage model_;
  DeviceArray<kernels::FitState> fit_;
  HostPool<kernels::FitState> host_fits_;
  DeviceArray<float> estimate_;
  /// The rest are empty unless an option needs them.
  DeviceArray<float> own_weight_;
  /// Its own or the setup's.
  const float* weight_;
  DeviceArray<float> regularised_weight_;
  DeviceArray<float> previous_;
  /// The model that the last fast step started from.
  DeviceArray<float> last_model_;

  /// From `fetch_totals` until `start`.
  std::shared_ptr<const kernels::FitState> totals_;
  /// True if the weights are for a frame that left out no pixels of its own.
  bool weights_reusable_ = false;
  /// The light that the current estimate was fitted to, or 0 if there is none to carry on from.
  double fitted_light_ = 0;
  /// The least that a fast step leaves of a voxel.
  float voxel_floor_ = 0;
  int iterations_ = 0;
  /// True if the caller gave a start far brighter than the frame.
  bool starts_bright_ = false;
  bool started_ = false;
  bool nothing_to_fit_ = false;
  /// What the model's image holds of the estimate.
  enum class Image { nothing, projection, model };
  Image image_ = Image::nothing;
  /// True while the estimate still lies at the end of a fast step that may be cut back.
  bool awaits_cut_ = false;
};

}  // namespace rldecon
