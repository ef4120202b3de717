#pragma once

#ifdef __FMA__
#include <immintrin.h>
#endif

#include "kernels/cpu/lanes.hpp"
#include "kernels/cpu/tasks.hpp"

// view[v] = sum over k of kernel[k][v] * plane[k], and its adjoint, with a frequency in each lane.
// It reads the kernels once for all frames, and reads and writes each frame's spectra once.
namespace rldecon::kernels::cpu {

/// sum + a * b, or minus. Left to itself, a compiler may fuse these in one shape of block and not
/// in another, and a frame's bits would then depend on its batch.
template <int L, bool Subtract>
RLDECON_KERNEL_INLINE Vector<L> multiply_add(Vector<L> sum, Vector<L> a, Vector<L> b) {
  if constexpr (Subtract) a = -a;
#ifdef __AVX512F__
  if constexpr (L == 16) return _mm512_fmadd_ps(a, b, sum);
#endif
#ifdef __FMA__
  if constexpr (L == 8) return _mm256_fmadd_ps(a, b, sum);
#endif
#ifdef __FP_FAST_FMAF
  for (int lane = 0; lane < L; ++lane) sum[lane] = __builtin_fmaf(a[lane], b[lane], sum[lane]);
  return sum;
#else
  return sum + a * b;
#endif
}

template <int L, bool Adjoint>
class ViewProducts {
 public:
  explicit ViewProducts(const ProductTask& task)
      : task_(task),
        inputs_(Adjoint ? task.views : task.planes),
        outputs_(Adjoint ? task.planes : task.views) {}

  void run() {
    const std::ptrdiff_t matrix = inputs_ * outputs_;
    const int groups = (task_.frames + kFrames - 1) / kFrames;
    const std::ptrdiff_t steps = groups * ((outputs_ + kOutputs - 1) / kOutputs) * inputs_;
    const std::ptrdiff_t streams = at_least(inputs_, outputs_) * task_.frames;
    for (int at = 0; at < task_.count; ++at) {
      matrix_ = elements<L>(task_.kernels) + at * matrix;
      offset_ = task_.offset + at * kFloats;
      ahead_.kernels = address_of(matrix_ + matrix);
      ahead_.kernel_step = matrix * sizeof(Element<L>) / steps;
      ahead_.kernel_lines = (ahead_.kernel_step + kCacheLine - 1) / kCacheLine;
      if (at % kChunk == 0) {
        ahead_.lines = task_.lines;
        ahead_.offset = (offset_ + kChunk * kFloats) * sizeof(float);
        ahead_.next = 0;
        ahead_.end = streams * kChunkLines;
        ahead_.spectrum_lines = (ahead_.end + steps * kChunk - 1) / (steps * kChunk);
      }
      for (int frame = 0; frame < task_.frames; frame += kFrames) {
        unrolled<kFrames>([&](auto less) RLDECON_INLINE_LAMBDA {
          constexpr int kCount = kFrames - decltype(less)::value;
          if (at_most(task_.frames - frame, kFrames) == kCount) multiply_frames<kCount>(frame);
        });
      }
    }
  }

 private:
  /// A block of sums that leaves just enough registers for its operands: 32 with AVX-512, else 16.
  static constexpr int kOutputs = L == 16 ? 3 : 2;
  static constexpr int kFrames = L == 16 ? ProductTask::kMostFramesAtOnce : 2;
  static constexpr int kFloats = 2 * L;
  static constexpr int kCacheLine = 64;
  /// The spectra are hundreds of streams, more than the processor follows by itself. Each is
  /// fetched this many cache lines at a time, since memory serves neighbours faster.
  static constexpr int kChunkLines = 8;
  static constexpr int kChunk = kChunkLines * kCacheLine / sizeof(Element<L>);

  static std::uintptr_t address_of(const void* data) {
    return reinterpret_cast<std::uintptr_t>(data);
  }

  /// Fetches the next element's kernels and the next chunk of the spectra, a little at each step.
  /// Addresses are integers, since they may run past the end of an array.
  struct Prefetcher {
    std::uintptr_t kernels;
    std::size_t kernel_step;
    std::size_t kernel_lines;
    float* const* lines;
    std::size_t offset;
    std::size_t next;
    std::size_t end;
    std::size_t spectrum_lines;

    RLDECON_KERNEL_INLINE void advance() {
      for (std::size_t i = 0; i != kernel_lines; ++i) fetch(kernels + i * kCacheLine);
      kernels += kernel_step;
      for (const std::size_t last = at_most(next + spectrum_lines, end); next != last; ++next) {
        fetch(address_of(lines[next / kChunkLines]) + offset + next % kChunkLines * kCacheLine);
      }
    }
    static RLDECON_KERNEL_INLINE void fetch(std::uintptr_t address) {
      __builtin_prefetch(reinterpret_cast<const void*>(address), 0, 2);
    }
  };

  [[nodiscard]] RLDECON_KERNEL_INLINE Element<L>* spectrum(std::ptrdiff_t index, int frame) const {
    return elements<L>(task_.lines[index * task_.frames + frame] + offset_);
  }

  /// The inputs are copied first, because the outputs take their places.
  template <int Frames>
  void multiply_frames(int first) {
    Element<L>* copy = elements<L>(task_.work);
    for (std::ptrdiff_t input = 0; input < inputs_; ++input) {
      for (int f = 0; f < Frames; ++f) store(copy++, load(spectrum(input, first + f)));
    }
    for (std::ptrdiff_t output = 0; output < outputs_; output += kOutputs) {
      unrolled<kOutputs>([&](auto less) RLDECON_INLINE_LAMBDA {
        constexpr int kCount = kOutputs - decltype(less)::value;
        if (at_most<std::ptrdiff_t>(outputs_ - output, kOutputs) == kCount) {
          multiply_block<kCount, Frames>(output, first);
        }
      });
    }
  }

  /// Every sum takes its terms in one order, whatever the block's shape.
  template <int Outputs, int Frames>
  __attribute__((noinline)) void multiply_block(std::ptrdiff_t output, int frame) {
    const std::ptrdiff_t input_stride = Adjoint ? 1 : task_.views;
    const std::ptrdiff_t output_stride = Adjoint ? task_.views : 1;
    const Element<L>* kernel = matrix_ + output * output_stride;
    const Element<L>* input = elements<L>(task_.work);
    Prefetcher ahead = ahead_;
    Element<L> sums[Outputs * Frames];
    unrolled<Outputs * Frames>([&](auto i)
                                   RLDECON_INLINE_LAMBDA { sums[i.value] = zero_element<L>(); });
    for (const Element<L>* const end = input + inputs_ * Frames; input != end; input += Frames) {
      unrolled<Outputs * Frames>([&](auto i) RLDECON_INLINE_LAMBDA {
        const Element<L> h = load(kernel + i.value % Outputs * output_stride);
        const Element<L> x = load(input + i.value / Outputs);
        Element<L>& sum = sums[i.value];
        sum.re = multiply_add<L, !Adjoint>(multiply_add<L, false>(sum.re, h.re, x.re), h.im, x.im);
        sum.im = multiply_add<L, Adjoint>(multiply_add<L, false>(sum.im, h.re, x.im), h.im, x.re);
      });
      kernel += input_stride;
      ahead.advance();
    }
    ahead_.kernels = ahead.kernels;
    ahead_.next = ahead.next;
    unrolled<Outputs * Frames>([&](auto i) RLDECON_INLINE_LAMBDA {
      store(spectrum(output + i.value % Outputs, frame + i.value / Outputs), sums[i.value]);
    });
  }

  ProductTask task_;
  std::ptrdiff_t inputs_;
  std::ptrdiff_t outputs_;
  const Element<L>* matrix_ = nullptr;
  std::ptrdiff_t offset_ = 0;
  Prefetcher ahead_{};
};

template <int L>
void multiply_views(const ProductTask& task) {
  if (task.adjoint) return ViewProducts<L, true>(task).run();
  ViewProducts<L, false>(task).run();
}

}  // namespace rldecon::kernels::cpu
