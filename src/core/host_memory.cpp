#include "src/core/host_memory.hpp"

#include <sys/mman.h>
#include <sys/sysinfo.h>

#include <algorithm>
#include <cstdint>
#include <cstdlib>
#include <cstring>
#include <fstream>
#include <iomanip>
#include <sstream>

#include "rldecon/error.hpp"

namespace rldecon {
namespace {

constexpr std::size_t kCacheLine = 64;
constexpr std::size_t kHugePage = std::size_t{1} << 21;

// AddressSanitizer guards only the heap, so under it everything comes from there.
#ifdef __SANITIZE_ADDRESS__
constexpr bool kMapLargeBlocks = false;
#else
constexpr bool kMapLargeBlocks = true;
#endif

[[noreturn]] void throw_host_full(std::size_t bytes) {
  throw OutOfMemory("out of memory: could not allocate " + describe_bytes(bytes), bytes);
}

HostMemory<void> map_huge_pages(std::size_t bytes) {
  std::size_t space = bytes + 2 * kHugePage;
  const std::size_t mapped = space;
  void* base = mmap(nullptr, mapped, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (base == MAP_FAILED) throw_host_full(bytes);  // NOLINT(performance-no-int-to-ptr)
  madvise(base, mapped, MADV_HUGEPAGE);
  void* aligned = base;
  std::align(kHugePage, bytes, aligned, space);
  return {aligned, [base, mapped](void* /*aligned*/) { munmap(base, mapped); }};
}

/// The lowest memory.max from this process's control group up to the root.
std::size_t control_group_limit() {
  std::size_t lowest = SIZE_MAX;
  std::ifstream groups("/proc/self/cgroup");
  for (std::string line; std::getline(groups, line);) {
    if (!line.starts_with("0::")) continue;
    for (std::string group = line.substr(3);; group.erase(group.rfind('/'))) {
      std::size_t limit = 0;
      if (std::ifstream("/sys/fs/cgroup" + group + "/memory.max") >> limit) {
        lowest = std::min(lowest, limit);
      }
      if (group.find('/') == std::string::npos) break;
    }
  }
  return lowest;
}

}  // namespace

HostMemory<void> allocate_zeroed_bytes(std::size_t bytes) {
  if (kMapLargeBlocks && bytes >= kHugePage / 2) return map_huge_pages(bytes);
  void* memory = nullptr;
  if (posix_memalign(&memory, kCacheLine, std::max<std::size_t>(bytes, 1)) != 0) {
    throw_host_full(bytes);
  }
  std::memset(memory, 0, bytes);
  return {memory, [](void* block) { std::free(block); }};
}

std::optional<std::size_t> host_memory_limit() {
  struct sysinfo machine {};
  if (sysinfo(&machine) != 0) return std::nullopt;
  const std::size_t memory = machine.totalram * machine.mem_unit;
  return std::min(memory, control_group_limit()) + machine.totalswap * machine.mem_unit;
}

std::string describe_bytes(std::size_t bytes) {
  const bool large = bytes >= 1'000'000'000;
  std::ostringstream text;
  text.imbue(std::locale::classic());
  text << std::fixed << std::setprecision(2) << static_cast<double>(bytes) / (large ? 1e9 : 1e6)
       << (large ? " GB (" : " MB (") << bytes << " bytes)";
  return text.str();
}

}  // namespace rldecon
