#pragma once

#include <complex>
#include <cstddef>
#include <functional>
#include <memory>
#include <span>
#include <string>

#include "kernels/pointwise/operations.hpp"
#include "kernels/update_rule.hpp"
#include "kernels/volume_layout.hpp"
#include "rldecon/stack.hpp"

namespace rldecon {

/// All that an engine is told about a job: circular convolutions with `kernels` kernels on one
/// grid. It knows nothing of frames, conventions or boundaries.
struct Workload {
  Index kernels = 1;
  /// Every side has only the factors 2, 3, 5 and 7, and may be 1. The depth is 1 in two dimensions.
  Shape grid;
  /// Each kernel's volume fills this box at the grid's corner, and is zero elsewhere.
  Shape box;
  /// The same for an image: zero outside this box going in, and cropped to it coming out.
  Shape image;
  /// What the solver will allocate on top of the engine's own memory.
  int solver_volumes = 1;
  std::size_t solver_bytes = 0;
};

/// Device memory, freed when dropped. It must not outlive its engine.
using DeviceMemory = std::unique_ptr<void, std::function<void(void*)>>;

/// A point in an engine's queue of work. Any thread may use it, also after the engine has gone.
class Fence {
 public:
  virtual ~Fence() = default;
  /// Returns once the work before it is done.
  virtual void wait() const = 0;
  /// By the device's clock. `earlier` is of the same device, and both have been passed.
  [[nodiscard]] virtual double seconds_since(const Fence& earlier) const = 0;
};

/// A device that convolves and runs pointwise operations.
///
/// Work happens in the order of the calls, but may be only queued when they return. Pointers are
/// device memory unless named `host`. An image is row-major, of shape Workload::image; a volume
/// is in layout().
/// Calls come from one thread at a time, though not always the same one.
class Engine {
 public:
  Engine() = default;
  Engine(const Engine&) = delete;
  Engine& operator=(const Engine&) = delete;
  virtual ~Engine() = default;

  struct Description {
    std::string name;
    std::string reason;
    int threads = 0;
    /// Device memory held now, allocate()'s included.
    std::size_t bytes = 0;
  };
  [[nodiscard]] virtual Description describe() const = 0;
  /// True if device memory is host memory and every call finishes before it returns.
  [[nodiscard]] virtual bool runs_on_host() const = 0;
  /// Its slices are kernel by kernel, box.depth for each.
  [[nodiscard]] virtual kernels::VolumeLayout layout() const = 0;

  // Memory. None of this is used within an iteration.

  /// Zeroed, and aligned for any vector. Throws OutOfMemory.
  [[nodiscard]] virtual DeviceMemory allocate(std::size_t bytes) = 0;
  /// Uninitialised host memory that copies fastest. It may outlive the engine.
  [[nodiscard]] virtual Stack::Storage allocate_host(std::size_t floats) = 0;
  /// Whether a copy to or from `host` needs no staging.
  [[nodiscard]] virtual bool is_pinned(const void* host) const = 0;
  /// `host` must stay untouched until the work is waited for.
  virtual void queue_upload(void* target, const void* host, std::size_t bytes) = 0;
  /// The same, but the copy begins at once, alongside the work that is queued, and only later work
  /// waits for it. No queued work may use `target`.
  virtual void upload_ahead(void* target, const void* host, std::size_t bytes) = 0;
  /// `host` is free for reuse on return.
  void upload(void* target, const void* host, std::size_t bytes) {
    queue_upload(target, host, bytes);
    synchronize();
  }
  virtual void copy(void* target, const void* source, std::size_t bytes) = 0;
  /// Makes later work wait for what the caller has queued on the device's default stream.
  virtual void await_caller() = 0;
  /// `host` is filled once the work is waited for.
  virtual void queue_download(void* host, const void* source, std::size_t bytes) = 0;
  /// Waits for the data.
  void download(void* host, const void* source, std::size_t bytes) {
    queue_download(host, source, bytes);
    synchronize();
  }
  /// Copies, once the work queued so far is done, alongside later work. The result waits for the
  /// copy, from any thread. Call await_downloads before queueing work that overwrites `source`.
  [[nodiscard]] virtual std::function<void()> download_async(void* host, const void* source,
                                                             std::size_t bytes) = 0;
  /// Makes later work wait for every download_async so far. The host does not wait.
  virtual void await_downloads() = 0;
  virtual void synchronize() = 0;
  /// Marks the end of the work queued so far.
  [[nodiscard]] virtual std::shared_ptr<const Fence> fence() = 0;
  /// Adds up in double precision, and waits for the result.
  [[nodiscard]] virtual double sum(const float* values, Index count) = 0;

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
  virtual void map(const kernels::Map& operation, kernels::Extent extent) = 0;
  virtual void reduce(const kernels::Sum& operation, kernels::Extent extent, double* total) = 0;
  virtual void reduce(const kernels::Maximum& operation, kernels::Extent extent,
                      double* largest) = 0;
};

}  // namespace rldecon
