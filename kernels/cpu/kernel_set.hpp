#pragma once

#include <variant>

#include "kernels/cpu/column_sweep.hpp"
#include "kernels/cpu/row_sweep.hpp"
#include "kernels/cpu/tasks.hpp"

// Gathers the kernels for L lanes. Each instruction set's source file instantiates this once.
namespace rldecon::kernels::cpu {

// The operations are taken by value, so that the compiler knows that no store changes them.

template <int L>
void map_rows(const Map& any_operation, std::int64_t first, std::int64_t count, int columns) {
  std::visit(
      [=](const auto operation) {
        for (std::int64_t row = first; row < first + count; ++row) {
          for (int column = 0; column < columns; ++column) operation(row, column);
        }
      },
      any_operation);
}

template <int L>
double sum_rows(const Sum& any_operation, std::int64_t first, std::int64_t count, int columns) {
  return std::visit(
      [=](const auto operation) {
        double total = 0;
        for (std::int64_t row = first; row < first + count; ++row) {
          // The terms are computed apart from their sum, as only then does either loop vectorise.
          constexpr int kTerms = 256;
          float terms[kTerms];
          for (int start = 0; start < columns; start += kTerms) {
            const int length = columns - start < kTerms ? columns - start : kTerms;
            for (int i = 0; i < length; ++i) terms[i] = operation(row, start + i);
#pragma omp simd reduction(+ : total)
            for (int i = 0; i < length; ++i) total += terms[i];
          }
        }
        return total;
      },
      any_operation);
}

template <int L>
double maximum_of_rows(const Maximum& any_operation, std::int64_t first, std::int64_t count,
                       int columns) {
  return std::visit(
      [=](const auto operation) {
        // As integers, floats of 0 and above keep their order, and the loop vectorises.
        std::int32_t largest = 0;
        for (std::int64_t row = first; row < first + count; ++row) {
          for (int column = 0; column < columns; ++column) {
            largest = at_least(__builtin_bit_cast(std::int32_t, operation(row, column)), largest);
          }
        }
        return static_cast<double>(__builtin_bit_cast(float, largest));
      },
      any_operation);
}

template <int L>
constexpr KernelSet make_kernel_set(const char* name) {
  return {name,
          L,
          sweep_column<L>,
          sweep_volume_band<L>,
          read_image_band<L>,
          write_image_band<L>,
          map_rows<L>,
          sum_rows<L>,
          maximum_of_rows<L>};
}

}  // namespace rldecon::kernels::cpu
