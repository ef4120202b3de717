#pragma once

#include "kernels/cpu/column_sweep.hpp"
#include "kernels/cpu/pointwise.hpp"
#include "kernels/cpu/row_sweep.hpp"
#include "kernels/cpu/tasks.hpp"
#include "kernels/cpu/view_products.hpp"

// Gathers the kernels for L lanes. Each instruction set's source file instantiates this once.
namespace rldecon::kernels::cpu {

template <int L>
constexpr KernelSet make_kernel_set(const char* name) {
  return {name,
          L,
          sweep_column<L>,
          sweep_volume_band<L>,
          read_image_band<L>,
          write_image_band<L>,
          multiply_views<L>,
          map_rows<L>,
          sum_rows<L>,
          sum_pair_of_rows<L>,
          maximum_of_rows<L>};
}

}  // namespace rldecon::kernels::cpu
