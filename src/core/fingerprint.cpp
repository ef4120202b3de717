#include "src/core/fingerprint.hpp"

#include <atomic>

#include "kernels/fingerprint.hpp"
#include "src/core/input_checks.hpp"
#include "src/core/team.hpp"
#include "src/cuda/backend.hpp"

namespace rldecon {

std::uint64_t fingerprint(StackView stack, int threads) {
  constexpr Index kPartSize = Index{1} << 16;
  const kernels::FingerprintShare share{stack.data};
  const Index count = stack.shape.size();
  std::atomic<std::uint64_t> total = 0;
  Team(threads).for_each(divide_rounding_up(count, kPartSize), [&](Index part, int /*thread*/) {
    const Index end = std::min(count, (part + 1) * kPartSize);
    std::uint64_t sum = 0;
    for (Index i = part * kPartSize; i < end; ++i) sum += share(i);
    total += sum;
  });
  return total;
}

std::uint64_t fingerprint(CardStackView stack) {
  check_on_card(stack, "the stack");
  return cuda::fingerprint(stack);
}

}  // namespace rldecon
