#pragma once

#include <functional>
#include <optional>
#include <vector>

#include "rldecon/options.hpp"
#include "src/convolve/convolver.hpp"
#include "src/device/device_array.hpp"
#include "src/device/host_pool.hpp"
#include "src/solver/fast_method.hpp"
#include "src/solver/geometry.hpp"
#include "src/solver/measurement.hpp"
#include "src/solver/model_image.hpp"
#include "src/solver/reductions.hpp"
#include "src/solver/volume_port.hpp"

namespace rldecon {

/// Richardson-Lucy on any engine. solver.cpp has the iteration, solver_start.cpp what precedes it,
/// and solver_access.cpp what callers read and apply.
class Solver {
 public:
  /// The convolver already has its kernels, whose gains are given.
  Solver(const Engine& engine, const Geometry& geometry, const Options& options,
         const std::vector<double>& gains);
  Solver(const Solver&) = delete;
  Solver& operator=(const Solver&) = delete;

  static Workload workload(const Geometry& geometry, const Options& options, bool on_host);

  /// Takes a frame and sets the first estimate, with one wait for the device. Throws InputError.
  void start(const AnyStackView& frame, const Start& start);
  /// Queues the projection that the next iteration starts from, if it is still to do.
  void ensure_projected();
  /// Queues `count` iterations. With `last`, spares the projection that only another would use.
  void iterate(int count, bool last);
  /// Queues the result's total and, if that is tracked, its divergence.
  void measure_result();
  /// Queues a download of the run's scalars, without the frame's totals.
  std::shared_ptr<const kernels::FitState> queue_fit();
  /// Leaves the solver with no estimate to read or to carry on from.
  void discard_result();

  [[nodiscard]] bool started() const { return started_; }
  /// True if the estimate is zero because the frame is.
  [[nodiscard]] bool nothing_to_fit() const { return nothing_to_fit_; }
  [[nodiscard]] bool tracks_divergence() const { return tracks_divergence_; }
  [[nodiscard]] const Measurement& measurement() const { return measurement_; }
  [[nodiscard]] Convention convention() const { return convention_; }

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
  void step(bool reproject);
  /// Leaves A x + b in the model's image on the frame.
  void form_model();
  /// Whether a step takes A'(M r) / A'M as 1 + A'(M r - M) / A'M. The float32 error of a small A'M
  /// is large, and the same in every iteration. This way it scales only the change, and does not
  /// compound. A step is exempt if r may be too small to take 1 from: after a bright start, or
  /// under a background far above the frame.
  [[nodiscard]] bool offsets_ratio() const {
    return weight_ && !regularised_weight_ && iterations_ > 0 && !measurement_.outshone();
  }
  void measure_fit();

  void confine_to_support(const Geometry& geometry, const Options& options);
  void weigh_voxels();
  /// The scalars with the frame's totals, and without the history.
  std::shared_ptr<const kernels::FitState> await_fit();
  [[nodiscard]] bool must_reweigh();
  void import_start(const PlaneSource& volume);
  /// From the device's own memory, in one pass. False if it is elsewhere or may be wrong, which
  /// leaves it to import_start to copy it or name the fault.
  bool import_start_in_place(const Start& start);
  [[nodiscard]] kernels::ImportVolume start_import() const;
  [[nodiscard]] Index support_bands() const { return box_.depth * layout_.bands_per_slice; }
  [[nodiscard]] kernels::FillActive flat(double level) const;
  void clear(float* volume);

  /// The volume as the iterations so far leave it. It may queue work.
  [[nodiscard]] float* result();
  [[nodiscard]] kernels::Extent stored_extent() const {
    return {layout_.bands(), layout_.band_size};
  }

  ComputeDevice& device_;
  Convolver& convolver_;
  Shape frame_;
  Shape box_;
  Shape volume_shape_;
  kernels::VolumeLayout layout_;
  Convention convention_;
  bool guarded_;
  Method method_;
  double mean_gain_;
  float tv_weight_;
  bool tracks_divergence_;

  Measurement measurement_;
  ModelImage model_;
  VolumePort port_;
  DeviceArray<float> gains_;
  DeviceArray<float> inverse_gains_;
  DeviceArray<kernels::FitState> fit_;
  HostPool<kernels::FitState> host_fits_;
  DeviceArray<float> estimate_;
  /// The rest are empty unless an option needs them.
  DeviceArray<float> weight_;
  DeviceArray<float> regularised_weight_;
  DeviceArray<float> previous_;
  DeviceArray<float> support_;
  std::optional<FastMethod> fast_;

  /// True if the weights are for a frame without saturated pixels.
  bool weights_reusable_ = false;
  /// The light that the current estimate was fitted to, or 0 if there is none to carry on from.
  double fitted_light_ = 0;
  int iterations_ = 0;
  bool started_ = false;
  bool nothing_to_fit_ = false;
  /// What the model's image holds of the estimate.
  enum class Image { nothing, projection, model };
  Image image_ = Image::nothing;
  /// True while the estimate still lies at the end of a fast step that may be cut back.
  bool cut_is_due_ = false;
};

}  // namespace rldecon
