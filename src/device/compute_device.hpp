#pragma once

#include <cstddef>
#include <functional>
#include <memory>

#include "kernels/pointwise/operations.hpp"
#include "rldecon/stack.hpp"

namespace rldecon {

/// Device memory, freed when dropped. It must not outlive its device.
using DeviceMemory = std::unique_ptr<void, std::function<void(void*)>>;

/// A point in a device's queue of work. Any thread may use it, also after the device has gone.
class Fence {
 public:
  virtual ~Fence() = default;
  /// Returns once the work before it is done.
  virtual void wait() const = 0;
  /// By the device's clock, which on a GPU stands still from a `synchronize` until the next work.
  /// `earlier` is of the same device, and both have been passed.
  [[nodiscard]] virtual double seconds_since(const Fence& earlier) const = 0;
};

/// The CPU or a GPU: memory, a queue of work, and pointwise operations.
///
/// Work happens in the order of the calls, but may be only queued when they return. Pointers are
/// device memory unless named `host`. Calls come from one thread at a time, though not always the
/// same one.
class ComputeDevice {
 public:
  ComputeDevice() = default;
  ComputeDevice(const ComputeDevice&) = delete;
  ComputeDevice& operator=(const ComputeDevice&) = delete;
  virtual ~ComputeDevice() = default;

  /// 0 for a GPU.
  [[nodiscard]] virtual int threads() const = 0;
  /// What has been allocated and not yet freed.
  [[nodiscard]] virtual std::size_t bytes_held() const = 0;
  /// True if device memory is host memory and every call finishes before it returns.
  [[nodiscard]] virtual bool runs_on_host() const = 0;

  // Memory. None of this is used within an iteration.

  /// Zeroed, and aligned for any vector. Throws OutOfMemory.
  [[nodiscard]] virtual DeviceMemory allocate(std::size_t bytes) = 0;
  /// Uninitialised host memory that copies fastest. It may outlive the device.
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

  // An iteration's work. None of it allocates or waits, and the same input gives the same bits.

  virtual void map(const kernels::Map& operation, kernels::Extent extent) = 0;
  virtual void reduce(const kernels::Sum& operation, kernels::Extent extent, double* total) = 0;
  virtual void reduce(const kernels::SumPair& operation, kernels::Extent extent,
                      double* totals) = 0;
  virtual void reduce(const kernels::Maximum& operation, kernels::Extent extent,
                      double* largest) = 0;

  /// Calls queue(frame) for each frame of a batch. A GPU holds their maps and reductions back until
  /// it is given other work, and launches those that are alike together. So no frame's may touch
  /// what another's write, or memory that is freed meanwhile.
  virtual void for_each_frame(std::size_t frames, const std::function<void(std::size_t)>& queue) {
    for (std::size_t frame = 0; frame < frames; ++frame) queue(frame);
  }
};

}  // namespace rldecon
