// Finds the image in a store, and reads what OME-Zarr says about it.
#include <algorithm>

#include "src/formats/json.hpp"
#include "src/formats/text.hpp"
#include "src/formats/tiff/ome_xml.hpp"
#include "src/formats/zarr/multiscales.hpp"
#include "src/formats/zarr/omero.hpp"

namespace rldecon::io {
namespace zarr {
namespace {

using nlohmann::json;

bool is_image(const Node& node) {
  return node.array.is_null() ? !ome_attribute(node, "multiscales").is_null()
                              : node.array.at("shape").size() >= 2;
}

void find_images(const Store& store, const Node& node, int depth, std::vector<std::string>& keys) {
  if (is_image(node)) return keys.push_back(node.key);
  if (!node.array.is_null() || node.attributes.is_null() || depth == kMaxNesting) return;
  for (const std::string& name : store.list(node.key, std::filesystem::file_type::directory)) {
    if (name == "coordinateTransformations") continue;  // Its arrays are matrices and fields.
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
    // The images of a converted file, a plate, a well or a scene are a series, as in OME-TIFF.
    const auto has = [&](const char* name) { return !ome_attribute(top, name).is_null(); };
    if (!has("bioformats2raw.layout") && !has("plate") && !has("well") && !has("scene"))
      throw Malformed(found + "; name one, as in " + (folder / keys[0]).string());
    info.notes.push_back(found + "; reading the first. Name another as in " +
                         (folder / keys[1]).string());
    info.images = keys;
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

/// A level that is named by itself is described in a group above it. Gives that group's folder.
std::optional<std::filesystem::path> group_of_level(const std::filesystem::path& array) {
  std::filesystem::path folder = array;
  // Writers put a level one or two folders down.
  for (int up = 0; up < 3; ++up) {
    folder = folder.parent_path();
    if (!is_store(folder)) continue;
    const Store above(folder, folder);
    refuse_unfinished(above);
    if (find_level(Node(above, ""), array.lexically_relative(folder))) return folder;
  }
  return std::nullopt;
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

/// Tries pixels along the diagonal, since there may be millions of chunks.
bool has_gaps(const DatasetInfo& info, PlaneReader& reader) try {
  constexpr Index kSteps = 15;
  for (Index step = 0; step <= kSteps; ++step) {
    const auto at = [&](Index size) { return (size - 1) * step / kSteps; };
    if (!reader.is_stored(at(info.plane_count()),
                          {at(info.size_of('Y')), at(info.size_of('X')), 1, 1}))
      return true;
  }
  return false;
} catch (const InputError&) {
  return false;  // Damage fails only the frames that it is in.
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
    if (document && *number < document->images.size())
      return document->images[*number].info.channels;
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
  std::filesystem::path own = std::filesystem::canonical(folder);
  if (!image.key.empty()) own /= image.key;
  std::optional<ListedLevel> level;
  if (image.array.is_null()) {
    level = find_level(image);
    if (!level) throw Malformed("its OME-Zarr metadata list no level");
  } else if (const auto group = group_of_level(own)) {
    store = Store(*group, folder);
    image = Node(store, "");
    level = find_level(image, own.lexically_relative(*group));
    own = *group;
  }
  const Node node = level ? Node(store, key_in(image.key, level->dataset.at("path"))) : image;
  if (node.array.is_null()) throw Malformed("the image lacks its array " + excerpt(node.key));
  Array array(store, node);
  info.type = array.type;
  if (!level || !describe_level(*level, array.shape, info))
    set_axes(info, array.shape, letters_of_array(node, array.shape.size()));
  if (level) {
    info.format = "ome-zarr";
    info.channels = optics_beside(own);
    info.provenance = parse_provenance(dump_json(image.attributes.value("rldecon", json())));
    read_omero(ome_attribute(image, "omero"), info);
  }
  // Another program may have copied the record to an array whose dark chunks it left out.
  const bool ours = info.provenance && array.index_bytes > 0;
  auto reader =
      read_array(std::move(store), std::move(array), ours && info.provenance->missing.empty());
  if (!ours && has_gaps(info, *reader)) {
    info.notes.emplace_back(
        "some chunks are not stored and read as the fill value, which is right unless the store "
        "was copied or written only in part");
  }
  return {std::move(info), std::move(reader)};
}

}  // namespace

std::vector<std::filesystem::path> label_images(const std::filesystem::path& folder) try {
  const Store store(folder, folder);
  const Node top(store, "");
  // The folder may be the group of labels itself, or a label image, or hold one converted image.
  std::vector<std::string> keys;
  find_images(store, top, 0, keys);
  if (keys.size() != 1 || !ome_attribute(Node(store, keys[0]), "image-label").is_null())
    return {folder};
  const Node group(store, key_in(keys[0], "labels"));
  if (group.attributes.is_null()) return {folder};
  keys.clear();
  find_images(store, group, 0, keys);
  std::vector<std::filesystem::path> paths(keys.size(), folder);
  for (std::size_t i = 0; i < keys.size(); ++i) paths[i] /= keys[i];
  return paths;
} catch (const json::exception&) {
  return {folder};  // Opening it names the damage.
}

}  // namespace zarr

OpenedInput open_zarr(const InputPath& input) {
  try {
    return zarr::open_image(input.member.empty()
                                ? input.file
                                : input.file / std::filesystem::path(input.member).relative_path());
  } catch (const nlohmann::json::exception& error) {
    throw Malformed("its Zarr metadata are damaged: {}", error.what());
  }
}

}  // namespace rldecon::io
