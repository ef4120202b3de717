// How a frame is found to lack a plane that would read as a fill value.

#include <algorithm>
#include <set>

#include "src/formats/hyperstack.hpp"
#include "src/formats/text.hpp"

namespace rldecon::io {
namespace {

/// How many samples of the window are 0.
Index count_zeros(const Dataset& dataset, Index plane, Window window) {
  std::vector<float> samples(window.height * window.width);
  dataset.read(plane, window, std::span(samples));
  return std::ranges::count(samples, 0.0F);
}

/// Whether the file stores none of `plane`, or stopped within it.
bool lacks_plane(const Dataset& dataset, Index plane, Index first_plane) {
  const Window whole = dataset.whole_plane();
  const Window last_pixel{whole.height - 1, whole.width - 1, 1, 1};
  if (dataset.is_stored(plane, last_pixel)) return false;
  if (!dataset.is_stored(plane, whole)) return true;
  // A mosaic has its holes in every plane.
  if (!dataset.is_stored(first_plane, last_pixel)) return false;
  // Other blank regions do not end just where the chunks do.
  std::vector<float> samples(whole.height * whole.width);
  dataset.read(plane, whole, std::span(samples));
  const auto is_blank = [&](Index i) { return samples[i] == samples.back(); };
  for (Index i = 0; i < std::ssize(samples); ++i) {
    const bool starts_run = is_blank(i) && (i % whole.width == 0 || !is_blank(i - 1));
    if (starts_run && dataset.is_stored(plane, {i / whole.width, i % whole.width, 1, 1}))
      return false;
  }
  return true;
}

}  // namespace

bool Dataset::is_blank(Index plane) const {
  const Window whole = whole_plane();
  return count_zeros(*this, plane, {whole.height / 2, 0, 1, whole.width}) == whole.width &&
         count_zeros(*this, plane, whole) == whole.height * whole.width;
}

bool Dataset::ends_blank() const {
  std::call_once(end_is_read_, [&] {
    try {
      ends_blank_ = is_blank(info_.plane_count() - 1);
    } catch (const InputError&) {
      ends_blank_ = false;  // Damage fails only the frames that it is in.
    }
  });
  return ends_blank_;
}

bool Hyperstack::stopped_before(Slot slot, Index z) const {
  // Writers pad a chunk, or set a whole file aside, with zeros.
  static const std::set<std::string> kChunked{"zarr", "ome-zarr", "hdf5", "imaris",
                                              "bigdataviewer"};
  static const std::set<std::string> kSetAside{"npy", "tiff", "imagej", "ome-tiff"};
  const bool is_chunked = kChunked.contains(info_.format);
  if (slot.frame == 0 || info_.is_filled || info_.provenance ||
      !(is_chunked || kSetAside.contains(info_.format)) || !dataset_->ends_blank())
    return false;
  const auto is_blank = [&](Index frame, Index depth) {
    return dataset_->is_blank(plane_index({frame, slot.channel}, depth));
  };
  // Photon counts, masked stacks and deskewed ones have zeros in other planes too.
  const auto has_no_zero = [&](Index frame, Index depth) {
    return count_zeros(*dataset_, plane_index({frame, slot.channel}, depth),
                       dataset_->whole_plane()) == 0;
  };
  const Index last = dimensions_.volume.depth - 1;
  if (!is_blank(slot.frame, z) || !is_blank(slot.frame, last)) return false;
  if (slot.frame + 1 < dimensions_.frames && !is_blank(slot.frame + 1, 0)) return false;
  // Outside a chunked store, a frame that is all blank may well be meant as a dark one.
  if (is_blank(slot.frame, 0)) return is_chunked && has_no_zero(0, last);
  // Drift correction blanks planes too, but in the frame before as well.
  return has_no_zero(slot.frame, 0) && has_no_zero(slot.frame - 1, last);
}

void Hyperstack::require_stored(Slot slot, Index first, Index count) const {
  for (Index z = first; z < first + count; ++z) {
    if (!lacks_plane(*dataset_, plane_index(slot, z), plane_index({0, slot.channel}, 0)) &&
        (z + 1 < first + count || !stopped_before(slot, z)))
      continue;
    throw InputError(fmt::format(
        "{0}: {1}{2} was never stored, or only in part, as when a recording, a run or a copy stops "
        "early. If it is blank on purpose, name the input {0}:filled",
        info_.name, dimensions_.volume.depth > 1 ? fmt::format("plane {}", z) : "the plane",
        info_.has_axis('C') ? fmt::format(" of channel {}", first_channel_ + slot.channel) : ""));
  }
}

}  // namespace rldecon::io
