#include "src/spectrum_file/hash.hpp"

#define XXH_INLINE_ALL
#include <fmt/format.h>
#include <xxhash.h>

#include <vector>

#include "rldecon/error.hpp"

namespace rldecon::spectrum_file {

std::uint64_t hash64(std::span<const std::byte> bytes) {
  return XXH3_64bits(bytes.data(), bytes.size());
}

std::string hash128(std::span<const std::byte> bytes) {
  const XXH128_hash_t hash = XXH3_128bits(bytes.data(), bytes.size());
  return fmt::format("{:016x}{:016x}", hash.high64, hash.low64);
}

std::string hash_psf(StackView psf) {
  std::string all = to_string(psf.shape);
  for (Index z = 0; z < psf.shape.depth; ++z) all += hash128(std::as_bytes(psf.plane(z)));
  return hash128(all);
}

HashedPsf hashed(const PlaneSource& psf) {
  std::vector<std::string> plane_hashes;
  std::string all = to_string(psf.shape);
  Stack buffer(Shape{1, psf.shape.height, psf.shape.width});
  const std::span<float> scratch = buffer.mutable_view().samples();
  for (Index z = 0; z < psf.shape.depth; ++z) {
    psf.read(z, scratch);
    all += plane_hashes.emplace_back(hash128(std::as_bytes(scratch)));
  }
  // Otherwise a PSF rewritten meanwhile would leave its spectrum filed under the old one's hash.
  const auto read_unchanged = [psf, plane_hashes](Index z, std::span<float> plane) {
    psf.read(z, plane);
    if (hash128(std::as_bytes(plane)) != plane_hashes[z]) {
      throw InputError(psf.name + ": changed while it was being read. Run again.");
    }
  };
  return {hash128(all), {psf.shape, read_unchanged, psf.name}};
}

}  // namespace rldecon::spectrum_file
