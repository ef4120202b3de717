// Device and pinned memory, and copies between them.
#include <sanitizer/asan_interface.h>
#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <cstdlib>
#include <cstring>
#include <map>
#include <set>
#include <vector>

#include "tests/cuda/double/machine.hpp"

namespace cuda_double {
namespace {

constexpr std::size_t kAlignment = 256;
constexpr int kPinned = -1;
/// Repeated, it is a NaN of either width.
constexpr unsigned char kSpoiled = 0xFF;
constexpr unsigned char kCanary = 0xA5;

std::size_t page_size() { return static_cast<std::size_t>(sysconf(_SC_PAGESIZE)); }
std::size_t whole(std::size_t bytes, std::size_t step) { return (bytes + step - 1) / step * step; }

/// Device memory is a mapping of its own, between two pages that are never accessible. The slack
/// before the second is poisoned for AddressSanitizer, and holds a canary for builds without it.
struct Allocation {
  unsigned char* data;
  std::size_t bytes;
  int gpu;

  [[nodiscard]] std::size_t pages() const { return whole(bytes, page_size()); }
  [[nodiscard]] std::size_t slack() const { return pages() - bytes; }
  [[nodiscard]] Range range() const { return {reinterpret_cast<std::uintptr_t>(data), bytes}; }
  void protect(int access) const { mprotect(data, pages(), access); }
};

std::map<const void*, Allocation> allocations;
std::set<int> open_gpus;

const Allocation* find_allocation(const void* pointer) {
  const auto next = allocations.upper_bound(pointer);
  if (next == allocations.begin()) return nullptr;
  const Allocation& allocation = std::prev(next)->second;
  return allocation.range().holds(reinterpret_cast<std::uintptr_t>(pointer)) ? &allocation
                                                                             : nullptr;
}

std::size_t free_memory() {
  std::size_t used = 0;
  for (const auto& [data, allocation] : allocations) {
    if (allocation.gpu == current_gpu()) used += whole(allocation.bytes, kAlignment);
  }
  return machine().settings.memory - std::min(used, machine().settings.memory);
}

__attribute__((no_sanitize("address", "undefined"))) bool canary_lives(const Allocation& block) {
  const std::size_t watched = std::min(block.slack(), kAlignment);
  for (std::size_t i = 0; i < watched; ++i) {
    if (block.data[block.bytes + i] != kCanary) return false;
  }
  return true;
}

cudaError_t release(void* pointer, bool pinned) {
  const Call call;
  const auto found = allocations.find(pointer);
  if (found == allocations.end() || (found->second.gpu == kPinned) != pinned) {
    return refuse(cudaErrorInvalidValue, "freed what was not allocated that way");
  }
  ++machine().counters.synchronizations;
  finish_all_streams();
  const Allocation& block = found->second;
  if (pinned) {
    std::free(block.data);
  } else {
    ASAN_UNPOISON_MEMORY_REGION(block.data + block.bytes, block.slack());
    munmap(block.data - page_size(), block.pages() + 2 * page_size());
  }
  allocations.erase(found);
  --machine().open_handles;
  return report(machine().sticky);
}

/// A kernel's tables decide what it moves, so they arrive even when traffic is only counted.
bool is_copied(std::size_t bytes) {
  constexpr std::size_t kLargestTable = 1 << 20;
  return machine().computes() || bytes <= kLargestTable;
}

void copy_bytes(void* target, const void* source, std::size_t bytes) {
  if (is_copied(bytes)) std::memcpy(target, source, bytes);
}

}  // namespace

Range device_range(const void* pointer, int gpu) {
  const Allocation* allocation = find_allocation(pointer);
  return allocation != nullptr && allocation->gpu == gpu ? allocation->range() : Range{};
}

bool on_gpu(const void* pointer, std::size_t bytes, int gpu) {
  const Range range = device_range(pointer, gpu);
  return bytes == 0 || range.holds(reinterpret_cast<std::uintptr_t>(pointer) + bytes - 1);
}

bool out_of_reach(const void* pointer, int gpu) {
  if (const Allocation* allocation = find_allocation(pointer)) {
    return allocation->gpu != gpu && allocation->gpu != kPinned;
  }
  // One past the end of an array is harmless.
  if (find_allocation(static_cast<const char*>(pointer) - 1) != nullptr) return false;
  const auto page = reinterpret_cast<std::uintptr_t>(pointer) / page_size() * page_size();
  unsigned char resident = 0;
  return mincore(reinterpret_cast<void*>(page), 1, &resident) == 0 && resident % 2 == 1;
}

bool admit_allocation(std::size_t bytes) {
  return ++machine().counters.allocations != machine().settings.failing_allocation &&
         bytes <= free_memory();
}

void open_gpu(int gpu) {
  if (!open_gpus.insert(gpu).second) return;
  for (const auto& [data, allocation] : allocations) {
    if (allocation.gpu == gpu) allocation.protect(PROT_READ | PROT_WRITE);
  }
}

void close_gpus() {
  for (const auto& [data, allocation] : allocations) {
    if (!open_gpus.contains(allocation.gpu)) continue;
    if (!canary_lives(allocation)) fault(cudaErrorIllegalAddress, "a write went out of bounds");
    allocation.protect(PROT_NONE);
  }
  open_gpus.clear();
}

void spoil(void* memory, std::size_t bytes) {
  if (machine().computes()) std::memset(memory, kSpoiled, bytes);
}

}  // namespace cuda_double

// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name)
cudaError_t cudaMalloc(void** pointer, std::size_t bytes) {
  namespace cd = cuda_double;
  const cd::Call call;
  if (cd::machine().sticky != cudaSuccess) return cd::report(cd::machine().sticky);
  if (!cd::admit_allocation(bytes)) return cd::report(cudaErrorMemoryAllocation);
  cd::Allocation block{nullptr, bytes, cd::current_gpu()};
  void* mapping = mmap(nullptr, block.pages() + 2 * cd::page_size(), PROT_NONE,
                       MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
  if (mapping == MAP_FAILED) return cd::report(cudaErrorMemoryAllocation);
  block.data = static_cast<unsigned char*>(mapping) + cd::page_size();
  block.protect(PROT_READ | PROT_WRITE);
  cd::spoil(block.data, bytes);
  std::memset(block.data + bytes, cd::kCanary, block.slack());
  ASAN_POISON_MEMORY_REGION(block.data + bytes, block.slack());
  block.protect(PROT_NONE);
  cd::allocations[block.data] = block;
  *pointer = block.data;
  ++cd::machine().open_handles;
  return cudaSuccess;
}

cudaError_t cudaHostAlloc(void** pointer, std::size_t bytes, unsigned /*flags*/) {
  namespace cd = cuda_double;
  const cd::Call call;
  if (posix_memalign(pointer, cd::kAlignment, bytes) != 0) {
    return cd::report(cudaErrorMemoryAllocation);
  }
  cd::spoil(*pointer, bytes);
  cd::allocations[*pointer] = {static_cast<unsigned char*>(*pointer), bytes, cd::kPinned};
  ++cd::machine().open_handles;
  return cudaSuccess;
}

cudaError_t cudaFree(void* pointer) { return cuda_double::release(pointer, false); }
cudaError_t cudaFreeHost(void* pointer) { return cuda_double::release(pointer, true); }

cudaError_t cudaMemGetInfo(std::size_t* free, std::size_t* total) {
  const cuda_double::Call call;
  *free = cuda_double::free_memory();
  *total = cuda_double::machine().settings.memory;
  return cuda_double::report(cuda_double::machine().sticky);
}

cudaError_t cudaPointerGetAttributes(cudaPointerAttributes* attributes, const void* pointer) {
  namespace cd = cuda_double;
  const cd::Call call;
  int gpus = 0;
  if (const cudaError_t status = cudaGetDeviceCount(&gpus)) return status;
  const cd::Allocation* allocation = cd::find_allocation(pointer);
  *attributes = {.type = cudaMemoryTypeUnregistered, .device = cudaInvalidDeviceId};
  if (allocation == nullptr) return cudaSuccess;
  // Pinned memory names a GPU too, so the type is all that tells it from the GPU's own.
  const bool pinned = allocation->gpu == cd::kPinned;
  *attributes = {.type = pinned ? cudaMemoryTypeHost : cudaMemoryTypeDevice,
                 .device = pinned ? 0 : allocation->gpu};
  return cudaSuccess;
}

cudaError_t cudaMemsetAsync(void* target, int value, std::size_t bytes, cudaStream_t stream) {
  namespace cd = cuda_double;
  const cd::Call call;
  if (!cd::on_gpu(target, bytes, cd::current_gpu())) {
    return cd::refuse(cudaErrorInvalidValue, "a memset left its allocation");
  }
  return cd::enqueue(stream, [=] {
    if (cd::machine().computes()) std::memset(target, value, bytes);
  });
}

cudaError_t cudaMemcpyAsync(void* target, const void* source, std::size_t bytes,
                            cudaMemcpyKind kind, cudaStream_t stream) {
  namespace cd = cuda_double;
  const cd::Call call;
  const bool up = kind == cudaMemcpyHostToDevice;
  const bool within = kind == cudaMemcpyDeviceToDevice;
  if (!up && !within && kind != cudaMemcpyDeviceToHost) {
    return cd::refuse(cudaErrorNotSupported, "this kind of copy is not modelled");
  }
  if (!cd::on_gpu(up ? target : source, bytes, cd::current_gpu()) ||
      (within && !cd::on_gpu(target, bytes, cd::current_gpu()))) {
    return cd::refuse(cudaErrorInvalidValue, "a copy left its allocation");
  }
  if (!within) cd::machine().counters.bytes_across += static_cast<std::int64_t>(bytes);
  if (!within && !up) cd::machine().counters.bytes_downloaded += static_cast<std::int64_t>(bytes);
  const auto copy = [=] { cd::copy_bytes(target, source, bytes); };
  if (within || cd::on_gpu(up ? source : target, bytes, cd::kPinned))
    return cd::enqueue(stream, copy);

  if (!up) {
    const cudaError_t status = cd::enqueue(stream, copy);
    return status != cudaSuccess ? status : cudaStreamSynchronize(stream);
  }
  // Pageable memory is staged at once, but lands in the stream's own time.
  const auto* first = static_cast<const char*>(source);
  std::vector<char> staged(first, first + (cd::is_copied(bytes) ? bytes : 0));
  return cd::enqueue(
      stream, [=, staged = std::move(staged)] { cd::copy_bytes(target, staged.data(), bytes); });
}

cudaError_t cudaMemcpy(void* target, const void* source, std::size_t bytes, cudaMemcpyKind kind) {
  namespace cd = cuda_double;
  const cd::Call call;
  const cudaError_t status = cudaMemcpyAsync(target, source, bytes, kind, nullptr);
  const bool staged = kind == cudaMemcpyHostToDevice && !cd::on_gpu(source, bytes, cd::kPinned);
  const bool waits = !staged && kind != cudaMemcpyDeviceToDevice;
  return status != cudaSuccess || !waits ? status : cudaStreamSynchronize(nullptr);
}
// NOLINTEND(readability-inconsistent-declaration-parameter-name)
