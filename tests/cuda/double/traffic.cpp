#include "tests/cuda/double/traffic.hpp"

#include <algorithm>
#include <array>
#include <map>
#include <tuple>
#include <vector>

#include "tests/cuda/double/machine.hpp"

namespace cuda_double {
namespace {

constexpr unsigned kWarpSize = 32;
constexpr std::size_t kSectorBytes = 32;
constexpr std::size_t kBanks = 32;
constexpr std::size_t kBankBytes = 4;

/// One instruction of one warp. A lane that took no part has address 0.
using Request = std::array<std::uintptr_t, kWarpSize>;

/// A line of source as one warp ran it: each lane's nth access belongs to the nth request.
struct Site {
  std::vector<Request> requests;
  std::array<std::size_t, kWarpSize> made{};
};

/// By warp, line, space and the bytes of one access.
std::map<std::tuple<unsigned, int, Space, std::size_t>, Site> sites;

/// The different pieces of `size` bytes that the lanes' addresses fall in.
std::vector<std::uintptr_t> pieces_touched(std::span<const std::uintptr_t> lanes,
                                           std::size_t size) {
  std::vector<std::uintptr_t> pieces;
  pieces.reserve(lanes.size());
  for (const std::uintptr_t address : lanes) {
    if (address != 0) pieces.push_back(address / size);
  }
  std::sort(pieces.begin(), pieces.end());
  pieces.erase(std::unique(pieces.begin(), pieces.end()), pieces.end());
  return pieces;
}

void tally_global(const Request& request, std::size_t bytes, std::int64_t weight) {
  const std::size_t sectors = pieces_touched(request, kSectorBytes).size();
  const std::size_t wanted = pieces_touched(request, bytes).size() * bytes;
  machine().counters.global_bytes += weight * static_cast<std::int64_t>(sectors * kSectorBytes);
  if (sectors > (wanted + kSectorBytes - 1) / kSectorBytes + 1) {
    machine().counters.uncoalesced += weight;
  }
}

/// The banks serve 128 bytes at a time: a warp of floats, half a warp of float2, a quarter of
/// float4.
void tally_shared(const Request& request, std::size_t bytes, std::int64_t weight) {
  const std::size_t width = std::max(bytes, kBankBytes);
  const std::size_t lanes = kBanks * kBankBytes / width;
  for (std::size_t first = 0; first < kWarpSize; first += lanes) {
    std::array<int, kBanks> demand{};
    int passes = 1;
    for (const std::uintptr_t word :
         pieces_touched(std::span(request).subspan(first, lanes), width)) {
      passes = std::max(passes, ++demand[word % lanes]);
    }
    machine().counters.bank_conflicts += weight * (passes - 1);
  }
}

}  // namespace

void note_access(Space space, std::uintptr_t address, std::size_t bytes, int line) {
  Site& site = sites[{threadIdx.x / kWarpSize, line, space, bytes}];
  const unsigned lane = threadIdx.x % kWarpSize;
  const std::size_t nth = site.made[lane]++;
  if (nth == site.requests.size()) site.requests.emplace_back();
  site.requests[nth][lane] = address;
}

void tally_accesses(std::int64_t weight) {
  for (const auto& [key, site] : sites) {
    const auto& [warp, line, space, bytes] = key;
    for (const Request& request : site.requests) {
      (space == Space::shared ? tally_shared : tally_global)(request, bytes, weight);
    }
  }
  sites.clear();
}

}  // namespace cuda_double
