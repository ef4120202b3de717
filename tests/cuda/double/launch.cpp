// Runs a kernel on the host: its blocks in shuffled order, and each block's threads likewise.
#include <algorithm>
#include <cstring>
#include <map>
#include <memory>
#include <new>
#include <numeric>
#include <random>
#include <vector>

#include "tests/cuda/double/fiber.hpp"
#include "tests/cuda/double/machine.hpp"
#include "tests/cuda/double/traffic.hpp"

namespace cuda_double {
namespace {

constexpr int kMostThreads = 1024;
constexpr unsigned kMostBlocksInYAndZ = 65535;
constexpr int kDefaultSharedLimit = 48 * 1024;

/// Bytes of shared memory that a function has asked for, by GPU.
std::map<std::pair<int, const void*>, int> shared_allowances;

/// Its state carries over from launch to launch, so no two launches run in the same order.
std::minstd_rand shuffler;

struct Waiter {
  Fiber* fiber;
  unsigned thread;
  int line;
};

struct RunningBlock {
  const Launch* kernel = nullptr;
  int gpu = 0;
  std::vector<unsigned> unstarted;
  std::vector<Waiter> waiting;
  Fiber* fiber = nullptr;
};

RunningBlock this_block;
std::vector<std::unique_ptr<Fiber>> all_fibers;
std::vector<Fiber*> idle_fibers;

/// A fiber takes thread after thread, so only those that wait at a barrier cost a switch.
void serve_threads() {
  for (;;) {
    while (!this_block.unstarted.empty()) {
      threadIdx = {this_block.unstarted.back(), 0, 0};
      this_block.unstarted.pop_back();
      this_block.kernel->thread_body();
    }
    idle_fibers.push_back(this_block.fiber);
    Fiber::suspend();
  }
}

void start_threads(const std::vector<unsigned>& order) {
  this_block.unstarted = order;
  while (!this_block.unstarted.empty()) {
    if (idle_fibers.empty()) {
      idle_fibers.push_back(all_fibers.emplace_back(std::make_unique<Fiber>(serve_threads)).get());
    }
    this_block.fiber = idle_fibers.back();
    idle_fibers.pop_back();
    this_block.fiber->resume();
  }
}

void run_block(const std::vector<unsigned>& order, std::int64_t weight) {
  start_threads(order);
  std::vector<Waiter> released;
  for (tally_accesses(weight); !this_block.waiting.empty(); tally_accesses(weight)) {
    released.swap(this_block.waiting);
    this_block.waiting.clear();
    const auto elsewhere = [&](const Waiter& waiter) { return waiter.line != released[0].line; };
    if (released.size() != order.size() ||
        std::any_of(released.begin(), released.end(), elsewhere)) {
      fault(cudaErrorLaunchFailure, "only some of a block's threads reached a barrier");
    }
    // Backwards, so that of any two threads each is sometimes the one that runs ahead.
    for (auto waiter = released.rbegin(); waiter != released.rend(); ++waiter) {
      threadIdx.x = waiter->thread;
      this_block.fiber = waiter->fiber;
      this_block.fiber->resume();
    }
  }
}

template <class Number>
std::vector<Number> shuffled(std::size_t count) {
  std::vector<Number> numbers(count);
  std::iota(numbers.begin(), numbers.end(), Number{0});
  std::shuffle(numbers.begin(), numbers.end(), shuffler);
  return numbers;
}

void run_kernel(const Launch& kernel, int gpu) {
  Machine& state = machine();
  ++state.counters.kernels;
  state.clock += 1;
  this_block.kernel = &kernel;
  this_block.gpu = gpu;
  gridDim = kernel.grid;
  blockDim = dim3(static_cast<unsigned>(kernel.threads));

  const auto shared_bytes = static_cast<std::size_t>(kernel.shared_bytes);
  std::vector<uint4> shared((shared_bytes + sizeof(uint4) - 1) / sizeof(uint4));
  block_memory = {reinterpret_cast<std::uintptr_t>(shared.data()), shared_bytes};
  for (TrustedRanges& ranges : trusted) std::ranges::fill(ranges, Range{});

  const std::size_t blocks = std::size_t{gridDim.x} * gridDim.y * gridDim.z;
  const std::size_t sampling = state.settings.block_sampling;
  const auto order = shuffled<unsigned>(blockDim.x);
  for (const std::size_t sample : shuffled<std::size_t>((blocks + sampling - 1) / sampling)) {
    // The last block is the one that reaches furthest.
    const std::size_t skipped = sample * sampling;
    const std::size_t i = state.settings.watched_bytes == SIZE_MAX ? skipped : blocks - 1 - skipped;
    blockIdx = {static_cast<unsigned>(i % gridDim.x),
                static_cast<unsigned>(i / gridDim.x % gridDim.y),
                static_cast<unsigned>(i / gridDim.x / gridDim.y)};
    if (shared_bytes > 0) spoil(shared.data(), shared_bytes);
    run_block(order, static_cast<std::int64_t>(std::min(sampling, blocks - skipped)));
    if (state.sticky != cudaSuccess) return;
  }
}

bool valid_shape(const Launch& kernel) {
  const dim3 grid = kernel.grid;
  return kernel.threads >= 1 && kernel.threads <= kMostThreads && grid.x >= 1 &&
         grid.x <= INT32_MAX && grid.y >= 1 && grid.y <= kMostBlocksInYAndZ && grid.z >= 1 &&
         grid.z <= kMostBlocksInYAndZ;
}

/// The solver's pointwise operations use plain pointers, which check_access never sees.
bool points_out_of_reach(std::span<const std::byte> arguments) {
  // Heaps and stacks lie above this, and a pair of sizes that looks like a pointer lies below.
  constexpr std::uintptr_t kLowestHostAddress = std::uintptr_t{0x5000} << 32;
  for (std::size_t i = 0; i + sizeof(void*) <= arguments.size(); i += sizeof(void*)) {
    std::uintptr_t word = 0;
    std::memcpy(&word, &arguments[i], sizeof(word));
    if (word >= kLowestHostAddress && out_of_reach(reinterpret_cast<void*>(word), current_gpu())) {
      return true;
    }
  }
  return false;
}

}  // namespace

void launch(cudaStream_t stream, Launch kernel, std::span<const std::byte> arguments) {
  const Call call;
  const int gpu = current_gpu();
  if (!valid_shape(kernel)) {
    refuse(cudaErrorInvalidConfiguration, "a launch's grid or block is out of range");
  } else if (kernel.shared_bytes >
             std::max(kDefaultSharedLimit, shared_allowances[{gpu, kernel.function}])) {
    refuse(cudaErrorInvalidValue, "over 48 KB of shared memory was not asked for");
  } else if (points_out_of_reach(arguments)) {
    enqueue(stream, [] {
      fault(cudaErrorIllegalAddress, "a kernel was given memory of the host or of another GPU");
    });
  } else {
    enqueue(stream, [kernel = std::move(kernel), gpu] { run_kernel(kernel, gpu); });
  }
}

void run_thrust(cudaStream_t stream, const std::function<void()>& algorithm) {
  const Call call;
  void* temporary = nullptr;
  if (cudaMalloc(&temporary, sizeof(double)) == cudaErrorMemoryAllocation) throw std::bad_alloc();
  if (temporary == nullptr) return;
  enqueue(stream, [&] {
    if (machine().computes()) algorithm();
  });
  cudaStreamSynchronize(stream);
  cudaFree(temporary);
}

void barrier(int line) {
  this_block.waiting.push_back({this_block.fiber, threadIdx.x, line});
  Fiber::suspend();
}

bool check_access(Space space, std::uintptr_t address, std::size_t bytes, int line) {
  const Range range = space == Space::shared
                          ? block_memory
                          : device_range(reinterpret_cast<const void*>(address), this_block.gpu);
  const bool aligned = address % bytes == 0;
  if (!aligned || !range.holds(address) || !range.holds(address + bytes - 1)) {
    fault(aligned ? cudaErrorIllegalAddress : cudaErrorMisalignedAddress,
          std::string("an access on line ") + std::to_string(line) +
              (aligned ? " is out of bounds" : " is misaligned"));
    return false;
  }
  if (range.size >= machine().settings.watched_bytes) {
    double& reach = machine().counters.reach[{line, range.begin}];
    reach = std::max(reach,
                     static_cast<double>(address - range.begin) / static_cast<double>(range.size));
  } else if (machine().settings.count_traffic && space != Space::table) {
    note_access(space, address, bytes, line);
  } else {
    TrustedRanges& ranges = trusted[static_cast<int>(space)];
    std::shift_right(std::begin(ranges), std::end(ranges), 1);
    ranges[0] = range;
  }
  return true;
}

}  // namespace cuda_double

// NOLINTNEXTLINE(readability-inconsistent-declaration-parameter-name)
cudaError_t cudaFuncSetAttribute(const void* function, cudaFuncAttribute attribute, int value) {
  const cuda_double::Call call;
  if (attribute != cudaFuncAttributeMaxDynamicSharedMemorySize) {
    return cuda_double::refuse(cudaErrorNotSupported, "this attribute is not modelled");
  }
  if (value > cuda_double::shared_memory_limit()) {
    return cuda_double::refuse(cudaErrorInvalidValue, "this GPU has less shared memory");
  }
  cuda_double::shared_allowances[{cuda_double::current_gpu(), function}] = value;
  return cudaSuccess;
}
