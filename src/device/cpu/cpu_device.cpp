#include <algorithm>
#include <array>
#include <chrono>
#include <cstring>
#include <numeric>

#include "rldecon/error.hpp"
#include "src/convolve/cpu/full_grid.hpp"
#include "src/device/cpu/cpu_device.hpp"

namespace rldecon::cpu {
namespace {

using kernels::Extent;
using kernels::cpu::KernelSet;

class ClockFence final : public Fence {
 public:
  void wait() const override {}
  [[nodiscard]] double seconds_since(const Fence& earlier) const override {
    return std::chrono::duration<double>(time_ - dynamic_cast<const ClockFence&>(earlier).time_)
        .count();
  }

 private:
  std::chrono::steady_clock::time_point time_ = std::chrono::steady_clock::now();
};

class CpuEngine final : public Engine {
 public:
  CpuEngine(const SweepLayout& layout, const KernelSet& kernel_set)
      : kernel_set_(kernel_set),
        team_(layout.threads),
        convolver_(layout, kernel_set),
        bytes_(layout.bytes()) {}

  [[nodiscard]] Description describe() const override {
    return {kernel_set_.name, "", team_.threads(), bytes_};
  }
  [[nodiscard]] bool runs_on_host() const override { return true; }
  [[nodiscard]] kernels::VolumeLayout layout() const override { return convolver_.volume_layout(); }

  DeviceMemory allocate(std::size_t bytes) override {
    HostMemory<void> memory = allocate_zeroed_bytes(bytes);
    bytes_ += bytes;
    auto release = [this, bytes, free_block = memory.get_deleter()](void* block) {
      free_block(block);
      bytes_ -= bytes;
    };
    return {memory.release(), std::move(release)};
  }
  Stack::Storage allocate_host(std::size_t floats) override {
    return allocate_zeroed<float>(floats);
  }
  [[nodiscard]] bool is_pinned(const void* /*host*/) const override { return true; }
  void queue_upload(void* target, const void* host, std::size_t bytes) override {
    copy(target, host, bytes);
  }
  void upload_ahead(void* target, const void* host, std::size_t bytes) override {
    copy(target, host, bytes);
  }
  void copy(void* target, const void* source, std::size_t bytes) override {
    std::memcpy(target, source, bytes);
  }
  void await_caller() override {}
  void queue_download(void* host, const void* source, std::size_t bytes) override {
    copy(host, source, bytes);
  }
  std::function<void()> download_async(void* host, const void* source, std::size_t bytes) override {
    download(host, source, bytes);
    return [] {};
  }
  void await_downloads() override {}
  void synchronize() override {}
  std::shared_ptr<const Fence> fence() override { return std::make_shared<ClockFence>(); }

  double sum(const float* values, Index count) override {
    const auto totals = in_parts(count, 1, [values](Index first, Index length) {
      double total = 0;
#pragma omp simd reduction(+ : total)
      for (Index i = first; i < first + length; ++i) total += values[i];
      return total;
    });
    return std::accumulate(totals.begin(), totals.end(), 0.0);
  }

  void set_kernel(Index kernel, std::span<const float> host, float scale) override {
    convolver_.set_kernel(kernel, host, scale);
  }
  void set_kernel_spectrum(Index kernel, std::span<const std::complex<float>> host,
                           float scale) override {
    convolver_.set_kernel_spectrum(kernel, host, scale);
  }

  void project(const float* volume, float* image) override {
    // Projecting only reads the estimate.
    convolver_.sweep(Work::project, {.estimate = const_cast<float*>(volume)}, image);
  }
  void back_project(float* image, float* volume) override {
    convolver_.sweep(Work::back_project, {.estimate = volume}, image);
  }
  void update(float* image, const kernels::UpdateRule& rule, bool reproject) override {
    convolver_.sweep(reproject ? Work::update_and_project : Work::update, rule, image);
  }

  void map(const kernels::Map& operation, Extent extent) override {
    in_parts(extent.rows, extent.columns, [&](Index first, Index count) {
      kernel_set_.map(operation, first, count, extent.columns);
      return 0.0;
    });
  }
  void reduce(const kernels::Sum& operation, Extent extent, double* total) override {
    const auto totals = in_parts(extent.rows, extent.columns, [&](Index first, Index count) {
      return kernel_set_.sum(operation, first, count, extent.columns);
    });
    *total = std::accumulate(totals.begin(), totals.end(), 0.0);
  }
  void reduce(const kernels::Maximum& operation, Extent extent, double* largest) override {
    *largest =
        std::ranges::max(in_parts(extent.rows, extent.columns, [&](Index first, Index count) {
          return kernel_set_.maximum(operation, first, count, extent.columns);
        }));
  }

 private:
  using Work = kernels::cpu::VolumeTask::Work;
  static constexpr Index kMostParts = 256;
  /// Less than this takes less time than waking a thread.
  static constexpr Index kLeastPartSize = 16384;

  /// The results of body(first row, row count), on parts that do not depend on the threads.
  template <class Body>
  std::array<double, kMostParts> in_parts(Index rows, Index columns, const Body& body) const {
    const Index parts = std::min({kMostParts, rows, rows * columns / kLeastPartSize + 1});
    std::array<double, kMostParts> results{};
    team_.for_each(parts, [&](Index part, int /*thread*/) {
      const Index first = rows * part / parts;
      results[part] = body(first, rows * (part + 1) / parts - first);
    });
    return results;
  }

  const KernelSet& kernel_set_;
  Team team_;
  Convolver convolver_;
  std::size_t bytes_;
};

}  // namespace

std::size_t least_bytes(const Workload& workload, const KernelSet& kernel_set, int threads) {
  const SweepLayout layout(workload, kernel_set.lanes, Team(threads).threads());
  const auto volume = static_cast<std::size_t>(layout.volume_layout().size()) * sizeof(float);
  return layout.bytes() + workload.solver_volumes * volume + workload.solver_bytes;
}

std::unique_ptr<Engine> make_engine(const Workload& workload, const KernelSet& kernel_set,
                                    int threads) {
  // The system grants memory that it does not have, and kills the process when it is touched.
  const std::size_t needed = least_bytes(workload, kernel_set, threads);
  if (const auto limit = host_memory_limit(); limit && needed > *limit) {
    throw OutOfMemory("the job needs " + describe_bytes(needed) + " of memory, and there are " +
                          describe_bytes(*limit) + ". Try --support, --planes or a smaller frame.",
                      needed);
  }
  return std::make_unique<CpuEngine>(
      SweepLayout(workload, kernel_set.lanes, Team(threads).threads()), kernel_set);
}

}  // namespace rldecon::cpu
