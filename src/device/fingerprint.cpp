#include "src/device/fingerprint.hpp"

#include <atomic>

#include "kernels/fingerprint.hpp"
#include "src/base/team.hpp"
#include "src/device/any_stack.hpp"
#include "src/device/cuda/backend.hpp"

namespace rldecon {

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
