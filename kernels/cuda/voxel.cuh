#pragma once

#include <cstdint>

#include "kernels/cuda/dialect.cuh"
#include "kernels/update_rule.hpp"

// update_voxel in two halves, so that a thread can have the loads of many voxels in flight before
// its first store.
namespace rldecon::kernels {

struct Voxel {
  float estimate = 0;
  float weight = 1;
  float previous = 0;
};

RLDECON_DEVICE Voxel fetch_voxel(const UpdateRule& rule, std::int64_t i) {
  Voxel voxel;
  voxel.estimate = load(rule.estimate + i);
  if (rule.weight != nullptr) voxel.weight = load(rule.weight + i);
  if (rule.previous != nullptr) voxel.previous = load(rule.previous + i);
  return voxel;
}

RLDECON_DEVICE float fetch_factor(const UpdateRule& rule) {
  return rule.previous != nullptr ? load_table(rule.factor) : 0.0F;
}

/// Stores element `i`'s update, and returns the new estimate.
RLDECON_DEVICE float update_fetched(const UpdateRule& rule, std::int64_t i, Voxel voxel,
                                    float factor, float back_projection) {
  UpdateRule in_registers = rule;
  in_registers.estimate = &voxel.estimate;
  in_registers.weight = &voxel.weight;
  if (rule.previous != nullptr) {
    in_registers.previous = &voxel.previous;
    in_registers.factor = &factor;
    update_voxel(in_registers, 0, back_projection);
    store(rule.previous + i, voxel.previous);
  } else {
    in_registers.previous = nullptr;
    in_registers.fast = {};
    update_voxel(in_registers, 0, back_projection);
  }
  store(rule.estimate + i, voxel.estimate);
  return voxel.estimate;
}

}  // namespace rldecon::kernels
