#include "rldecon/stack.hpp"

#include <algorithm>
#include <limits>

#include "rldecon/error.hpp"
#include "src/base/host_memory.hpp"

namespace rldecon {

std::string to_string(const Shape& shape) {
  return "[" + std::to_string(shape.depth) + ", " + std::to_string(shape.height) + ", " +
         std::to_string(shape.width) + "]";
}

Stack::Stack(Shape shape) : shape_(shape) {
  const double bytes = sizeof(float) * static_cast<double>(shape.depth) *
                       static_cast<double>(shape.height) * static_cast<double>(shape.width);
  if (std::min({shape.depth, shape.height, shape.width}) < 0 ||
      bytes >= static_cast<double>(std::numeric_limits<Index>::max())) {
    throw InputError("a stack cannot have the shape " + to_string(shape));
  }
  storage_ = allocate_zeroed<float>(static_cast<std::size_t>(shape.size()));
}

Stack::Stack(StackView source) : Stack(source.shape) {
  std::ranges::copy(source.samples(), storage_.get());
}

PlaneSource planes_of(StackView stack, std::string name) {
  const auto read = [stack](Index z, std::span<float> plane) {
    std::ranges::copy(stack.plane(z), plane.begin());
  };
  return {stack.shape, read, std::move(name)};
}

Stack read_all(const PlaneSource& source) {
  Stack stack(source.shape);
  for (Index z = 0; z < source.shape.depth; ++z) source.read(z, stack.mutable_view().plane(z));
  return stack;
}

}  // namespace rldecon
