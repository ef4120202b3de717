#include "src/formats/hdf5/deflated_chunks.hpp"

#include <libdeflate.h>

#include <algorithm>
#include <atomic>

#include "src/formats/write/parallel_tasks.hpp"

namespace rldecon::io {
namespace {

bool inflate_exactly(std::span<const std::byte> stored, std::span<std::byte> chunk) {
  const std::unique_ptr<libdeflate_decompressor, void (*)(libdeflate_decompressor*)> inflater(
      libdeflate_alloc_decompressor(), libdeflate_free_decompressor);
  return inflater &&
         libdeflate_zlib_decompress(inflater.get(), stored.data(), stored.size(), chunk.data(),
                                    chunk.size(), nullptr) == LIBDEFLATE_SUCCESS;
}

/// HDF5's shuffle stores the first byte of every sample, then the second, and so on.
template <std::size_t Bytes>
void unshuffle(const std::byte* __restrict shuffled, std::span<std::byte> chunk) {
  const std::size_t count = chunk.size() / Bytes;
  std::byte* __restrict samples = chunk.data();
  for (std::size_t i = 0; i < count; ++i) {
    for (std::size_t byte = 0; byte < Bytes; ++byte)
      samples[i * Bytes + byte] = shuffled[byte * count + i];
  }
}

}  // namespace

std::optional<DeflatedChunks> DeflatedChunks::of(const Hdf5Array& array) {
  const hdf5::Handle creation = array.file->own(H5Dget_create_plist(array.dataset));
  std::vector<H5Z_filter_t> filters(std::max(H5Pget_nfilters(creation), 0));
  for (unsigned i = 0; i < filters.size(); ++i)
    filters[i] = H5Pget_filter2(creation, i, nullptr, nullptr, nullptr, 0, nullptr, nullptr);
  const bool shuffled = filters == std::vector{H5Z_FILTER_SHUFFLE, H5Z_FILTER_DEFLATE};
  if (array.chunk.empty() || (!shuffled && filters != std::vector{H5Z_FILTER_DEFLATE}))
    return std::nullopt;
  const hdf5::Handle type = array.file->own(H5Dget_type(array.dataset));
  const hdf5::Handle native(H5Tget_native_type(type, H5T_DIR_ASCEND));
  if (H5Tequal(type, native) <= 0) return std::nullopt;
  return DeflatedChunks(array, shuffled);
}

DeflatedChunks::DeflatedChunks(const Hdf5Array& array, bool shuffled)
    : array_(&array),
      shuffled_(shuffled && array.type.bytes() > 1),
      sample_bytes_(array.type.bytes()),
      chunk_bytes_(sample_bytes_) {
  for (const hsize_t side : array.chunk) chunk_bytes_ *= side;
}

bool DeflatedChunks::read(const Hyperslab& box, int threads, const RowUser& use) {
  const std::vector<hsize_t>& sides = array_->chunk;
  const auto chunks_along = [&](std::size_t axis) {
    return (box.start[axis] % sides[axis] + box.count[axis] - 1) / sides[axis] + 1;
  };
  hsize_t chunks = 1;
  for (std::size_t axis = 0; axis < sides.size(); ++axis) chunks *= chunks_along(axis);

  std::atomic<bool> is_whole = true;
  buffers_.resize(threads);
  ParallelTasks(static_cast<Index>(chunks)).run(threads, [&](hsize_t number, int thread) {
    std::vector<hsize_t> corner(sides.size());
    for (std::size_t axis = sides.size(); axis-- > 0; number /= chunks_along(axis))
      corner[axis] = (box.start[axis] / sides[axis] + number % chunks_along(axis)) * sides[axis];
    auto& [stored, chunk] = buffers_[thread];
    const bool is_stored = is_whole && fetch(corner, stored);
    if (is_stored) chunk.resize(chunk_bytes_);
    if (!is_stored || !inflate_exactly(stored, chunk)) return static_cast<void>(is_whole = false);
    if (shuffled_) {
      stored.resize(std::max(stored.size(), chunk_bytes_));
      const auto undo = sample_bytes_ == 2   ? unshuffle<2>
                        : sample_bytes_ == 4 ? unshuffle<4>
                                             : unshuffle<8>;
      undo(chunk.data(), {stored.data(), chunk_bytes_});
    }
    serve_rows(box, corner, shuffled_ ? stored.data() : chunk.data(), use);
  });
  return is_whole;
}

bool DeflatedChunks::fetch(const std::vector<hsize_t>& corner,
                           std::vector<std::byte>& stored) const {
  const hdf5::Lock lock;
  hsize_t bytes = 0;
  if (H5Dget_chunk_storage_size(array_->dataset, corner.data(), &bytes) < 0 || bytes == 0 ||
      bytes > libdeflate_zlib_compress_bound(nullptr, chunk_bytes_))
    return false;
  // Room for the unshuffled chunk too, so that growing never doubles it.
  stored.reserve(libdeflate_zlib_compress_bound(nullptr, chunk_bytes_));
  stored.resize(bytes);
  std::uint32_t skipped_filters = 0;
#if H5_VERS_MAJOR >= 2
  std::size_t room = stored.size();
  const herr_t status = H5Dread_chunk2(array_->dataset, H5P_DEFAULT, corner.data(),
                                       &skipped_filters, stored.data(), &room);
#else
  const herr_t status =
      H5Dread_chunk(array_->dataset, H5P_DEFAULT, corner.data(), &skipped_filters, stored.data());
#endif
  return status >= 0 && skipped_filters == 0;
}

void DeflatedChunks::serve_rows(const Hyperslab& box, const std::vector<hsize_t>& corner,
                                const std::byte* chunk, const RowUser& use) const {
  const std::vector<hsize_t>& sides = array_->chunk;
  std::vector<hsize_t> first(sides.size());
  std::vector<hsize_t> end(sides.size());
  for (std::size_t axis = 0; axis < sides.size(); ++axis) {
    first[axis] = std::max(corner[axis], box.start[axis]);
    end[axis] = std::min(corner[axis] + sides[axis], box.start[axis] + box.count[axis]);
  }
  for (std::vector<hsize_t> at = first; at.front() < end.front();) {
    hsize_t in_box = 0;
    hsize_t in_chunk = 0;
    for (std::size_t axis = 0; axis < sides.size(); ++axis) {
      in_box = in_box * box.count[axis] + at[axis] - box.start[axis];
      in_chunk = in_chunk * sides[axis] + at[axis] - corner[axis];
    }
    use(static_cast<Index>(in_box), chunk + in_chunk * sample_bytes_,
        static_cast<Index>(end.back() - first.back()));
    for (std::size_t axis = sides.size() - 2; ++at[axis] == end[axis] && axis > 0; --axis)
      at[axis] = first[axis];
  }
}

}  // namespace rldecon::io
