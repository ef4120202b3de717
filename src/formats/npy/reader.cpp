#include <algorithm>
#include <numeric>

#include "src/formats/npy/header.hpp"
#include "src/formats/plane_reader.hpp"

namespace rldecon::io {

OpenedInput open_npy(const InputPath& input) {
  if (!input.member.empty())
    throw Malformed("a .npy file holds one array; leave out the colon and name");
  File file = File::open(input.file);
  const NpyHeader header =
      parse_npy_header(file.read_text(0, std::min<std::uint64_t>(file.size(), kMaxNpyHeaderBytes)));
  DatasetInfo info{.format = "npy", .axes = label_axes(header.shape), .type = header.type};

  const std::uint64_t bytes =
      header.type.bytes() * info.plane_count() * info.size_of('Y') * info.size_of('X');
  file.require(header.data_offset, bytes);
  // rldecon's record follows the samples, where NumPy ignores it.
  const std::uint64_t end = header.data_offset + bytes;
  const std::uint64_t rest = file.size() - end;
  if (rest > 0 && rest <= kMaxDescriptionBytes && file.read_text(end, 1) == "{") {
    info.provenance = parse_provenance(file.read_text(end, rest));
  }
  if (info.provenance) {
    info.axes = label_axes(header.shape, info.provenance->axes);
    info.voxel_size = info.provenance->voxel_size;
    info.frame_interval = info.provenance->frame_interval;
  }

  std::vector<Index> stored = header.shape;
  if (header.fortran_order) std::ranges::reverse(stored);
  std::unique_ptr<PlaneReader> reader = std::make_unique<RawReader<File>>(
      std::move(file), RawRows{header.data_offset, stored.back(), header.type, header.order},
      stored[stored.size() - 2]);
  if (header.fortran_order) {
    std::vector<std::size_t> reversed(stored.size());
    std::iota(reversed.rbegin(), reversed.rend(), 0);
    reader = transposed(std::move(reader), stored, reversed);
  }
  return {std::move(info), std::move(reader)};
}

}  // namespace rldecon::io
