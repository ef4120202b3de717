#include "src/device/cpu/cpu_device.hpp"

#include <algorithm>
#include <array>
#include <chrono>
#include <cstring>

#include "rldecon/error.hpp"
#include "rldecon/names.hpp"
#include "src/base/host_memory.hpp"
#include "src/base/team.hpp"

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

class CpuDevice final : public ComputeDevice {
 public:
  CpuDevice(const KernelSet& kernel_set, int threads) : kernel_set_(kernel_set), team_(threads) {}

  [[nodiscard]] int threads() const override { return team_.threads(); }
  [[nodiscard]] std::size_t bytes_held() const override { return bytes_; }
  [[nodiscard]] bool runs_on_host() const override { return true; }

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
    return sum_of(in_parts(count, 1, [values](Index first, Index length) {
      double total = 0;
#pragma omp simd reduction(+ : total)
      for (Index i = first; i < first + length; ++i) total += values[i];
      return total;
    }));
  }

  void map(const kernels::Map& operation, Extent extent) override {
    in_parts(extent.rows, extent.columns, [&](Index first, Index count) {
      kernel_set_.map(operation, {extent, first, count});
      return 0.0;
    });
  }
  void reduce(const kernels::Sum& operation, Extent extent, double* total) override {
    *total = sum_of(in_parts(extent.rows, extent.columns, [&](Index first, Index count) {
      return kernel_set_.sum(operation, {extent, first, count});
    }));
  }
  void reduce(const kernels::SumPair& operation, Extent extent, double* totals) override {
    const auto pairs = in_parts(extent.rows, extent.columns, [&](Index first, Index count) {
      std::array<double, 2> pair{};
      kernel_set_.sum_pair(operation, {extent, first, count}, pair.data());
      return pair;
    });
    totals[0] = totals[1] = 0;
    for (const auto& [first, second] : pairs) {
      totals[0] += first;
      totals[1] += second;
    }
  }
  void reduce(const kernels::Maximum& operation, Extent extent, double* largest) override {
    *largest =
        std::ranges::max(in_parts(extent.rows, extent.columns, [&](Index first, Index count) {
          return kernel_set_.maximum(operation, {extent, first, count});
        }));
  }

 private:
  static constexpr Index kMostParts = 256;
  /// Less than this takes less time than waking a thread.
  static constexpr Index kLeastPartSize = 16384;

  /// The results of body(first row, row count), on parts that do not depend on the threads.
  template <class Body, class Result = std::invoke_result_t<Body, Index, Index>>
  std::array<Result, kMostParts> in_parts(Index rows, Index columns, const Body& body) const {
    const Index parts = std::min({kMostParts, rows, rows * columns / kLeastPartSize + 1});
    std::array<Result, kMostParts> results{};
    team_.for_each(parts, [&](Index part, int /*thread*/) {
      const Index first = rows * part / parts;
      results[part] = body(first, rows * (part + 1) / parts - first);
    });
    return results;
  }

  const KernelSet& kernel_set_;
  Team team_;
  std::size_t bytes_ = 0;
};

}  // namespace

std::unique_ptr<ComputeDevice> make_device(const KernelSet& kernel_set, int threads) {
  return std::make_unique<CpuDevice>(kernel_set, threads);
}

bool processor_has(Simd simd) {
#ifdef __x86_64__
  if (simd == Simd::avx2) return __builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma");
  if (simd == Simd::avx512) {
    return __builtin_cpu_supports("avx512f") && __builtin_cpu_supports("avx512dq") &&
           __builtin_cpu_supports("avx512vl");
  }
#endif
  return simd == Simd::automatic || simd == Simd::portable;
}

const kernels::cpu::KernelSet& kernel_set_for(Simd simd) {
  if (!processor_has(simd)) {
    throw DeviceError("this processor does not have " + to_string(simd) + ". Use --simd auto.");
  }
#ifdef __x86_64__
  const auto chosen = [simd](Simd candidate) {
    return simd == candidate || (simd == Simd::automatic && processor_has(candidate));
  };
  if (chosen(Simd::avx512)) return kernels::cpu::kAvx512Kernels;
  if (chosen(Simd::avx2)) return kernels::cpu::kAvx2Kernels;
#endif
  return kernels::cpu::kPortableKernels;
}

}  // namespace rldecon::cpu
