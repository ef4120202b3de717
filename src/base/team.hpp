#pragma once

#include <omp.h>

#include <algorithm>
#include <cstdint>

#ifdef __x86_64__
#include <xmmintrin.h>
#endif

#include "src/base/arithmetic.hpp"

namespace rldecon {

/// Treats denormal numbers as zero on this thread while it lives. Most voxels decay towards zero,
/// and arithmetic on denormals is up to a hundred times slower.
class FlushDenormals {
 public:
  FlushDenormals() : callers_mode_(mode()) { set_mode(callers_mode_ | kFlushBits); }
  FlushDenormals(const FlushDenormals&) = delete;
  FlushDenormals& operator=(const FlushDenormals&) = delete;
  ~FlushDenormals() { set_mode(callers_mode_); }

 private:
#if defined(__x86_64__)
  static constexpr std::uint64_t kFlushBits = 0x8040;  // flush to zero, denormals are zero
  static std::uint64_t mode() { return _mm_getcsr(); }
  static void set_mode(std::uint64_t bits) { _mm_setcsr(static_cast<unsigned>(bits)); }
#elif defined(__aarch64__)
  static constexpr std::uint64_t kFlushBits = 1 << 24;  // FPCR.FZ
  static std::uint64_t mode() {
    std::uint64_t bits = 0;
    asm volatile("mrs %0, fpcr" : "=r"(bits));
    return bits;
  }
  static void set_mode(std::uint64_t bits) { asm volatile("msr fpcr, %0" : : "r"(bits)); }
#else
  static constexpr std::uint64_t kFlushBits = 0;
  static std::uint64_t mode() { return 0; }
  static void set_mode(std::uint64_t /*bits*/) {}
#endif

  std::uint64_t callers_mode_;
};

/// OMP_NUM_THREADS, or else every core that the process may use, up to its control group's quota.
int default_thread_count();

/// A number of threads to spread loops over.
class Team {
 public:
  /// 0 is default_thread_count().
  explicit Team(int threads) : threads_(threads > 0 ? threads : default_thread_count()) {}

  [[nodiscard]] int threads() const { return threads_; }

  /// Calls body(task, thread) for each task, with denormals flushed. Which thread gets which task
  /// varies, so no result may depend on it. `body` must not throw.
  template <class Body>
  void for_each(Index tasks, const Body& body) const {
    // Neighbouring tasks stay together, since each prefetches for the next; the runs are short
    // enough to even out a core that something else is using.
    constexpr Index kRunsPerThread = 8;
    const Index run = std::max<Index>(1, tasks / (threads_ * kRunsPerThread));
#pragma omp parallel num_threads(threads_) if (tasks > 1)
    {
      const FlushDenormals flush;
      const int thread = omp_get_thread_num();
#pragma omp for schedule(dynamic, run) nowait
      for (Index task = 0; task < tasks; ++task) body(task, thread);
    }
  }

  /// Calls body(first, end) for consecutive ranges of `count` items, each of `item_size` samples.
  /// The ranges do not depend on the threads, and a small loop stays on the caller's.
  template <class Body>
  void for_each_range(Index count, Index item_size, const Body& body) const {
    const Index items = divide_rounding_up(kRangeSize, item_size);
    for_each(divide_rounding_up(count, items), [&](Index range, int /*thread*/) {
      body(range * items, std::min(count, (range + 1) * items));
    });
  }
  static constexpr Index kRangeSize = Index{1} << 16;

 private:
  int threads_;
};

}  // namespace rldecon
