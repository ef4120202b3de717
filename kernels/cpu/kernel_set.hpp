#pragma once

#include <variant>

#include "kernels/cpu/column_sweep.hpp"
#include "kernels/cpu/row_sweep.hpp"
#include "kernels/cpu/tasks.hpp"

// Gathers the kernels for L lanes. Each instruction set's source file instantiates this once.
namespace rldecon::kernels::cpu {

// The operations are taken by value, so that the compiler knows that no store changes them.

/// A band holds a column's rows side by side, so exporting them one at a time would fetch each
/// cache line once for every row. More than four at a time would compete for a cache set in the
/// target.
template <int L>
void export_rows(const ExportVolume operation, std::int64_t first, std::int64_t count,
                 int columns) {
  constexpr int kRows = 4;
  const VolumeWindow window = operation.window;
  const VolumeLayout layout = window.layout;
  const int band_rows = 1 << layout.band_shift;
  for (std::int64_t row = first; row < first + count;) {
    const auto y = static_cast<int>(row % window.height);
    const bool together = (window.top + y) % kRows == 0 && y + kRows <= window.height &&
                          row + kRows <= first + count && band_rows >= kRows;
    const float factor = operation.factors[window.slice(row)];
    float* target = operation.target + row * columns;
    // The columns are stored in an order that the processor cannot guess, so each group of rows
    // fetches its share of the next band.
    const std::int64_t band =
        window.slice(row) * layout.bands_per_slice + ((window.top + y) >> layout.band_shift);
    const float* rows = operation.volume + band * layout.band_size + (window.top + y) % band_rows;
    const float* ahead = operation.volume + (band + 1) % layout.bands() * layout.band_size +
                         (window.top + y) % band_rows * (layout.band_size / band_rows);
    for (int column = 0; together && column < columns; ++column) {
      __builtin_prefetch(ahead + kRows * column, 0, 2);
      const float* source = rows + layout.column_order[window.left + column] * band_rows;
      for (int i = 0; i < kRows; ++i)
        target[i * std::int64_t{columns} + column] = source[i] * factor;
    }
    for (int column = 0; !together && column < columns; ++column) operation(row, column);
    row += together ? kRows : 1;
  }
}

template <int L>
void map_rows(const Map& any_operation, std::int64_t first, std::int64_t count, int columns) {
  if (const auto* exporting = std::get_if<ExportVolume>(&any_operation)) {
    return export_rows<L>(*exporting, first, count, columns);
  }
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
