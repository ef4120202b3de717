// The caller's integer arrays become floats on their own GPU.
#include <type_traits>

#include "src/device/cuda/backend.hpp"
#include "src/device/cuda/launch.cuh"

namespace rldecon::cuda {
namespace {

/// A block takes one row. The type is looked at in the loop, which spares compiling a kernel
/// for each.
struct ConvertIntegers {
  static constexpr int kThreads = 256;
  static constexpr int kResidentBlocks = 1;
  static constexpr int kSharedBytes = 0;

  IntegerStack source;
  float* target;

  RLDECON_DEVICE void operator()() const {
    const Index row = blockIdx.x;
    const auto [z, y, x] = source.strides;
    const Index first = row / source.shape.height * z + row % source.shape.height * y;
    for (Index column = threadIdx.x; column < source.shape.width; column += kThreads) {
      const Index i = first + column * x;
      kernels::store(target + row * source.shape.width + column,
                     source.bytes == 1   ? sample<std::int8_t>(i)
                     : source.bytes == 2 ? sample<std::int16_t>(i)
                     : source.bytes == 4 ? sample<std::int32_t>(i)
                                         : sample<std::int64_t>(i));
    }
  }

  template <class Signed>
  [[nodiscard]] RLDECON_DEVICE float sample(Index i) const {
    const Signed value = kernels::load(static_cast<const Signed*>(source.data) + i);
    return source.is_signed ? static_cast<float>(value)
                            : static_cast<float>(static_cast<std::make_unsigned_t<Signed>>(value));
  }
};

}  // namespace

void convert_to_floats(int gpu, const IntegerStack& source, float* target) {
  const KeepCurrentGpu keep;
  select_gpu(gpu);
  launch(nullptr, dim3(static_cast<unsigned>(source.shape.depth * source.shape.height)),
         ConvertIntegers{source, target});
  check(cudaStreamSynchronize(nullptr), "converting an array");
}

}  // namespace rldecon::cuda
