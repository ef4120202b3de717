#pragma once

#include <complex>
#include <memory>
#include <span>
#include <string>

#include "kernels/update_rule.hpp"
#include "kernels/volume_layout.hpp"
#include "src/device/compute_device.hpp"

namespace rldecon {

/// All that a convolver is told about a job: circular convolutions with `kernels` kernels on one
/// grid. It knows nothing of frames, conventions or boundaries.
struct Workload {
  Index kernels = 1;
  /// Every side has only the factors 2, 3, 5 and 7, and may be 1. The depth is 1 in two dimensions.
  Shape grid;
  /// Each kernel's volume fills this box at the grid's corner, and is zero elsewhere.
  Shape box;
  /// The same for an image: zero outside this box going in, and cropped to it coming out.
  Shape image;
  /// What the solver will allocate on top of the convolver's own memory.
  int solver_volumes = 1;
  std::size_t solver_bytes = 0;
};

/// The operator A and its adjoint, on a device that outlives it and whose queue it shares.
///
/// Pointers are device memory unless named `host`. An image is row-major, of shape Workload::image,
/// and a volume is in layout().
class Convolver {
 public:
  Convolver() = default;
  Convolver(const Convolver&) = delete;
  Convolver& operator=(const Convolver&) = delete;
  virtual ~Convolver() = default;

  /// As in EngineInfo.
  [[nodiscard]] virtual std::string name() const = 0;
  /// Its slices are kernel by kernel, box.depth for each.
  [[nodiscard]] virtual kernels::VolumeLayout layout() const = 0;

  // The kernels h[k]. Each is set once, one way or the other, before any convolution.

  /// h[kernel] = scale * host, which is row-major on the whole grid and free for reuse on return.
  virtual void set_kernel(Index kernel, std::span<const float> host, float scale) = 0;
  /// The same from NumPy's rfftn of it.
  virtual void set_kernel_spectrum(Index kernel, std::span<const std::complex<float>> host,
                                   float scale) = 0;

  // An iteration's work. None of it allocates or waits, and the same input gives the same bits.

  /// image = sum over k of h[k] convolved with volume[k].
  virtual void project(const float* volume, float* image) = 0;
  /// volume[k] = h[k] correlated with image. May overwrite `image`.
  virtual void back_project(float* image, float* volume) = 0;
  /// Applies `rule` to the back-projection of `image`. Then, if `reproject`, overwrites `image`
  /// with the projection of the new estimate; otherwise leaves it undefined.
  virtual void update(float* image, const kernels::UpdateRule& rule, bool reproject) = 0;
};

/// A device, and the convolver that was chosen for it.
struct Engine {
  std::unique_ptr<ComputeDevice> device;
  std::unique_ptr<Convolver> convolver;
  /// Why this one, where there was a choice to make.
  std::string reason;
};

}  // namespace rldecon
