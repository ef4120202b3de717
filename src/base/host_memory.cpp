#include "src/base/host_memory.hpp"

#include <sys/mman.h>
#include <sys/sysinfo.h>

#include <algorithm>
#include <atomic>
#include <cstdlib>
#include <cstring>
#include <fstream>
#include <iomanip>
#include <sstream>

#include "rldecon/error.hpp"
#include "src/base/control_group.hpp"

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

/// Equal offsets within huge pages make the processor hold back a load from one array until a store
/// to another is done (address aliasing). So each array begins a little further on, by whole pages,
/// which direct writes need.
std::size_t next_stagger() {
  constexpr std::size_t kStep = 4096;
  constexpr std::size_t kSteps = 16;
  static std::atomic<std::size_t> blocks;
  return blocks++ % kSteps * kStep;
}

HostMemory<void> map_huge_pages(std::size_t bytes) {
  const std::size_t stagger = next_stagger();
  const std::size_t whole_pages = (bytes + stagger) / kHugePage * kHugePage;
  std::size_t space = bytes + stagger + kHugePage;
  const std::size_t mapped = space;
  void* base = mmap(nullptr, mapped, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (base == MAP_FAILED) throw_host_full(bytes);  // NOLINT(performance-no-int-to-ptr)
  void* aligned = base;
  std::align(kHugePage, bytes, aligned, space);
  // The rest takes small pages, so that a batch of many arrays holds no more than it counts.
  madvise(aligned, whole_pages, MADV_HUGEPAGE);
  return {static_cast<std::byte*>(aligned) + stagger,
          [base, mapped](void* /*start*/) { munmap(base, mapped); }};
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
  return control_group_limits().bytes_on(machine.totalram * machine.mem_unit,
                                         machine.totalswap * machine.mem_unit);
}

// This avoids getrusage, whose peak survives exec and so may be that of a larger parent process.
std::size_t peak_resident_bytes() {
  std::ifstream status("/proc/self/status");
  std::size_t kibibytes = 0;
  for (std::string word; status >> word;) {
    if (word == "VmHWM:" && status >> kibibytes) break;
  }
  return kibibytes * 1024;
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
