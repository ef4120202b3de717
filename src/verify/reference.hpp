#pragma once

#include <vector>

#include "rldecon/options.hpp"
#include "rldecon/stack.hpp"
#include "src/verify/plain_fft.hpp"

namespace rldecon::verify {

/// Richardson-Lucy as the method defines it: float64, slow, and sharing no logic with Plan, whose
/// calls it mirrors. It holds three or four float64 volumes on the unrounded grid.
///
/// It trusts its inputs. It throws InputError for the options that have no single right answer:
/// momentum, total variation, warm starts, a PSF background and anything Automatic.
class Reference {
 public:
  /// The memory that the views in `options` point to must outlive the Reference.
  Reference(const PlaneSource& psf, Shape frame, Options options = {});

  /// With padding or a crop, a starting volume does not cover every voxel. The others get the
  /// default starting value.
  void start(StackView frame, const Start& start = {});
  void iterate(int count = 1);
  /// The estimate, rounded to float32.
  [[nodiscard]] Stack volume() const;

 private:
  /// Tests measure the fit with this. It is in tests/support.
  friend double divergence_of(const Reference& reference);

  /// Samples that cover the whole grid, in row-major order.
  using Image = std::vector<double>;
  /// One image for each kernel.
  using Volume = std::vector<Image>;

  [[nodiscard]] bool centered() const { return options_.psf.convention == Convention::centered; }
  void prepare_kernels(const PlaneSource& psf);
  void prepare_support();
  void prepare_weights(StackView frame);
  /// Returns its mean.
  double load_estimate(const PlaneSource& start);
  template <class Value>
  [[nodiscard]] Image on_grid(Value value) const;
  [[nodiscard]] Image project(const Volume& volume) const;
  [[nodiscard]] Image back_project(const Bins& image, std::size_t kernel) const;
  /// What a plain step multiplies the voxels of one kernel by.
  [[nodiscard]] Image factor(const Bins& ratio, std::size_t kernel) const;
  [[nodiscard]] Image model() const;
  [[nodiscard]] Image ratio() const;
  void take_fast_step();
  [[nodiscard]] Shape volume_shape() const;
  /// Calls visit(kernel, index on the grid, index in the output) for each voxel of the output.
  template <class Visit>
  void for_each_output_voxel(Visit visit) const;

  Options options_;
  Shape frame_;
  Shape grid_;
  Box output_;
  std::vector<Bins> spectra_;
  /// The spectra of the kernels reversed in both axes, for the conventions that back-project with
  /// those.
  std::vector<Bins> reversed_spectra_;
  std::vector<double> kernel_sums_;
  Image support_;
  Image seen_;
  Image measured_;
  Image background_;
  /// 1 where the volume is returned as 0.
  Image blank_;
  /// 1 / max(s, s0 / 10), or 0 for a voxel that stays 0.
  Volume weights_;
  /// 1 - s * weight: the share of a voxel that a step leaves alone. Empty without a mask.
  Volume inertia_;
  bool is_bright_start_ = false;
  Volume estimate_;
  /// Only the fast method uses the members from here on.
  Volume first_estimate_;
  Volume growth_;
  int steps_ = 0;
};

}  // namespace rldecon::verify
