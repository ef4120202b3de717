#include <algorithm>

#include "src/formats/write/destination.hpp"
#include "src/formats/write/sample_store.hpp"
#include "src/formats/write/workspace.hpp"

namespace rldecon::io {
namespace {

class FileDestination final : public Destination {
 public:
  FileDestination(const std::filesystem::path& path, const OutputLayout& layout,
                  const WriteOptions& options, Provenance provenance)
      : layout_(layout),
        missing_value_(options.missing_value),
        provenance_(std::move(provenance)),
        workspace_(path, layout, options),
        store_(layout, workspace_.file(), workspace_.target(), workspace_.state().head.bytes,
               std::ranges::max(workspace_.state().end_offsets), options.threads) {}

  [[nodiscard]] const std::vector<bool>& finished_earlier() const override {
    return workspace_.earlier().finished;
  }
  Index write_box(Slot slot, Point corner, StackView box, double scale) override {
    return store_.write_box(slot, corner, box, scale);
  }
  [[nodiscard]] bool is_covered(Slot slot) const override { return store_.is_covered(slot); }
  void abandon(Slot slot) override { store_.abandon(slot); }
  void finish(Slot slot) override {
    workspace_.record(layout_.volume_index(slot), store_.finish(slot));
  }

  void publish() override {
    if (!workspace_.state().has_finished_volume()) return workspace_.discard();
    const std::vector<std::uint64_t> end_offsets = fill_gaps();
    const auto strips = [&](Slot slot) {
      return store_.strips(slot, end_offsets[layout_.volume_index(slot)]);
    };
    const FilledFile filled{.file = workspace_.file(),
                            .path = workspace_.path(),
                            .head = workspace_.state().head,
                            .end = store_.end(),
                            .strips = strips,
                            .provenance = std::move(provenance_)};
    // This drops what a killed run left of a volume or of the structure.
    if (filled.file.size() != filled.end) filled.file.resize(filled.end);

    if (layout_.format == OutputFormat::hdf5 && layout_.compressed) {
      AtomicFile output(workspace_.target(), workspace_.state().replaces);
      assemble_hdf5(layout_, filled, output.temporary_path());
      output.commit();
      return workspace_.discard();
    }
    const auto add_structure = layout_.format == OutputFormat::hdf5  ? finish_hdf5
                               : layout_.format == OutputFormat::npy ? finish_npy
                                                                     : finish_tiff;
    add_structure(layout_, filled);
    workspace_.commit();
  }

 private:
  /// Stores the volumes that the workspace lacks: from the published file, or else as missing.
  std::vector<std::uint64_t> fill_gaps() {
    const EarlierWork& earlier = workspace_.earlier();
    std::vector<std::uint64_t> end_offsets = workspace_.state().end_offsets;
    for (Index volume = 0; volume < std::ssize(end_offsets); ++volume) {
      if (end_offsets[volume] != 0) continue;
      const Slot slot = layout_.slot_of(volume);
      if (earlier.published && earlier.finished[volume]) {
        write_planes(slot, earlier.published->planes(slot), 1);
      } else {
        provenance_.missing.push_back(slot);
        store_.fill(slot, missing_value_);
      }
      end_offsets[volume] = store_.finish(slot);
    }
    return end_offsets;
  }

  const OutputLayout& layout_;
  float missing_value_;
  Provenance provenance_;
  Workspace workspace_;
  SampleStore store_;
};

}  // namespace

std::unique_ptr<Destination> open_file_destination(const std::filesystem::path& path,
                                                   const OutputLayout& layout,
                                                   const WriteOptions& options,
                                                   Provenance provenance) {
  return std::make_unique<FileDestination>(path, layout, options, std::move(provenance));
}

}  // namespace rldecon::io
