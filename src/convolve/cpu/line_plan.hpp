#pragma once

#include <vector>

#include "kernels/cpu/tasks.hpp"

namespace rldecon::cpu {

/// The passes and twiddles for one line, chosen by rule. The line is a row-major array of
/// `slow` x `fast` elements that is transformed along both; `slow` is 1 for a single axis.
class LinePlan {
 public:
  LinePlan(int slow, int fast);
  LinePlan(const LinePlan&) = delete;
  LinePlan& operator=(const LinePlan&) = delete;

  [[nodiscard]] const kernels::cpu::LineSteps& steps() const { return steps_; }
  /// For each position of the scrambled line, the row-major index that it holds.
  [[nodiscard]] const std::vector<int>& natural_index() const { return natural_index_; }

 private:
  void add_passes(const std::vector<int>& radices, int length, int run);

  std::vector<std::vector<kernels::Complex<float>>> twiddles_;
  std::vector<kernels::cpu::Pass> passes_;
  kernels::cpu::LineSteps steps_;
  std::vector<int> natural_index_;
};

}  // namespace rldecon::cpu
