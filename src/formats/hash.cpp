#include "src/formats/hash.hpp"

#define XXH_INLINE_ALL
#include <fmt/format.h>
#include <xxhash.h>

#include <future>
#include <vector>

#include "rldecon/error.hpp"
#include "src/base/team.hpp"

namespace rldecon::io {

std::uint64_t hash64(std::span<const std::byte> bytes) {
  return XXH3_64bits(bytes.data(), bytes.size());
}

std::string hash128(std::span<const std::byte> bytes) {
  const XXH128_hash_t hash = XXH3_128bits(bytes.data(), bytes.size());
  return fmt::format("{:016x}{:016x}", hash.high64, hash.low64);
}

void ImageHasher::add(Shape channel, StackView planes) {
  for (Index z = 0; z < planes.shape.depth; ++z)
    plane_hashes_ += hash128(std::as_bytes(planes.plane(z)));
  planes_ += planes.shape.depth;
  if (planes_ < channel.depth) return;
  text_ += (text_.empty() ? "" : ",") + hash128(to_string(channel) + plane_hashes_);
  plane_hashes_.clear();
  planes_ = 0;
}

HashedStack hashed(const PlaneSource& psf, int threads) {
  // A second thread hashes one plane while this one reads the next, if the planes repay starting
  // it.
  constexpr Index kLeastOverlappedPlane = 1 << 18;
  const bool overlapped = Team(threads).threads() > 1 && psf.shape.depth > 1 &&
                          psf.shape.plane_size() >= kLeastOverlappedPlane;
  Stack buffers(Shape{overlapped ? 2 : 1, psf.shape.height, psf.shape.width});
  std::vector<std::string> plane_hashes(psf.shape.depth);
  std::future<void> hashing;
  for (Index z = 0; z < psf.shape.depth; ++z) {
    const std::span<float> plane = buffers.mutable_view().plane(z % buffers.shape().depth);
    psf.read(z, plane);
    const auto hash_plane = [&plane_hashes, plane, z] {
      plane_hashes[z] = hash128(std::as_bytes(plane));
    };
    if (hashing.valid()) hashing.get();
    if (overlapped && z + 1 < psf.shape.depth) {
      hashing = std::async(hash_plane);
    } else {
      hash_plane();
    }
  }
  std::string all = to_string(psf.shape);
  for (const std::string& hash : plane_hashes) all += hash;
  // Otherwise a PSF rewritten meanwhile would leave its spectrum filed under the old one's hash.
  const auto read_unchanged = [psf, plane_hashes](Index z, std::span<float> plane) {
    psf.read(z, plane);
    if (hash128(std::as_bytes(plane)) != plane_hashes[z]) {
      throw InputError(psf.name + ": changed while it was being read. Run again.");
    }
  };
  return {hash128(all), {psf.shape, read_unchanged, psf.name}};
}

}  // namespace rldecon::io
