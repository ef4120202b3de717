#include "src/formats/zarr/pyramid.hpp"

#include <fmt/ranges.h>

#include <cmath>

#include "src/base/arithmetic.hpp"
#include "src/formats/json.hpp"

namespace rldecon::io::zarr {
namespace {

/// A megabyte of floats, which viewers fetch quickly and which stays in the cache while it is
/// compressed.
constexpr Index kChunkSide = 512;

/// Those of five values, for T, C, Z, Y and X, whose axes the output has.
template <class Value>
std::vector<Value> for_axes(const OutputLayout& layout, const std::array<Value, 5>& values) {
  std::vector<Value> kept;
  for (const char axis : layout.axes) kept.push_back(values[std::string_view("TCZYX").find(axis)]);
  return kept;
}

nlohmann::json extension(const char* name, const nlohmann::json& settings) {
  return {{"name", name}, {"configuration", settings}};
}

nlohmann::json describe_axis(const char* name, const char* type, const char* unit, bool known) {
  nlohmann::json axis{{"name", name}, {"type", type}};
  if (known) axis["unit"] = unit;
  return axis;
}

}  // namespace

Level::Level(Shape volume, Index its_number)
    : number(its_number),
      factor(Index{1} << number),
      shape{volume.depth, divide_rounding_up(volume.height, factor),
            divide_rounding_up(volume.width, factor)},
      rows(divide_rounding_up(shape.height, kChunkSide)),
      columns(divide_rounding_up(shape.width, kChunkSide)),
      chunk{1, divide_rounding_up(shape.height, rows), divide_rounding_up(shape.width, columns)} {}

std::string Level::key_of(const OutputLayout& layout, Slot slot) const {
  const auto position = for_axes<Index>(layout, {slot.frame, slot.channel, 0, 0, 0});
  return fmt::format("{}/c/{}", number, fmt::join(position, "/"));
}

std::vector<Level> levels_of(Shape volume) {
  std::vector<Level> levels{{volume, 0}};
  while (levels.back().rows > 1 && levels.back().columns > 1) {
    levels.emplace_back(volume, std::ssize(levels));
  }
  return levels;
}

nlohmann::json array_metadata(const OutputLayout& layout, const Level& level) {
  using nlohmann::json;
  const auto [depth, height, width] = level.shape;
  const Shape& chunk = level.chunk;
  const json bytes = extension("bytes", {{"endian", "little"}});
  const json checksum{{"name", "crc32c"}};
  const json blosc = extension("blosc", {{"cname", "zstd"},
                                         {"clevel", 1},
                                         {"shuffle", "shuffle"},
                                         {"typesize", layout.type.bytes()},
                                         {"blocksize", 0}});
  const json sharding =
      extension("sharding_indexed",
                {{"chunk_shape", for_axes<Index>(layout, {1, 1, 1, chunk.height, chunk.width})},
                 {"codecs", json::array({bytes, blosc, checksum})},
                 {"index_codecs", json::array({bytes, checksum})},
                 {"index_location", "end"}});
  const auto shard = for_axes<Index>(
      layout, {1, 1, depth, level.rows * chunk.height, level.columns * chunk.width});
  const Dimensions& size = layout.dimensions;
  return {{"zarr_format", 3},
          {"node_type", "array"},
          {"shape", for_axes<Index>(layout, {size.frames, size.channels, depth, height, width})},
          {"dimension_names", for_axes<std::string>(layout, {"t", "c", "z", "y", "x"})},
          {"data_type", to_string(layout.type)},
          {"fill_value", std::isnan(layout.missing_value()) ? json("NaN") : json(0)},
          {"chunk_grid", extension("regular", {{"chunk_shape", shard}})},
          {"chunk_key_encoding", extension("default", {{"separator", "/"}})},
          {"codecs", json::array({sharding})}};
}

nlohmann::json group_metadata(const OutputLayout& layout, const Provenance& provenance,
                              const nlohmann::json& omero) {
  using nlohmann::json;
  const auto& [z, y, x] = provenance.voxel_size;
  const std::optional<double>& interval = provenance.frame_interval;
  const Position& position = provenance.position;
  const auto step_and_start = [&](std::size_t axis, std::optional<double> size,
                                  std::optional<double> place, Index corner) {
    if (size) return std::pair(*size, place.value_or(0));
    const double step = position.unitless_scale[axis];
    return std::pair(step, position.unitless_shift[axis] + step * static_cast<double>(corner));
  };
  const auto [dz, plane] = step_and_start(0, z, position.z, provenance.corner.z);
  const auto [dy, row] = step_and_start(1, y, position.y, provenance.corner.y);
  const auto [dx, column] = step_and_start(2, x, position.x, provenance.corner.x);
  json datasets;
  for (const Level& level : levels_of(layout.dimensions.volume)) {
    const auto factor = static_cast<double>(level.factor);
    const auto scale =
        for_axes<double>(layout, {interval.value_or(1), 1, dz, dy * factor, dx * factor});
    // A coarse pixel lies in the middle of those that it is the mean of.
    const double shift = (factor - 1) / 2;
    const auto translation =
        for_axes<double>(layout, {0, 0, plane, row + dy * shift, column + dx * shift});
    datasets += {{"path", std::to_string(level.number)},
                 {"coordinateTransformations",
                  {{{"type", "scale"}, {"scale", scale}},
                   {{"type", "translation"}, {"translation", translation}}}}};
  }
  const auto axes =
      for_axes<json>(layout, {describe_axis("t", "time", "second", interval.has_value()),
                              describe_axis("c", "channel", "", false),
                              describe_axis("z", "space", "micrometer", z.has_value()),
                              describe_axis("y", "space", "micrometer", y.has_value()),
                              describe_axis("x", "space", "micrometer", x.has_value())});
  const json pyramid{{"name", "rldecon"}, {"type", "mean"}, {"axes", axes}, {"datasets", datasets}};
  json ome{{"version", "0.5"}, {"multiscales", json::array({pyramid})}};
  if (!omero.is_null()) ome["omero"] = omero;
  return {{"zarr_format", 3},
          {"node_type", "group"},
          {"attributes", {{"ome", ome}, {"rldecon", parse_json_object(to_json(provenance))}}}};
}

}  // namespace rldecon::io::zarr
