#include <algorithm>

#include "rldecon/error.hpp"
#include "rldecon/plan.hpp"
#include "rldecon/version.hpp"
#include "src/solver/camera.hpp"
#include "src/spectrum_file/header.hpp"

// An entry is a spectrum file followed by a seal: a hash of its key and of every byte before. The
// seal is checked first, because a plan that meets a bad kernel half way cannot start again.
namespace rldecon::spectrum_file {
namespace {

namespace fs = std::filesystem;

constexpr std::uint64_t kSealBytes = 32;
/// Small enough to be hashed while still in the processor's cache.
constexpr std::uint64_t kSealedPiece = std::uint64_t{1} << 18;

/// The program's version is part of it, since a later one may prepare a PSF differently.
std::string entry_key(const std::string& psf_hash, const PsfOptions& options, Shape grid) {
  return io::hash128(std::string(version()) + " " + std::to_string(kFormatVersion) + " " +
                     psf_hash + " " + to_string(grid) + " " + spell_out(options));
}

std::string seal_of(const io::File& file, std::uint64_t bytes, const std::string& key) {
  std::string seal = key;
  std::vector<std::byte> buffer(kSealedPiece);
  for (std::uint64_t offset = 0; offset < bytes; offset += kSealedPiece) {
    const std::span piece(buffer.data(), std::min(kSealedPiece, bytes - offset));
    file.read(offset, piece);
    seal = io::hash128(seal + io::hash128(piece));
  }
  return seal;
}

bool is_intact(const fs::path& entry, const std::string& key) {
  const io::File file = io::File::open(entry);
  if (file.size() < kSealBytes) return false;
  const std::uint64_t sealed = file.size() - kSealBytes;
  return file.read_text(sealed, kSealBytes) == seal_of(file, sealed, key);
}

void store_entry(const fs::path& entry, const std::string& key, const StoredSpectrum& spectrum) {
  std::error_code failure;
  fs::create_directories(entry.parent_path(), failure);
  if (failure) throw StorageError(entry.parent_path().string() + ": " + failure.message());
  io::AtomicFile target(entry, /*overwrite=*/true);
  write_spectrum(target, entry, spectrum);
  const io::File written = io::File::open(target.temporary_path());
  target.file().write(written.size(), seal_of(written, written.size(), key));
  target.commit();
}

}  // namespace

StoredSpectrum cached_spectrum(const fs::path& folder, const PlaneSource& psf, Shape frame,
                               const Options& options) {
  const auto warn = [&](const std::string& warning) {
    if (options.warn) options.warn(warning);
  };
  const Shape grid = outline_plan(psf.shape, frame, options).grid;
  const io::HashedStack content =
      io::hashed(without_hot_pixels(psf, frame, options), options.threads);
  const std::string key = entry_key(content.hash, options.psf, grid);
  const fs::path entry = folder / (key + ".h5");

  std::error_code ignored;
  if (fs::exists(entry, ignored)) {
    try {
      if (is_intact(entry, key)) {
        StoredSpectrum found = open_spectrum(entry);
        for (const std::string& warning : found.warnings) warn(warning);
        return found;
      }
      warn("the cache entry " + entry.string() + " is damaged, and is being rebuilt");
    } catch (const InputError& error) {
      warn(std::string("a cache entry cannot be read, and is being rebuilt: ") + error.what());
    }
  }

  StoredSpectrum fresh = prepare_spectrum(content, options, frame);
  try {
    store_entry(entry, key, fresh);
    return open_spectrum(entry);
  } catch (const Cancelled&) {
    throw;
  } catch (const Error& error) {
    // If the PSF is at fault, the plan meets the same error when it reads it.
    warn(std::string("the spectrum is not cached: ") + error.what());
  }
  return fresh;
}

}  // namespace rldecon::spectrum_file
