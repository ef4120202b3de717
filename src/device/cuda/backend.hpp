#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "rldecon/options.hpp"

// The GPUs, for code that is built without CUDA's headers. A build without it links absent.cpp.
namespace rldecon::cuda {

struct Gpu {
  std::string name;
  /// Why this build cannot use it, or empty if it can.
  std::string obstacle;
  std::string uuid;
  /// All of it, whether or not it is free.
  std::size_t memory = 0;
};

struct DeviceList {
  /// By device index.
  std::vector<Gpu> gpus;
  /// Why there are none: "no CUDA driver is installed".
  std::string why_none;
};

/// When it goes, the thread has the GPU again that it had when it came, since the caller's own CUDA
/// code relies on that. Every way into the library holds one. Unless a GPU is selected meanwhile,
/// it does not call CUDA.
class KeepCurrentGpu {
 public:
  KeepCurrentGpu() : outer_(std::exchange(innermost, this)) {}
  KeepCurrentGpu(const KeepCurrentGpu&) = delete;
  KeepCurrentGpu& operator=(const KeepCurrentGpu&) = delete;
  ~KeepCurrentGpu() {  // NOLINT(bugprone-exception-escape)
    innermost = outer_;
    if (callers_ >= 0) restore();
  }

  /// Comes before any GPU is selected.
  static void note_callers();

 private:
  void restore() const noexcept;  // NOLINT(bugprone-exception-escape)

  static inline thread_local KeepCurrentGpu* innermost = nullptr;
  KeepCurrentGpu* outer_;
  int callers_ = -1;
};

Gpu examine_gpu(int index);
/// Never throws for want of a driver or a GPU.
DeviceList list_devices();

/// Why a GPU in exclusive-process mode cannot be had, or else nothing. Asking takes it for this
/// process, which is why list_devices does not.
std::string claim_gpu(int gpu);

/// Creates the GPU's context and loads cuFFT, so that another thread can do so ahead of
/// make_engine. A failure is left for make_engine to report.
void warm_up(int gpu);

// The caller's own memory. Work on it runs on the default stream, and is waited for.

/// Integers of 1, 2, 4 or 8 bytes. The strides count samples.
struct IntegerStack {
  const void* data;
  Shape shape;
  Point strides;
  int bytes;
  bool is_signed;
};

/// Nothing for host memory, and where there is no GPU.
std::optional<int> gpu_holding(const void* pointer);
/// Uninitialised. Throws OutOfMemory.
Stack::Storage allocate(int gpu, std::size_t floats);
void copy_to_host(int gpu, void* host, const void* source, std::size_t bytes);
void copy_to_gpu(int gpu, void* target, const void* host, std::size_t bytes);
void convert_to_floats(int gpu, const IntegerStack& source, float* target);
/// Waits for every stream of this process on the GPU, whoever made it.
void finish_all_work(int gpu);
/// See src/device/any_stack.hpp.
std::uint64_t fingerprint(CardStackView stack);

}  // namespace rldecon::cuda
