#include "src/formats/zarr/multiscales.hpp"

#include <algorithm>
#include <cmath>

#include "src/formats/json.hpp"
#include "src/formats/text.hpp"

namespace rldecon::io::zarr {
namespace {

using nlohmann::json;

/// Drafts add to their version's number, as in "0.6.dev2" and "0.6rc0".
void require_known_version(const json& owner) {
  const json stated = json_member(owner, "version", json());
  if (stated.is_null()) return;
  const std::string version = stated.is_string() ? stated.get<std::string>() : stated.dump();
  const std::string number = version.substr(0, version.find_first_not_of("0123456789", 2));
  if (number.size() == 3 && number >= "0.1" && number <= "0.6") return;
  throw Malformed("it is OME-Zarr {}, but only versions 0.1 to 0.6 are read; save it as 0.5",
                  excerpt(version));
}

/// Takes an index to `scale * index + shift` on each axis. NaN is what the file does not tell.
struct AxisMap {
  explicit AxisMap(std::size_t rank) : scale(rank, 1), shift(rank, 0) {}

  void apply(const json& steps) {  // NOLINT(misc-no-recursion)
    for (const json& step : steps) {
      const auto type = step.at("type").get<std::string>();
      if (type == "sequence") apply(step.at("transformations"));
      if (type == "sequence" || type == "identity") continue;
      const bool shifts = type == "translation";
      auto values = json_member(step, shifts ? "translation" : "scale", std::vector<double>());
      if (values.size() != scale.size()) values.assign(scale.size(), NAN);
      is_placed = is_placed || shifts;
      for (std::size_t i = 0; i < scale.size(); ++i) {
        shift[i] = shifts ? shift[i] + values[i] : shift[i] * values[i];
        if (!shifts) scale[i] *= values[i];
      }
    }
  }

  std::vector<double> scale;
  std::vector<double> shift;
  bool is_placed = false;
};

/// The coordinate system at one end of a transformation, which drafts name by a bare string.
std::string system_at(const json& step, const char* end) {
  const json named = json_member(step, end, json());
  if (named.is_string()) return named;
  return json_member(named, "path", std::string()).empty()
             ? json_member(named, "name", std::string())
             : "";
}

json axes_of_system(const json& pyramid, const std::string& name) {
  for (const json& system : pyramid.at("coordinateSystems")) {
    if (system.at("name") == name) return system.at("axes");
  }
  return {};
}

/// Early writers of 0.4 have the plural.
std::string unit_of(const json& axis) {
  return json_member(axis, "unit", json_member(axis, "units", std::string()));
}

/// Applies a level's transformations to `map`, and gives the axes that they lead to.
json follow_transformations(const ListedLevel& level, AxisMap& map) {
  const json own = level.dataset.value("coordinateTransformations", json());
  const json shared = level.pyramid.value("coordinateTransformations", json());
  map.apply(own);
  if (own.empty() && shared.empty()) std::ranges::fill(map.scale, NAN);
  if (!level.pyramid.contains("coordinateSystems")) {
    map.apply(shared);
    // Before version 0.3 there were always these five.
    return level.pyramid.value("axes",
                               map.scale.size() == 5 ? json{"t", "c", "z", "y", "x"} : json());
  }
  const std::string intrinsic = system_at(own.at(0), "output");
  json axes = axes_of_system(level.pyramid, intrinsic);
  // As before 0.6, a scale may be shared by all levels. Anything else there is a registration.
  for (const json& step : shared) {
    json target = axes_of_system(level.pyramid, system_at(step, "output"));
    if (system_at(step, "input") != intrinsic || target.size() != map.scale.size()) continue;
    AxisMap further = map;
    further.apply(json::array({step}));
    if (std::isnan(further.scale.back()) || unit_of(target.back()).empty()) continue;
    map = further;
    return target;
  }
  return axes;
}

}  // namespace

json ome_attribute(const Node& node, const char* name) {
  // Version 0.5 has moved the attributes under one key.
  const json ome = json_member(node.attributes, "ome", json());
  require_known_version(ome);
  return json_member(ome.is_object() ? ome : node.attributes, name, json());
}

std::optional<ListedLevel> find_level(const Node& group, const std::string& path) {
  for (const json& pyramid : ome_attribute(group, "multiscales")) {
    require_known_version(pyramid);
    for (const json& dataset : json_member(pyramid, "datasets", json())) {
      const std::filesystem::path listed = dataset.at("path").get<std::string>();
      if (path.empty() || (listed / "").lexically_normal() == path + "/")
        return ListedLevel{pyramid, dataset};
    }
  }
  return std::nullopt;
}

bool describe_level(const ListedLevel& level, const std::vector<Index>& shape, DatasetInfo& info) {
  AxisMap map(shape.size());
  const json axes = follow_transformations(level, map);
  if (axes.is_null()) return false;
  if (axes.size() != shape.size()) throw Malformed("its OME-Zarr axes are not those of its array");
  std::vector<std::string> labels;
  for (const json& axis : axes) {
    const std::string type = json_member(axis, "type", std::string());
    const bool telling = type == "time" || type == "channel";
    labels.push_back(telling ? type
                             : (axis.is_object() ? axis.at("name") : axis).get<std::string>());
  }
  const std::string letters = letters_of_labels(labels);
  set_axes(info, shape, letters);
  for (std::size_t i = 0; i < shape.size(); ++i) {
    const std::string unit = unit_of(axes[i]);
    const auto set = [&](std::size_t axis, std::optional<double>& size,
                         std::optional<double>& place) {
      size = to_micrometres(map.scale[i], unit);
      const double shift = map.shift[i] * to_micrometres(1, unit).value_or(NAN);
      if (map.is_placed && std::isfinite(shift)) place = shift;
      if (size || !std::isfinite(map.scale[i] + map.shift[i]) || map.scale[i] <= 0) return;
      info.position.unitless_scale[axis] = map.scale[i];
      info.position.unitless_shift[axis] = map.shift[i];
    };
    if (letters[i] == 'T') info.frame_interval = to_seconds(map.scale[i], unit);
    if (letters[i] == 'Z') set(0, info.voxel_size.z, info.position.z);
    if (letters[i] == 'Y') set(1, info.voxel_size.y, info.position.y);
    if (letters[i] == 'X') set(2, info.voxel_size.x, info.position.x);
  }
  return true;
}

}  // namespace rldecon::io::zarr
