#include "src/formats/volume_writer.hpp"

#include <algorithm>
#include <atomic>
#include <mutex>

#include "rldecon/error.hpp"
#include "rldecon/version.hpp"
#include "src/formats/write/sample_store.hpp"
#include "src/formats/zarr/store.hpp"
#include "src/formats/zarr/writer.hpp"

namespace rldecon::io {
namespace {

template <class Volume>
Index write_and_publish(const std::filesystem::path& path, const Volume& volume,
                        const WriteOptions& options) {
  VolumeWriter writer(path, {.volume = volume.shape}, options);
  const Index clipped = writer.write_volume({}, volume);
  writer.publish();
  return clipped;
}

}  // namespace

struct VolumeWriter::State {
  State(std::filesystem::path its_path, const Dimensions& dimensions, WriteOptions write_options)
      : path(std::move(its_path)),
        options(std::move(write_options)),
        layout(path, dimensions, options),
        finished(dimensions.volume_count()) {
    const auto open =
        layout.format == OutputFormat::ome_zarr ? zarr::open_destination : open_file_destination;
    destination = open(path, layout, options,
                       {.version = std::string(version()),
                        .parameters = options.parameters,
                        .fingerprint = options.fingerprint,
                        .axes = layout.axes,
                        .voxel_size = options.voxel_size,
                        .frame_interval = options.frame_interval,
                        .scale = options.scale});
    const std::vector<bool>& earlier = destination->finished_earlier();
    std::copy(earlier.begin(), earlier.end(), finished.begin());
  }

  void require(bool condition, const char* problem) const {
    if (!condition) throw InputError(path.string() + ": " + problem);
  }

  [[nodiscard]] Index index_of(Slot slot) const {
    require(slot.frame >= 0 && slot.frame < layout.dimensions.frames && slot.channel >= 0 &&
                slot.channel < layout.dimensions.channels,
            "it has no such frame or channel");
    return layout.volume_index(slot);
  }

  void check_box(Slot slot, const Box& box) const {
    const Shape& volume = layout.dimensions.volume;
    const auto fits = [](Index start, Index size, Index whole) {
      return start >= 0 && size >= 1 && size <= whole - start;
    };
    require(!closed, "it has been published already");
    require(!finished[index_of(slot)], "that volume has been written already");
    require(fits(box.corner.z, box.shape.depth, volume.depth) &&
                fits(box.corner.y, box.shape.height, volume.height) &&
                fits(box.corner.x, box.shape.width, volume.width),
            "a box lies outside its volume");
  }

  void finish(Slot slot) {
    destination->finish(slot);
    finished[index_of(slot)] = true;
  }

  std::filesystem::path path;
  WriteOptions options;
  OutputLayout layout;
  std::unique_ptr<Destination> destination;
  /// Read without the lock, so that asking never waits for a write.
  std::vector<std::atomic<bool>> finished;
  bool closed = false;
  std::mutex turn;
};

std::size_t writer_bytes(const Dimensions& dimensions, const WriteOptions& options,
                         const std::filesystem::path& path) {
  if (zarr::has_store_name(path)) return zarr::writer_bytes(dimensions, options);
  // The buffers are the same in every other format, and this one takes every option.
  const OutputLayout layout("output.tif", dimensions, options);
  // Each volume has an entry in a few lists. TIFF's directories are made a frame at a time, in a
  // string that doubles as it grows, and a strip is listed in them and in three tables.
  constexpr Index kVolumeBytes = 64;
  constexpr Index kDirectoryBytes = 1024;
  constexpr Index kStripBytes = 96;
  const Index tables = dimensions.volume_count() * kVolumeBytes +
                       dimensions.channels * dimensions.volume.depth *
                           (kDirectoryBytes + layout.strips_in_plane() * kStripBytes);
  // Resuming a published file copies its volumes a plane at a time.
  const std::size_t plane = options.resume ? dimensions.volume.plane_size() * sizeof(float) : 0;
  return SampleStore::buffer_bytes(layout, options.threads) + tables + plane;
}

VolumeWriter::VolumeWriter(const std::filesystem::path& path, const Dimensions& dimensions,
                           const WriteOptions& options)
    : state_(std::make_unique<State>(path, dimensions, options)) {}

VolumeWriter::~VolumeWriter() = default;

bool VolumeWriter::has(Slot slot) const { return state_->finished[state_->index_of(slot)]; }

Index VolumeWriter::write_volume(Slot slot, const PlaneSource& volume) {
  const std::lock_guard lock(state_->turn);
  state_->require(volume.shape == state_->layout.dimensions.volume,
                  "a volume has another shape than it");
  state_->check_box(slot, {{}, volume.shape});
  const Index clipped = state_->destination->write_planes(slot, volume, state_->options.scale);
  state_->finish(slot);
  return clipped;
}

Index VolumeWriter::write_volume(Slot slot, StackView volume) {
  state_->require(volume.shape == state_->layout.dimensions.volume,
                  "a volume has another shape than it");
  return write_box(slot, {}, volume);
}

Index VolumeWriter::write_box(Slot slot, Point corner, StackView box) {
  const std::lock_guard lock(state_->turn);
  state_->check_box(slot, {corner, box.shape});
  const Index clipped = state_->destination->write_box(slot, corner, box, state_->options.scale);
  if (state_->destination->is_covered(slot)) state_->finish(slot);
  return clipped;
}

void VolumeWriter::publish() {
  const std::lock_guard lock(state_->turn);
  if (!std::exchange(state_->closed, true)) state_->destination->publish();
}

Index write_stack(const std::filesystem::path& path, const PlaneSource& volume,
                  const WriteOptions& options) {
  return write_and_publish(path, volume, options);
}

Index write_stack(const std::filesystem::path& path, StackView volume,
                  const WriteOptions& options) {
  return write_and_publish(path, volume, options);
}

}  // namespace rldecon::io
