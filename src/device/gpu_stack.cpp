#include "rldecon/card_stack.hpp"

#include "src/device/cuda/backend.hpp"
#include "src/solver/input_checks.hpp"

namespace rldecon {

CardStack::CardStack(int card, Shape shape) : card_(card), shape_(shape) {
  check_shape(shape, "a stack on a GPU");
  choose_device({DeviceKind::cuda, card});
  storage_ = cuda::allocate(card, static_cast<std::size_t>(shape.size()));
}

CardStack::CardStack(int card, StackView source) : CardStack(card, source.shape) {
  cuda::copy_to_gpu(card, storage_.get(), source.data, source.samples().size_bytes());
}

PlaneSource planes_of(CardStackView stack, std::string name) {
  check_on_gpu(stack, named(name, "the stack"));
  const auto read = [stack](Index z, std::span<float> plane) {
    cuda::copy_to_host(stack.card, plane.data(), stack.data + z * stack.shape.plane_size(),
                       plane.size_bytes());
  };
  return {stack.shape, read, std::move(name)};
}

}  // namespace rldecon
