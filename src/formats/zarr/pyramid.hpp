#pragma once

#include <nlohmann/json_fwd.hpp>

#include "src/formats/write/container.hpp"

// The layout of an OME-Zarr output. Each level has one Zarr shard for each volume, so a recording
// is few files, and a volume appears in one step.
namespace rldecon::io::zarr {

/// One array of an output. Its planes are `factor` times smaller each way than the volume's.
struct Level {
  Level(Shape volume, Index its_number);

  [[nodiscard]] Index chunks_in_plane() const { return rows * columns; }
  /// The key of a volume's shard.
  [[nodiscard]] std::string key_of(const OutputLayout& layout, Slot slot) const;

  Index number;
  Index factor;
  Shape shape;
  /// Of chunks in a plane.
  Index rows;
  Index columns;
  /// Of depth 1.
  Shape chunk;
};

/// The volume itself, and then halves for as long as both sides are longer than a chunk.
std::vector<Level> levels_of(Shape volume);

/// The zarr.json of a level, without attributes.
nlohmann::json array_metadata(const OutputLayout& layout, const Level& level);
/// The zarr.json of the image. `omero` may be null.
nlohmann::json group_metadata(const OutputLayout& layout, const Provenance& provenance,
                              const nlohmann::json& omero);

}  // namespace rldecon::io::zarr
