#pragma once

#include "src/python/shared.hpp"

// rldecon/_core.pyi describes what these bind.
namespace rldecon::python {

void bind_tensors(nb::module_& module);
void bind_settings(nb::module_& module);
void bind_plan(nb::module_& module);

/// Hands `owner` over to Python, as an array of `sides` whose samples it holds.
template <class Framework = nb::no_framework, class Owner>
nb::ndarray<Framework, float> array_owning(Owner owner, const std::vector<std::size_t>& sides,
                                           std::optional<int> gpu = std::nullopt) {
  auto held = std::make_unique<Owner>(std::move(owner));
  float* samples = held->mutable_view().data;
  const nb::capsule capsule(held.get(), [](void* it) noexcept { delete static_cast<Owner*>(it); });
  static_cast<void>(held.release());
  return {samples,
          sides.size(),
          sides.data(),
          capsule,
          nullptr,
          nb::dtype<float>(),
          gpu ? nb::device::cuda::value : nb::device::cpu::value,
          gpu.value_or(0)};
}

}  // namespace rldecon::python
