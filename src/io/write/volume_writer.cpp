#include "src/io/volume_writer.hpp"

#include <algorithm>
#include <atomic>
#include <mutex>

#include "rldecon/error.hpp"
#include "rldecon/version.hpp"
#include "src/io/write/sample_store.hpp"
#include "src/io/write/workspace.hpp"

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
  State(const std::filesystem::path& path, const Dimensions& dimensions, WriteOptions write_options)
      : options(std::move(write_options)),
        layout(path, dimensions, options),
        workspace(path, layout, options),
        store(layout, workspace.file(), workspace.target(), workspace.state().head.bytes,
              std::ranges::max(workspace.state().end_offsets), options.threads),
        finished(dimensions.volume_count()) {
    std::copy(workspace.earlier().finished.begin(), workspace.earlier().finished.end(),
              finished.begin());
  }

  void require(bool condition, const char* problem) const {
    if (!condition) throw InputError(workspace.target().string() + ": " + problem);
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

  /// Replaces whatever part of the volume has been stored, and returns where it ends.
  std::uint64_t store_planes(Slot slot, const PlaneSource& volume, double scale, Index& clipped) {
    store.abandon(slot);
    Stack plane(Shape{1, volume.shape.height, volume.shape.width});
    for (Index z = 0; z < volume.shape.depth; ++z) {
      volume.read(z, plane.mutable_view().samples());
      clipped += store.write_box(slot, {z, 0, 0}, plane, scale);
    }
    return store.finish(slot);
  }

  void record(Slot slot, std::uint64_t end_offset) {
    workspace.record(index_of(slot), end_offset);
    finished[index_of(slot)] = true;
  }

  /// Stores the volumes that the workspace lacks: from the published file, or else as missing.
  std::vector<std::uint64_t> fill_gaps(std::vector<Slot>& missing) {
    const std::optional<Hyperstack>& published = workspace.earlier().published;
    std::vector<std::uint64_t> end_offsets = workspace.state().end_offsets;
    for (Index volume = 0; volume < std::ssize(end_offsets); ++volume) {
      if (end_offsets[volume] != 0) continue;
      const Slot slot = layout.slot_of(volume);
      if (published && finished[volume]) {
        Index clipped = 0;
        end_offsets[volume] = store_planes(slot, published->planes(slot), 1, clipped);
      } else {
        missing.push_back(slot);
        store.fill(slot, options.missing_value);
        end_offsets[volume] = store.finish(slot);
      }
    }
    return end_offsets;
  }

  WriteOptions options;
  OutputLayout layout;
  Workspace workspace;
  SampleStore store;
  /// Read without the lock, so that asking never waits for a write.
  std::vector<std::atomic<bool>> finished;
  bool closed = false;
  std::mutex turn;
};

std::size_t writer_bytes(const Dimensions& dimensions, const WriteOptions& options) {
  // The buffers are the same in every format, and this one takes every option.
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
  Index clipped = 0;
  state_->record(slot, state_->store_planes(slot, volume, state_->options.scale, clipped));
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
  SampleStore& store = state_->store;
  const Index clipped = store.write_box(slot, corner, box, state_->options.scale);
  if (store.is_covered(slot)) state_->record(slot, store.finish(slot));
  return clipped;
}

void VolumeWriter::publish() {
  const std::lock_guard lock(state_->turn);
  Workspace& workspace = state_->workspace;
  if (std::exchange(state_->closed, true)) return;
  if (!workspace.state().has_finished_volume()) return workspace.discard();

  const OutputLayout& layout = state_->layout;
  const WriteOptions& options = state_->options;
  Provenance provenance{.version = std::string(version()),
                        .parameters = options.parameters,
                        .fingerprint = options.fingerprint,
                        .axes = layout.axes,
                        .voxel_size = options.voxel_size,
                        .frame_interval = options.frame_interval,
                        .scale = options.scale};
  const std::vector<std::uint64_t> end_offsets = state_->fill_gaps(provenance.missing);
  const FilledFile filled{.file = workspace.file(),
                          .path = workspace.path(),
                          .head = workspace.state().head,
                          .end = state_->store.end(),
                          .strips =
                              [&](Slot slot) {
                                return state_->store.strips(slot,
                                                            end_offsets[layout.volume_index(slot)]);
                              },
                          .provenance = std::move(provenance)};
  // This drops what a killed run left of a volume or of the structure.
  if (filled.file.size() != filled.end) filled.file.resize(filled.end);

  if (layout.format == OutputFormat::hdf5 && layout.compressed) {
    AtomicFile output(workspace.target(), workspace.state().replaces);
    assemble_hdf5(layout, filled, output.temporary_path());
    output.commit();
    return workspace.discard();
  }
  const auto finish = layout.format == OutputFormat::hdf5  ? finish_hdf5
                      : layout.format == OutputFormat::npy ? finish_npy
                                                           : finish_tiff;
  finish(layout, filled);
  workspace.commit();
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
