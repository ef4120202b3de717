#pragma once

#include <complex>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "kernels/update_rule.hpp"
#include "kernels/volume_layout.hpp"
#include "src/device/device_array.hpp"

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

  /// Without views, the image is the grid's corner. With them, each kernel has a part for each
  /// view, and the image is the sum of the views: each the corner of its own grid, put in its box
  /// here. The boxes may overlap, and may reach past the image.
  std::vector<Box> views;
  /// Whether what a view has beyond one edge of the image comes back at the other, or is lost.
  bool wraps = false;
  /// The frames that there is room for from the start.
  int batch = 1;
};

/// One frame's part in a call for a batch.
struct Operands {
  float* image = nullptr;
  /// A projection uses only its estimate.
  kernels::UpdateRule rule;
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

  /// The pixels of an image that it reads and writes. A projection is 0 at all others, and leaves
  /// them as they are.
  [[nodiscard]] virtual kernels::Extent reach() const = 0;
  /// Makes room for batches of this many frames. Throws OutOfMemory.
  virtual void reserve(int frames) = 0;

  /// h[kernel] = scale * host, which is row-major on the whole grid, once for each view if there
  /// are any, and free for reuse on return. Each kernel is set once, before any convolution.
  virtual void set_kernel(Index kernel, std::span<const float> host, float scale) = 0;

  // An iteration's work. None of it allocates or waits. A frame's bits follow from its own operands
  // alone, wherever it stands in a batch.

  /// For each frame, image = sum over k of h[k] convolved with estimate[k].
  virtual void project_batch(std::span<const Operands> frames) = 0;
  /// volume[k] = h[k] correlated with image. May overwrite `image`.
  virtual void back_project(float* image, float* volume) = 0;
  /// Applies each frame's rule to the back-projection of its image. Then, if `reproject`,
  /// overwrites the image with the projection of the new estimate; otherwise leaves it undefined.
  virtual void update_batch(std::span<const Operands> frames, bool reproject) = 0;
};

/// A convolver without views. It gains nothing from a batch, so it takes the frames in turn.
class FullGridConvolver : public Convolver {
 public:
  explicit FullGridConvolver(Shape image) : image_(extent_of(image)) {}

  [[nodiscard]] kernels::Extent reach() const final { return image_; }
  void reserve(int /*frames*/) final {}
  void project_batch(std::span<const Operands> frames) final {
    for (const Operands& frame : frames) project(frame.rule.estimate, frame.image);
  }
  void update_batch(std::span<const Operands> frames, bool reproject) final {
    for (const Operands& frame : frames) update(frame.image, frame.rule, reproject);
  }

  /// In place of set_kernel, from NumPy's rfftn of the kernel.
  virtual void set_kernel_spectrum(Index kernel, std::span<const std::complex<float>> host,
                                   float scale) = 0;
  virtual void project(const float* volume, float* image) = 0;
  virtual void update(float* image, const kernels::UpdateRule& rule, bool reproject) = 0;

 private:
  kernels::Extent image_;
};

/// A device, and the convolver that was chosen for it.
struct Engine {
  std::unique_ptr<ComputeDevice> device;
  std::unique_ptr<Convolver> convolver;
  /// Why this one, where there was a choice to make.
  std::string reason;
  /// Whether that reason is that another gave wrong numbers in its check.
  bool replaces_a_wrong_one = false;

  /// Only for a workload without views.
  [[nodiscard]] FullGridConvolver& full_grid() const {
    return dynamic_cast<FullGridConvolver&>(*convolver);
  }
};

}  // namespace rldecon
