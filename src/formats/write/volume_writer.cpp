#include "src/formats/volume_writer.hpp"

#include <mutex>
#include <utility>

#include "rldecon/error.hpp"
#include "rldecon/version.hpp"
#include "src/formats/dataset.hpp"
#include "src/formats/write/sample_store.hpp"
#include "src/formats/zarr/store.hpp"
#include "src/formats/zarr/writer.hpp"

namespace rldecon::io {

struct VolumeWriter::State {
  void require(bool condition, const char* problem) const {
    if (!condition) throw InputError(request.path.string() + ": " + problem);
  }

  void check_box(Slot slot, const Box& box) const {
    const auto& [frames, channels, volume] = request.layout.dimensions;
    const auto fits = [](Index start, Index size, Index whole) {
      return start >= 0 && size >= 1 && size <= whole - start;
    };
    require(destination != nullptr, "it has been published already");
    require(fits(slot.frame, 1, frames) && fits(slot.channel, 1, channels),
            "it has no such frame or channel");
    require(fits(box.corner.z, box.shape.depth, volume.depth) &&
                fits(box.corner.y, box.shape.height, volume.height) &&
                fits(box.corner.x, box.shape.width, volume.width),
            "a box lies outside its volume");
  }

  WriteRequest request;
  std::unique_ptr<Destination> destination;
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
  const std::size_t plane =
      dimensions.frames > 1 ? dimensions.volume.plane_size() * sizeof(float) : 0;
  return SampleStore::buffer_bytes(layout, options.threads) + tables + plane;
}

VolumeWriter::VolumeWriter(const std::filesystem::path& path, const Dimensions& dimensions,
                           const WriteOptions& options, const std::optional<Resumable>& resumable)
    : state_(new State{{path, options, {path, dimensions, options}, {}, resumable}}) {
  WriteRequest& request = state_->request;
  request.provenance = {.version = std::string(version()),
                        .parameters = options.parameters,
                        .fingerprint = options.fingerprint,
                        .axes = request.layout.axes,
                        .voxel_size = options.voxel_size,
                        .frame_interval = options.frame_interval,
                        .scale = options.scale,
                        .frame_hashes = options.frame_hashes,
                        .channels = options.channels,
                        .position = options.position,
                        .corner = options.corner};
  request.provenance.channels.resize(dimensions.channels);
  state_->destination = request.layout.format == OutputFormat::ome_zarr
                            ? zarr::open_destination(request)
                            : open_file_destination(request);
}

VolumeWriter::~VolumeWriter() = default;

Index VolumeWriter::write_volume(Slot slot, const PlaneSource& volume) {
  const std::lock_guard lock(state_->turn);
  state_->require(volume.shape == state_->request.layout.dimensions.volume,
                  "a volume has another shape than it");
  state_->check_box(slot, {{}, volume.shape});
  return state_->destination->write_planes(slot, volume, state_->request.options.scale);
}

Index VolumeWriter::write_box(Slot slot, Point corner, StackView box) {
  const std::lock_guard lock(state_->turn);
  state_->check_box(slot, {corner, box.shape});
  return state_->destination->write_box(slot, corner, box, state_->request.options.scale);
}

void VolumeWriter::commit_frame(Index frame, FrameHash hash) {
  const std::lock_guard lock(state_->turn);
  state_->destination->commit_frame(frame, hash);
}

void VolumeWriter::drop_frame(Index frame) {
  const std::lock_guard lock(state_->turn);
  state_->destination->drop_frame(frame);
}

void VolumeWriter::publish() {
  const std::lock_guard lock(state_->turn);
  if (state_->destination) std::exchange(state_->destination, nullptr)->publish();
}

Index write_stack(const std::filesystem::path& path, const PlaneSource& volume,
                  const WriteOptions& options) {
  VolumeWriter writer(path, {.volume = volume.shape}, options);
  const Index clipped = writer.write_volume({}, volume);
  writer.publish();
  return clipped;
}

Index write_stack(const std::filesystem::path& path, StackView volume,
                  const WriteOptions& options) {
  return write_stack(path, planes_of(volume), options);
}

std::optional<Provenance> read_provenance(const std::filesystem::path& path) {
  return zarr::is_store(path) ? zarr::read_provenance(path) : open_dataset(path)->info().provenance;
}

}  // namespace rldecon::io
