#pragma once

#ifdef __FMA__
#include <immintrin.h>
#endif

#include "kernels/cpu/lanes.hpp"
#include "kernels/cpu/tasks.hpp"

// view[v] = sum over k of kernel[k][v] * plane[k], and its adjoint, with a frequency in each lane.
// It reads the kernels once for all frames, and moves each frame's inputs and outputs once.
namespace rldecon::kernels::cpu {

/// sum + a * b, or minus. Left to itself, a compiler may fuse these in one shape of block and not
/// in another, and a frame's bits would then depend on its batch.
template <int L, bool Subtract>
RLDECON_KERNEL_INLINE Vector<L> multiply_add(Vector<L> sum, Vector<L> a, Vector<L> b) {
#if defined(__AVX512F__)
  if constexpr (L == 16) return Subtract ? _mm512_fnmadd_ps(a, b, sum) : _mm512_fmadd_ps(a, b, sum);
#elif defined(__FMA__)
  if constexpr (L == 8) return Subtract ? _mm256_fnmadd_ps(a, b, sum) : _mm256_fmadd_ps(a, b, sum);
#endif
#ifdef __FP_FAST_FMAF
  for (int i = 0; i < L; ++i) sum[i] = __builtin_fmaf(Subtract ? -a[i] : a[i], b[i], sum[i]);
  return sum;
#else
  return Subtract ? sum - a * b : sum + a * b;
#endif
}

/// A non-temporal store where there is one, which spares reading the cache line that it replaces.
template <int L>
RLDECON_KERNEL_INLINE void store_past_cache(Vector<L>* target, Vector<L> value) {
#if defined(__AVX512F__)
  if constexpr (L == 16) return _mm512_stream_ps(reinterpret_cast<float*>(target), value);
#elif defined(__FMA__)
  if constexpr (L == 8) return _mm256_stream_ps(reinterpret_cast<float*>(target), value);
#endif
  *target = value;
}

/// Fetches the next element's kernels and the next chunk of the inputs, a little at each step of a
/// product. Addresses are integers, since they may run past the end of an array.
template <int L>
struct ProductPrefetcher {
  static constexpr std::size_t kCacheLine = 64;
  /// The inputs are hundreds of streams, more than the processor follows by itself. Each is fetched
  /// this many cache lines at a time, since memory serves neighbours faster.
  static constexpr std::size_t kChunkLines = 16;
  static constexpr int kChunkElements = kChunkLines * kCacheLine / sizeof(Element<L>);

  std::uintptr_t kernels;
  std::size_t kernel_bytes_a_step;
  float* const* lines;
  std::size_t chunk_offset;
  /// These count the cache lines of a chunk, through all streams.
  std::size_t next;
  std::size_t end;
  std::size_t lines_a_step;

  RLDECON_KERNEL_INLINE void advance() {
    for (std::size_t i = 0; i < kernel_bytes_a_step; i += kCacheLine) fetch(kernels + i);
    kernels += kernel_bytes_a_step;
    for (const std::size_t last = at_most(next + lines_a_step, end); next != last; ++next) {
      fetch(reinterpret_cast<std::uintptr_t>(lines[next / kChunkLines]) + chunk_offset +
            next % kChunkLines * kCacheLine);
    }
  }
  static RLDECON_KERNEL_INLINE void fetch(std::uintptr_t address) {
    __builtin_prefetch(reinterpret_cast<const void*>(address), 0, 2);
  }
};

template <int L, bool Adjoint>
class ViewProducts {
 public:
  explicit ViewProducts(const ProductTask& task)
      : task_(task),
        inputs_(Adjoint ? task.views : task.planes),
        outputs_(Adjoint ? task.planes : task.views) {}

  void run() {
    constexpr int kChunk = ProductPrefetcher<L>::kChunkElements;
    const std::size_t matrix = inputs_ * outputs_;
    const std::size_t steps =
        (task_.frames + kFrames - 1) / kFrames * ((outputs_ + kOutputs - 1) / kOutputs) * inputs_;
    const std::size_t streams =
        (task_.bypasses_cache ? inputs_ : at_least(inputs_, outputs_)) * task_.frames;
    ahead_.kernel_bytes_a_step = matrix * sizeof(Element<L>) / steps;
    ahead_.lines = task_.lines;
    ahead_.end = streams * ProductPrefetcher<L>::kChunkLines;
    ahead_.lines_a_step = (ahead_.end + steps * kChunk - 1) / (steps * kChunk);
    for (int at = 0; at < task_.count; ++at) {
      matrix_ = elements<L>(task_.kernels) + at * matrix;
      element_ = task_.first + at;
      ahead_.kernels = reinterpret_cast<std::uintptr_t>(matrix_ + matrix);
      if (at % kChunk == 0) {
        ahead_.chunk_offset = (element_ + kChunk) * sizeof(Element<L>);
        ahead_.next = 0;
      }
      in_blocks<kFrames>(task_.frames, [&](auto frames, int frame) RLDECON_INLINE_LAMBDA {
        multiply_frames<decltype(frames)::value>(frame);
      });
    }
#ifdef __FMA__
    _mm_sfence();  // Non-temporal stores are not ordered with the release of a barrier.
#endif
  }

 private:
  /// A block of sums that leaves just enough registers for its operands: 32 with AVX-512, else 16.
  static constexpr int kOutputs = L == 16 ? 3 : 2;
  static constexpr int kFrames = L == 16 ? ProductTask::kMostFramesAtOnce : 2;

  /// Calls visit(Constant<size>, first) for blocks of `Size` things, and a shorter one at the end.
  template <int Size, class Visit>
  static RLDECON_KERNEL_INLINE void in_blocks(int count, const Visit& visit) {
    for (int first = 0; first < count; first += Size) {
      unrolled<Size>([&](auto less) RLDECON_INLINE_LAMBDA {
        constexpr int kSize = Size - decltype(less)::value;
        if (at_most(count - first, Size) == kSize) visit(Constant<kSize>{}, first);
      });
    }
  }

  [[nodiscard]] RLDECON_KERNEL_INLINE Element<L>* spectrum(int slot, int frame) const {
    return elements<L>(task_.lines[slot * task_.frames + frame]) + element_;
  }

  /// The outputs that take an input's slot wait in the work area until all are done.
  template <int Frames>
  void multiply_frames(int frame) {
    in_blocks<kOutputs>(outputs_, [&](auto outputs, int output) RLDECON_INLINE_LAMBDA {
      multiply_block<decltype(outputs)::value, Frames>(output, frame);
    });
    const Element<L>* held = elements<L>(task_.work);
    for (int output = 0; output < at_most(inputs_, outputs_); ++output) {
      for (int f = 0; f < Frames; ++f) store(spectrum(output, frame + f), load(held++));
    }
  }

  /// Every sum takes its terms in one order, whatever the block's shape.
  template <int Outputs, int Frames>
  __attribute__((noinline)) void multiply_block(int first_output, int first_frame) {
    const std::ptrdiff_t input_stride = Adjoint ? 1 : task_.views;
    const std::ptrdiff_t output_stride = Adjoint ? task_.views : 1;
    const std::ptrdiff_t slot = task_.slot;
    const Element<L>* kernel = matrix_ + first_output * output_stride;
    const Element<L>* inputs[Frames];
    for (int f = 0; f < Frames; ++f) inputs[f] = spectrum(0, first_frame + f);
    ProductPrefetcher<L> ahead = ahead_;
    Element<L> sums[Outputs * Frames];
    unrolled<Outputs * Frames>([&](auto i)
                                   RLDECON_INLINE_LAMBDA { sums[i.value] = zero_element<L>(); });
    for (std::ptrdiff_t at = 0, end = inputs_ * slot; at != end; at += slot) {
      unrolled<Outputs * Frames>([&](auto i) RLDECON_INLINE_LAMBDA {
        const Element<L> h = load(kernel + i.value % Outputs * output_stride);
        const Element<L> x = load(inputs[i.value / Outputs] + at);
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
      const int output = first_output + i.value % Outputs;
      const int frame = i.value / Outputs;
      const Element<L> sum = sums[i.value];
      if (output < inputs_) return store(elements<L>(task_.work) + output * Frames + frame, sum);
      Element<L>* target = spectrum(output, first_frame + frame);
      if (!task_.bypasses_cache) return store(target, sum);
      store_past_cache<L>(&target->re, sum.re);
      store_past_cache<L>(&target->im, sum.im);
    });
  }

  ProductTask task_;
  int inputs_;
  int outputs_;
  const Element<L>* matrix_ = nullptr;
  std::ptrdiff_t element_ = 0;
  ProductPrefetcher<L> ahead_{};
};

template <int L>
void multiply_views(const ProductTask& task) {
  if (task.adjoint) return ViewProducts<L, true>(task).run();
  ViewProducts<L, false>(task).run();
}

}  // namespace rldecon::kernels::cpu
