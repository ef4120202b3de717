// Finds the image in a store, and reads what OME-Zarr says about it.
#include <algorithm>

#include "src/formats/json.hpp"
#include "src/formats/text.hpp"
#include "src/formats/tiff/ome_xml.hpp"
#include "src/formats/zarr/array.hpp"

namespace rldecon::io {
namespace zarr {
namespace {

using nlohmann::json;

/// OME-Zarr 0.5 has moved 0.4's attributes under one key.
json ome_attribute(const Node& node, const char* name) {
  const json ome = json_member(node.attributes, "ome", node.attributes);
  return json_member(ome, name, json());
}

bool is_image(const Node& node) {
  return node.array.is_null() ? !ome_attribute(node, "multiscales").is_null()
                              : node.array.at("shape").size() >= 2;
}

void find_images(const Store& store, const Node& node, int depth, std::vector<std::string>& keys) {
  if (is_image(node)) return keys.push_back(node.key);
  if (!node.array.is_null() || node.attributes.is_null() || depth == kMaxNesting) return;
  for (const std::string& name : store.list(node.key, std::filesystem::file_type::directory)) {
    find_images(store, Node(store, key_in(node.key, name)), depth + 1, keys);
  }
}

Node choose_image(const Store& store, const std::filesystem::path& folder, DatasetInfo& info) {
  const Node top(store, "");
  std::vector<std::string> keys;
  find_images(store, top, 0, keys);
  if (keys.empty()) throw Malformed("the store holds no array with two axes or more");
  if (keys.size() > 1) {
    const std::string found = "the store holds several images: " + list_some(keys);
    // The images of a converted file are a series, as in OME-TIFF, but a plate's are all alike.
    if (ome_attribute(top, "bioformats2raw.layout").is_null() ||
        !ome_attribute(top, "plate").is_null()) {
      throw Malformed(found + "; name one, as in " + (folder / keys[0]).string());
    }
    info.notes.push_back(found + "; reading the first. Name another as in " +
                         (folder / keys[1]).string());
  }
  return {store, keys.front()};
}

void refuse_unfinished(const Store& store) {
  const Node top(store, "");
  if (is_image(top) || !top.array.is_null() || !store.find("0/zarr.json")) return;
  const Node first(store, "0");
  if (first.array.is_null() || !first.attributes.contains("rldecon")) return;
  throw Malformed(
      "this recording is unfinished; wait for all its shards, or run its command again with "
      "--resume");
}

/// The entry of the group's pyramid whose array is `name`, or null.
json level_named(const Node& group, const std::string& name) {
  if (!group.array.is_null() || !is_image(group)) return {};
  const json levels = ome_attribute(group, "multiscales").at(0).at("datasets");
  const auto level =
      std::ranges::find_if(levels, [&](const json& entry) { return entry.at("path") == name; });
  return level == levels.end() ? json() : *level;
}

/// Sets the axes and their scales from one level of a pyramid.
void describe_level(const json& pyramid, const json& level, const Array& array, DatasetInfo& info) {
  const std::size_t rank = array.shape.size();
  // Before version 0.3 there were always these five.
  const json axes = pyramid.value("axes", rank == 5 ? json{"t", "c", "z", "y", "x"} : json());
  if (axes.size() != rank) throw Malformed("its OME-Zarr axes are not those of its array");
  std::vector<double> scale(rank, 1);
  for (const json* owner : {&level, &pyramid}) {
    for (const json& step : owner->value("coordinateTransformations", json())) {
      const auto factors = json_member(step, "scale", std::vector<double>());
      if (step.at("type") != "scale") continue;
      for (std::size_t i = 0; i < rank; ++i) scale[i] *= factors.size() == rank ? factors[i] : 0;
    }
  }
  std::vector<std::string> labels;
  for (const json& axis : axes) {
    const std::string type = json_member(axis, "type", std::string());
    const bool telling = type == "time" || type == "channel";
    labels.push_back(telling ? type
                             : (axis.is_object() ? axis.at("name") : axis).get<std::string>());
  }
  const std::string letters = letters_of_labels(labels);
  set_axes(info, array.shape, letters);
  for (std::size_t i = 0; i < rank; ++i) {
    // Without a unit, a scale is only a placeholder.
    const std::string unit = json_member(axes[i], "unit", std::string());
    if (letters[i] == 'T') info.frame_interval = to_seconds(scale[i], unit);
    if (letters[i] == 'Z') info.voxel_size.z = to_micrometres(scale[i], unit);
    if (letters[i] == 'Y') info.voxel_size.y = to_micrometres(scale[i], unit);
    if (letters[i] == 'X') info.voxel_size.x = to_micrometres(scale[i], unit);
  }
}

/// Zarr v3 has names for axes, and xarray adds them to v2.
std::string letters_of_array(const Node& node, std::size_t rank) {
  std::vector<std::string> labels;
  for (const json& name : json_member(node.array, "dimension_names",
                                      json_member(node.attributes, "_ARRAY_DIMENSIONS", json()))) {
    labels.push_back(name.is_string() ? name.get<std::string>() : "");
  }
  return labels.size() == rank ? letters_of_labels(labels) : "";
}

/// Tries files along the array's diagonal, since there may be millions.
bool has_gaps(const Store& store, const Array& array) {
  constexpr Index kSteps = 15;
  for (Index step = 0; step <= kSteps; ++step) {
    std::vector<Index> file;
    for (std::size_t i = 0; i < array.shape.size(); ++i) {
      file.push_back((array.shape[i] - 1) * step / kSteps / array.file_shape[i]);
    }
    if (!store.find(array.file_key(file))) return true;
  }
  return false;
}

/// bioformats2raw numbers its images, and keeps the OME-XML of all beside them.
std::vector<Channel> optics_beside(const std::filesystem::path& image) {
  const auto number = parse_number<std::size_t>(image.filename().native());
  if (!number || !is_store(image.parent_path())) return {};
  try {
    const Store store(image.parent_path(), image);
    const std::optional<File> file = store.find("OME/METADATA.ome.xml");
    if (!file || file->size() > kMaxDescriptionBytes) return {};
    const auto document = tiff::parse_ome_xml(file->read_text(0, file->size()));
    if (document && *number < document->images.size()) return document->images[*number].info.channels;
  } catch (const Malformed&) {
    return {};  // The samples do not depend on it, and `psf` names the optics that it lacks.
  }
  return {};
}

OpenedInput open_image(const std::filesystem::path& folder) {
  DatasetInfo info{.format = "zarr"};
  Store store(folder, folder);
  refuse_unfinished(store);
  Node image = choose_image(store, folder, info);
  const std::filesystem::path own = std::filesystem::canonical(folder);
  json level;
  if (image.array.is_null()) {
    info.channels = optics_beside(image.key.empty() ? own : own / image.key);
    level = ome_attribute(image, "multiscales").at(0).at("datasets").at(0);
  } else if (image.key.empty() && is_store(own.parent_path())) {
    // A level that is named by itself is described in the group above it.
    Store above(own.parent_path(), folder);
    refuse_unfinished(above);
    const Node group(above, "");
    level = level_named(group, own.filename());
    if (!level.is_null()) {
      store = std::move(above);
      image = group;
      info.channels = optics_beside(own.parent_path());
    }
  }
  const Node node = level.is_null() ? image : Node(store, key_in(image.key, level.at("path")));
  if (node.array.is_null()) throw Malformed("the image lacks its array " + excerpt(node.key));
  Array array(node);
  info.type = array.type;
  if (level.is_null()) {
    set_axes(info, array.shape, letters_of_array(node, array.shape.size()));
  } else {
    info.format = "ome-zarr";
    describe_level(ome_attribute(image, "multiscales").at(0), level, array, info);
    info.provenance = parse_provenance(dump_json(image.attributes.value("rldecon", json())));
  }
  // Another program may have copied the record to an array whose dark chunks it left out.
  const bool ours = info.provenance && array.index_bytes > 0;
  const bool complete = ours && info.provenance->missing.empty();
  if (!ours && has_gaps(store, array)) {
    info.notes.emplace_back(
        "some chunks are not stored and read as the fill value, which is right unless the store "
        "was copied or written only in part");
  }
  return {std::move(info), read_array(std::move(store), std::move(array), complete)};
}

}  // namespace
}  // namespace zarr

OpenedInput open_zarr(const InputPath& input) {
  if (!input.member.empty()) {
    throw Malformed("name a part of a store by its path, as in " + input.file.string() + "/" +
                    input.member);
  }
  try {
    return zarr::open_image(input.file);
  } catch (const nlohmann::json::exception& error) {
    throw Malformed("its Zarr metadata are damaged: {}", error.what());
  }
}

}  // namespace rldecon::io
