#pragma once

#include <variant>

#include "kernels/cpu/tasks.hpp"

// The loops around the pointwise operations, which the compiler vectorises.
namespace rldecon::kernels::cpu {

// The operations are taken by value, so that the compiler knows that no store changes them.

/// A band holds a column's rows side by side, so exporting them one at a time would fetch each
/// cache line once for every row. More than four at a time would compete for a cache set in the
/// target.
template <int L>
void export_rows(const ExportVolume operation, std::int64_t first, std::int64_t count,
                 int columns) {
  constexpr int kRows = 4;
  const ResultView result = operation.result;
  const VolumeWindow window = result.window;
  const VolumeLayout layout = window.layout;
  const int band_rows = 1 << layout.band_shift;
  const int first_stored = at_least(-window.left, 0);
  const int end_stored = at_most(window.stored_width - window.left, columns);
  for (std::int64_t row = first; row < first + count;) {
    const std::int64_t z = row / window.height;
    const auto y = static_cast<int>(row % window.height);
    const bool together = (window.top + y) % kRows == 0 && y + kRows <= window.height &&
                          row + kRows <= first + count && band_rows >= kRows &&
                          result.filled == nullptr && window.is_stored(z, y, first_stored) &&
                          window.is_stored(z, y + kRows - 1, first_stored);
    if (!together) {
      for (int column = 0; column < columns; ++column) operation(row, column);
      ++row;
      continue;
    }
    const float factor = result.factors[window.slice(row)];
    float* target = operation.target + row * columns;
    // The columns are stored in an order that the processor cannot guess, so each group of rows
    // fetches its share of the next band.
    const std::int64_t band =
        window.slice(row) * layout.bands_per_slice + ((window.top + y) >> layout.band_shift);
    const float* rows = result.voxels + band * layout.band_size + (window.top + y) % band_rows;
    const float* ahead = result.voxels + (band + 1) % layout.bands() * layout.band_size +
                         (window.top + y) % band_rows * (layout.band_size / band_rows);
    for (int column = 0; column < columns; ++column) {
      if (column < first_stored || column >= end_stored) {
        for (int i = 0; i < kRows; ++i) target[i * std::int64_t{columns} + column] = 0;
        continue;
      }
      __builtin_prefetch(ahead + kRows * (column - first_stored), 0, 2);
      const float* source = rows + layout.column_order[window.left + column] * band_rows;
      for (int i = 0; i < kRows; ++i)
        target[i * std::int64_t{columns} + column] = source[i] * factor;
    }
    row += kRows;
  }
}

/// Calls visit(row, first column, end column).
template <class Visit>
RLDECON_KERNEL_INLINE void for_each_span(Rows rows, const Visit& visit) {
  for (std::int64_t i = rows.first; i < rows.first + rows.count; ++i) {
    const RowSpan* span = rows.extent.spans != nullptr ? rows.extent.spans + i : nullptr;
    visit(span != nullptr ? span->row : i, span != nullptr ? span->first : 0,
          span != nullptr ? span->end : rows.extent.columns);
  }
}

/// Terms are computed apart from their sum, this many at a time, as only then does either loop
/// vectorise.
constexpr int kTermsAtOnce = 256;

template <int L>
void map_rows(const Map& any_operation, Rows rows) {
  if (const auto* exporting = std::get_if<ExportVolume>(&any_operation)) {
    return export_rows<L>(*exporting, rows.first, rows.count, rows.extent.columns);
  }
  std::visit(
      [=](const auto operation) {
        for_each_span(rows, [&](std::int64_t row, int first, int end) RLDECON_INLINE_LAMBDA {
          for (int column = first; column < end; ++column) operation(row, column);
        });
      },
      any_operation);
}

template <int L>
double sum_rows(const Sum& any_operation, Rows rows) {
  return std::visit(
      [=](const auto operation) {
        double total = 0;
        for_each_span(rows, [&](std::int64_t row, int first, int end) RLDECON_INLINE_LAMBDA {
          float terms[kTermsAtOnce];
          double sum = total;
          for (int start = first; start < end; start += kTermsAtOnce) {
            const int length = at_most(end - start, kTermsAtOnce);
            for (int i = 0; i < length; ++i) terms[i] = operation(row, start + i);
#pragma omp simd reduction(+ : sum)
            for (int i = 0; i < length; ++i) sum += terms[i];
          }
          total = sum;
        });
        return total;
      },
      any_operation);
}

template <int L>
void sum_pair_of_rows(const SumPair& any_operation, Rows rows, double* totals) {
  std::visit(
      [=](const auto operation) {
        for_each_span(rows, [&](std::int64_t row, int first, int end) RLDECON_INLINE_LAMBDA {
          float terms[2][kTermsAtOnce];
          for (int start = first; start < end; start += kTermsAtOnce) {
            const int length = at_most(end - start, kTermsAtOnce);
            for (int i = 0; i < length; ++i) {
              const TermPair pair = operation(row, start + i);
              terms[0][i] = pair.first;
              terms[1][i] = pair.second;
            }
            for (int which = 0; which < 2; ++which) {
              double sum = totals[which];
#pragma omp simd reduction(+ : sum)
              for (int i = 0; i < length; ++i) sum += terms[which][i];
              totals[which] = sum;
            }
          }
        });
      },
      any_operation);
}

template <int L>
double maximum_of_rows(const Maximum& any_operation, Rows rows) {
  return std::visit(
      [=](const auto operation) {
        // As integers, floats of 0 and above keep their order, and the loop vectorises.
        std::int32_t largest = 0;
        for_each_span(rows, [&](std::int64_t row, int first, int end) RLDECON_INLINE_LAMBDA {
          for (int column = first; column < end; ++column) {
            largest = at_least(__builtin_bit_cast(std::int32_t, operation(row, column)), largest);
          }
        });
        return static_cast<double>(__builtin_bit_cast(float, largest));
      },
      any_operation);
}

}  // namespace rldecon::kernels::cpu
