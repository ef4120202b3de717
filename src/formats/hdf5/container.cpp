#include "src/formats/write/container.hpp"
#include "rldecon/error.hpp"
#include "src/formats/hdf5/library.hpp"

namespace rldecon::io {
namespace {

constexpr const char* kVolumeDataset = "volume";

/// A chunk is a strip, which uncompressed is a whole plane.
hdf5::Handle create_volume_dataset(const hdf5::File& file, const OutputLayout& layout) {
  const std::vector<Index> sizes = layout.shape();
  const std::vector<hsize_t> shape(sizes.begin(), sizes.end());
  const int rank = static_cast<int>(shape.size());
  std::vector<hsize_t> chunk(rank, 1);
  chunk[rank - 2] = layout.strip_height;
  chunk[rank - 1] = shape.back();

  const hdf5::Handle creation = file.own(H5Pcreate(H5P_DATASET_CREATE));
  file.check(H5Pset_chunk(creation, rank, chunk.data()));
  file.check(H5Pset_fill_time(creation, H5D_FILL_TIME_NEVER));
  // Without dates, the same run gives the same bytes.
  file.check(H5Pset_obj_track_times(creation, false));
  file.check(layout.compressed ? H5Pset_deflate(creation, 1)
                               : H5Pset_alloc_time(creation, H5D_ALLOC_TIME_EARLY));
  const hid_t type =
      layout.type.kind == SampleType::Kind::floating ? H5T_IEEE_F32LE : H5T_STD_U16LE;
  return file.own(H5Dcreate2(file, kVolumeDataset, type,
                             file.own(H5Screate_simple(rank, shape.data(), nullptr)), H5P_DEFAULT,
                             creation, H5P_DEFAULT));
}

void describe_volume(const hdf5::File& file, hid_t dataset, const OutputLayout& layout,
                     const FilledFile& filled) {
  file.write_attribute(dataset, "axes", layout.axes);
  file.write_attribute(dataset, "rldecon", to_json(filled.provenance));
  const VoxelSize& size = filled.provenance.voxel_size;
  if (size.z || size.y || size.x) {
    // Fiji and ilastik read this one. It has no way to leave a size out, so 0 stands for unknown.
    file.write_attribute(dataset, "element_size_um",
                         std::vector{size.z.value_or(0), size.y.value_or(0), size.x.value_or(0)});
  }
}

}  // namespace

Head hdf5_head(const OutputLayout& layout, const File& file, const std::filesystem::path& path) {
  if (layout.compressed) return {};
  const hdf5::Lock lock;
  // From the 1.10 format on, unfiltered chunks that are allocated at creation lie in order in one
  // block and need no index. So the library is not needed to write them.
  hdf5::File created = hdf5::File::create(path, file.name(), [&](hid_t access) {
    H5Pset_libver_bounds(access, H5F_LIBVER_V110, H5F_LIBVER_V110);
    H5Pset_alignment(access, DirectWriter::kLeastBytes, layout.data_alignment());
  });
  haddr_t start = 0;
  {
    const hdf5::Handle dataset = create_volume_dataset(created, layout);
    const std::vector<hsize_t> origin(layout.axes.size());
    unsigned filter_mask = 0;
    hsize_t chunk_bytes = 0;
    created.check(
        H5Dget_chunk_info_by_coord(dataset, origin.data(), &filter_mask, &start, &chunk_bytes));
  }
  created.close();
  if (start == HADDR_UNDEF || file.size() != start + layout.data_bytes()) {
    throw StorageError(
        file.name() + ": this HDF5 library lays chunks out in an unexpected way; write a .ome.tif");
  }
  Head head{start, file.read_text(0, start)};
  file.write(0, std::string(start, '\0'));
  return head;
}

void finish_hdf5(const OutputLayout& layout, const FilledFile& filled) {
  // Starting from the seed each time undoes whatever an interrupted attempt left.
  filled.file.write(0, filled.head.seed);
  const hdf5::Lock lock;
  hdf5::File file = hdf5::File::extend(filled.path, filled.file.name());
  describe_volume(file, file.own(H5Dopen2(file, kVolumeDataset, H5P_DEFAULT)), layout, filled);
  file.close();
}

void assemble_hdf5(const OutputLayout& layout, const FilledFile& filled,
                   const std::filesystem::path& path) {
  const hdf5::Lock lock;
  hdf5::File file = hdf5::File::create(path, filled.file.name());
  {
    const hdf5::Handle dataset = create_volume_dataset(file, layout);
    describe_volume(file, dataset, layout, filled);
    for (Index volume = 0; volume < layout.dimensions.volume_count(); ++volume) {
      const Slot slot = layout.slot_of(volume);
      std::vector<hsize_t> corner;
      if (layout.axes.front() == 'T') corner.push_back(slot.frame);
      if (layout.dimensions.channels > 1) corner.push_back(slot.channel);
      corner.resize(layout.axes.size());
      const std::size_t y = corner.size() - 2;
      Index index = 0;
      for (const ByteRange& strip : filled.strips(slot)) {
        if (layout.axes.ends_with("ZYX")) corner[y - 1] = index / layout.strips_in_plane();
        corner[y] = index % layout.strips_in_plane() * layout.strip_height;
        const std::string bytes = filled.file.read_text(strip.offset, strip.bytes);
        file.check(
            H5Dwrite_chunk(dataset, H5P_DEFAULT, 0, corner.data(), bytes.size(), bytes.data()));
        ++index;
      }
    }
  }
  file.close();
}

}  // namespace rldecon::io
