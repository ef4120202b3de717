#pragma once

#include <utility>

#include "kernels/fft/butterfly.hpp"

// Vectors of L floats in the compiler's own notation, which it lowers to whatever instruction set
// the file is built for. Every function in this folder is a template on L or always inlined, so no
// two instruction sets define the same symbol.
namespace rldecon::kernels::cpu {

template <int L>
struct Lanes {
  // GCC ignores a dependent vector_size on an alias declaration.
  // NOLINTBEGIN(modernize-use-using)
  typedef float Vector __attribute__((vector_size(4 * L)));
  typedef int Indices __attribute__((vector_size(4 * L)));
  // NOLINTEND(modernize-use-using)
};

template <int L>
using Vector = typename Lanes<L>::Vector;

template <int L>
using Element = Complex<Vector<L>>;

template <int L>
RLDECON_KERNEL_INLINE Element<L>* elements(float* floats) {
  return reinterpret_cast<Element<L>*>(floats);
}

template <int L>
RLDECON_KERNEL_INLINE const Element<L>* elements(const float* floats) {
  return reinterpret_cast<const Element<L>*>(floats);
}

template <int L>
RLDECON_KERNEL_INLINE Element<L> zero_element() {
  return {Vector<L>{}, Vector<L>{}};
}

/// Copies part by part. A copy of the whole struct is split into narrower moves.
template <class V>
RLDECON_KERNEL_INLINE Complex<V> load(const Complex<V>* element) {
  return {element->re, element->im};
}

template <class V>
RLDECON_KERNEL_INLINE void store(Complex<V>* element, Complex<V> value) {
  element->re = value.re;
  element->im = value.im;
}

/// Lane i of the result is lane Pick::lane(i) of a and b laid end to end.
template <int L, class Pick, int... I>
RLDECON_KERNEL_INLINE Vector<L> shuffled(Vector<L> a, Vector<L> b,
                                         std::integer_sequence<int, I...> /*lanes*/) {
#ifdef __clang__
  return __builtin_shufflevector(a, b, Pick::lane(I)...);
#else
  return __builtin_shuffle(a, b, typename Lanes<L>::Indices{Constant<Pick::lane(I)>::value...});
#endif
}

/// The even (Odd = 0) or odd groups of `Group` lanes, within each run of `Run` lanes: first those
/// of a, then those of b. These are shuffles that x86 has as single instructions.
template <int L, int Group, int Run, int Odd>
struct Unzip {
  static constexpr int lane(int i) {
    const int within = i % (Run / 2);
    const int from_b = i % Run / (Run / 2);
    return from_b * L + i / Run * Run + (2 * (within / Group) + Odd) * Group + within % Group;
  }
};

/// One step of a transpose among rows `Group` apart, in sets of `Run` rows.
template <int L, int Group, int Run>
RLDECON_KERNEL_INLINE void unzip_rows(Vector<L> (&rows)[L]) {
  constexpr std::make_integer_sequence<int, L> kLanes;
  Vector<L> next[L];
  unrolled<L / 2>([&](auto pair) RLDECON_INLINE_LAMBDA {
    constexpr int kSet = decltype(pair)::value / (Run / 2) * Run;
    constexpr int kWithin = decltype(pair)::value % (Run / 2);
    constexpr int kFirst = kSet + 2 * (kWithin / Group) * Group + kWithin % Group;
    const Vector<L> a = rows[kFirst];
    const Vector<L> b = rows[kFirst + Group];
    next[kSet + kWithin] = shuffled<L, Unzip<L, Group, Run, 0>>(a, b, kLanes);
    next[kSet + kWithin + Run / 2] = shuffled<L, Unzip<L, Group, Run, 1>>(a, b, kLanes);
  });
  unrolled<L>([&](auto row) RLDECON_INLINE_LAMBDA { rows[row.value] = next[row.value]; });
}

/// Calls put(j, column j) for each column of the L x L matrix whose rows are get(i).
template <int L, class Get, class Put>
RLDECON_KERNEL_INLINE void transpose(Get&& get, Put&& put) {
  Vector<L> rows[L];
  unrolled<L>([&](auto i) RLDECON_INLINE_LAMBDA { rows[i.value] = get(i.value); });
  // Transposes each 4 x 4 block, then the matrix of blocks.
  unzip_rows<L, 1, 4>(rows);
  unzip_rows<L, 1, 4>(rows);
  if constexpr (L >= 8) unzip_rows<L, 4, L>(rows);
  if constexpr (L >= 16) unzip_rows<L, 4, L>(rows);
  unrolled<L>([&](auto j) RLDECON_INLINE_LAMBDA { put(j.value, rows[j.value]); });
}

}  // namespace rldecon::kernels::cpu
