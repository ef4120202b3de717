#pragma once

#include <cstddef>
#include <functional>
#include <memory>
#include <optional>
#include <string>

namespace rldecon {

template <class T>
using HostMemory = std::unique_ptr<T, std::function<void(T*)>>;

/// Zeroed and aligned to a cache line. Large blocks ask for huge pages, and take up no memory
/// until they are touched. Throws OutOfMemory.
HostMemory<void> allocate_zeroed_bytes(std::size_t bytes);

template <class T>
HostMemory<T> allocate_zeroed(std::size_t count) {
  HostMemory<void> memory = allocate_zeroed_bytes(count * sizeof(T));
  auto release = memory.get_deleter();
  return {static_cast<T*>(memory.release()), std::move(release)};
}

/// The most that this process could ever hold: memory and swap, as its control groups allow.
std::optional<std::size_t> host_memory_limit();

/// The most memory that this process has had resident so far; 0 without /proc.
std::size_t peak_resident_bytes();

/// "1.38 GB (1380000000 bytes)".
std::string describe_bytes(std::size_t bytes);

}  // namespace rldecon
