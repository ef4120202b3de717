#pragma once

#include <deque>
#include <string>

#include "rldecon/rldecon.h"
#include "rldecon/rldecon.hpp"
#include "src/device/any_stack.hpp"

// Turns the C structs into the library's types. Everything here throws InputError.
namespace rldecon::c_api {

template <class T>
T& required(T* pointer, const std::string& name) {
  if (pointer == nullptr) throw InputError(name + " is null");
  return *pointer;
}

void check_version(std::int32_t version, const std::string& name);

inline Shape shape_from(rldecon_shape shape) { return {shape.depth, shape.height, shape.width}; }

/// The GPU that `data` is on, or nothing for the host.
std::optional<int> gpu_of(const float* data, rldecon_memory memory, const std::string& name);

AnyStackView view_of(const rldecon_stack* stack, const std::string& name);

/// Options, and the host copies of GPU images that they point into.
class PlanArguments {
 public:
  explicit PlanArguments(const rldecon_options* given);

  Options options;

 private:
  void take_psf_options(const rldecon_options& given);
  void take_frame_options(const rldecon_options& given);
  void take_camera(const rldecon_options& given);
  StackView on_host(const rldecon_stack* image, const std::string& name);

  std::deque<Stack> copies_;
};

RunOptions run_options_from(std::int32_t iterations, const rldecon_run_options* given);

}  // namespace rldecon::c_api
