#include "src/device/any_stack.hpp"

#include <atomic>

#include "kernels/fingerprint.hpp"
#include "src/base/stack_checks.hpp"
#include "src/base/team.hpp"
#include "src/device/cuda/backend.hpp"

namespace rldecon {

void check_on_gpu(CardStackView stack, const std::string& what) {
  check_shape(stack.shape, what);
  const std::string gpu = to_string(Device{DeviceKind::cuda, stack.card});
  require(cuda::gpu_holding(stack.data) == stack.card, what + " is not in the memory of " + gpu);
  require(cuda::gpu_holding(stack.data + stack.shape.size() - 1) == stack.card,
          what + " runs past its memory on " + gpu + ": its shape is " + to_string(stack.shape));
  require(reinterpret_cast<std::uintptr_t>(stack.data) % alignof(float) == 0,
          what + " does not start at a multiple of 4 bytes");
}

CardStack::CardStack(int card, Shape shape) : card_(card), shape_(shape) {
  check_shape(shape, "a stack on a GPU");
  choose_device({DeviceKind::cuda, card});
  storage_ = cuda::allocate(card, static_cast<std::size_t>(shape.size()));
}

CardStack::CardStack(int card, StackView source) : CardStack(card, source.shape) {
  cuda::copy_to_gpu(card, storage_.get(), source.data, source.samples().size_bytes());
}

CardStack floats_of(int gpu, const cuda::IntegerStack& source) {
  CardStack floats(gpu, source.shape);
  const auto [depth, height, width] = source.shape;
  const auto [z, y, x] = source.strides;
  Index lowest = 0;
  Index highest = 0;
  for (const Index reach : {(depth - 1) * z, (height - 1) * y, (width - 1) * x})
    (reach < 0 ? lowest : highest) += reach;
  for (const Index end : {lowest, highest}) {
    require(cuda::gpu_holding(static_cast<const char*>(source.data) + end * source.bytes) == gpu,
            "the array is not in the memory of " + to_string(Device{DeviceKind::cuda, gpu}));
  }
  cuda::convert_to_floats(gpu, source, floats.mutable_view().data);
  return floats;
}

PlaneSource planes_of(CardStackView stack, std::string name) {
  check_on_gpu(stack, named(name, "the stack"));
  const auto read = [stack](Index z, std::span<float> plane) {
    cuda::copy_to_host(stack.card, plane.data(), stack.data + z * stack.shape.plane_size(),
                       plane.size_bytes());
  };
  return {stack.shape, read, std::move(name)};
}

std::uint64_t fingerprint(StackView stack, int threads) {
  const kernels::FingerprintShare share{stack.data};
  std::atomic<std::uint64_t> total = 0;
  Team(threads).for_each_range(stack.shape.size(), 1, [&](Index first, Index end) {
    std::uint64_t sum = 0;
    for (Index i = first; i < end; ++i) sum += share(i);
    total += sum;
  });
  return total;
}

std::uint64_t fingerprint(CardStackView stack) {
  check_on_gpu(stack, "the stack");
  return cuda::fingerprint(stack);
}

}  // namespace rldecon
