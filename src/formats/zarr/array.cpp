#include "src/formats/zarr/array.hpp"

#include <algorithm>
#include <numeric>

#include "src/formats/npy/header.hpp"
#include "src/formats/text.hpp"

namespace rldecon::io::zarr {
namespace {

using nlohmann::json;

/// An extension, such as a codec, is a name with or without settings.
std::string name_of(const json& extension) {
  return (extension.is_object() ? extension.at("name") : extension).get<std::string>();
}

json settings_of(const json& extension) {
  return extension.is_object() ? extension.value("configuration", json::object()) : json::object();
}

[[noreturn]] void refuse(const std::string& what, const std::string& name) {
  throw Malformed("{} {} is not supported", what, excerpt(name));
}

std::vector<Index> sizes_in(const json& list) {
  if (!list.is_array() || !std::ranges::all_of(list, &json::is_number_integer)) {
    refuse("the shape", list.dump());
  }
  return list.get<std::vector<Index>>();
}

SampleType type_named(const std::string& name) {
  using enum SampleType::Kind;
  for (const SampleType::Kind kind : {unsigned_integer, signed_integer, floating}) {
    for (const int bits : {8, 16, 32, 64, 1}) {
      const SampleType type{kind, bits};
      if (to_string(type) == name && name != "float8") return type;
    }
  }
  throw Malformed("the array's type {} is neither integer nor real; save it as float32",
                  excerpt(name));
}

double parse_fill_value(const json& value, SampleType type) {
  if (value.is_null()) return 0;
  if (value.is_boolean()) return value.get<bool>() ? 1 : 0;
  if (value.is_number()) return value.get<double>();
  const auto text = value.get<std::string>();
  if (const auto number = parse_number<double>(text)) return *number;  // "NaN" or "Infinity"
  std::uint64_t bits = 0;
  const char* end = text.data() + text.size();
  if (!text.starts_with("0x") || std::from_chars(text.data() + 2, end, bits, 16).ptr != end) {
    refuse("the fill value", text);
  }
  double number = 0;
  Samples(std::span(&number, 1))
      .convert(reinterpret_cast<const std::byte*>(&bits), type, std::endian::little);
  return number;
}

}  // namespace

Node::Node(const Store& store, std::string its_key) : key(std::move(its_key)) {
  const auto read = [&](const char* name) {
    json file = store.read_json(key_in(key, name));
    const json version = file.contains("zarr_format") ? file["zarr_format"] : json(2);
    if (version != 2 && version != 3) refuse("Zarr's version", version.dump());
    return file;
  };
  if (const json node = read("zarr.json"); !node.is_null()) {
    if (node.at("node_type") == "array") array = node;
    attributes = node.value("attributes", json());
  } else {
    array = read(".zarray");
    if (array.is_null() && read(".zgroup").is_null()) return;
    attributes = read(".zattrs");
  }
  if (!attributes.is_object()) attributes = json::object();
}

Array::Array(const Store& store, const Node& node)
    : key_prefix(key_in(node.key, "")), shape(sizes_in(node.array.at("shape"))) {
  label_axes(shape);
  axis_order.resize(shape.size());
  std::iota(axis_order.begin(), axis_order.end(), 0);
  node.array.at("zarr_format") == 2 ? parse_v2(node.array) : parse_v3(node.array);
  if (separator.empty()) {
    // Early writers put chunks in folders without saying so. Listing is slow, so it comes last.
    separator = ".";
    if (!store.find(file_key(std::vector<Index>(shape.size()))) &&
        std::ranges::any_of(store.list(node.key, std::filesystem::file_type::directory),
                            [](const auto& name) { return parse_number<Index>(name) >= 0; }))
      separator = "/";
  }
  if (separator != "/" && separator != ".") refuse("the separator", separator);
  fill_value = parse_fill_value(node.array.value("fill_value", json()), type);
  set_sizes();
}

void Array::parse_v2(const json& metadata) {
  const std::string code =
      metadata.at("dtype").is_array() ? "structured" : name_of(metadata["dtype"]);
  type = parse_npy_type(code);
  if (code.starts_with('>')) order = std::endian::big;
  file_shape = sizes_in(metadata.at("chunks"));
  const json stated = metadata.value("dimension_separator", json());
  separator = stated.is_null() ? "" : stated.get<std::string>();
  if (metadata.at("order") == "F") std::ranges::reverse(axis_order);
  json steps = metadata.value("filters", json());
  if (const json last = metadata.value("compressor", json()); !last.is_null()) steps += last;
  for (const json& step : steps) codecs.push_back(codec_named(step.at("id")));
}

void Array::parse_v3(const json& metadata) {
  type = type_named(name_of(metadata.at("data_type")));
  for (const json& transformer : metadata.value("storage_transformers", json())) {
    refuse("the storage transformer", name_of(transformer));
  }
  const json& grid = metadata.at("chunk_grid");
  if (name_of(grid) != "regular") refuse("the chunk grid", name_of(grid));
  file_shape = sizes_in(settings_of(grid).at("chunk_shape"));

  const json& keys = metadata.at("chunk_key_encoding");
  const bool as_v2 = name_of(keys) == "v2";
  if (!as_v2 && name_of(keys) != "default") refuse("the chunk key encoding", name_of(keys));
  separator = settings_of(keys).value("separator", as_v2 ? "." : "/");
  if (!as_v2) key_prefix += "c" + separator;

  const json& list = metadata.at("codecs");
  const bool sharded = list.size() == 1 && name_of(list.at(0)) == "sharding_indexed";
  sharded ? parse_sharding(settings_of(list[0])) : parse_codecs(list);
}

void Array::parse_codecs(const json& list) {
  for (const json& codec : list) {
    const std::string name = name_of(codec);
    const json settings = settings_of(codec);
    if (name == "transpose") {
      const auto step = settings.at("order").get<std::vector<std::size_t>>();
      const std::vector<std::size_t> before = axis_order;
      if (!std::ranges::is_permutation(step, before)) refuse("the order", settings["order"].dump());
      for (std::size_t i = 0; i < step.size(); ++i) axis_order[i] = before[step[i]];
    } else if (name == "bytes") {
      if (settings.value("endian", json()) == "big") order = std::endian::big;
    } else if (name == "sharding_indexed") {
      refuse("within or beside other codecs, the codec", name);
    } else {
      codecs.push_back(codec_named(name));
    }
  }
}

void Array::parse_sharding(const json& settings) {
  chunk = sizes_in(settings.at("chunk_shape"));
  parse_codecs(settings.at("codecs"));
  index_at_start = settings.value("index_location", "end") == "start";
  for (const json& codec : settings.at("index_codecs")) {
    if (name_of(codec) == "crc32c" && !index_has_checksum) {
      index_has_checksum = true;
    } else if (name_of(codec) != "bytes" || settings_of(codec).value("endian", json()) == "big") {
      refuse("for a shard's index, the codec", codec.dump());
    }
  }
}

void Array::set_sizes() {
  const bool sharded = !chunk.empty();
  if (!sharded) chunk = file_shape;
  bool fits = chunk.size() == shape.size() && file_shape.size() == shape.size();
  auto bytes = static_cast<double>(type.bytes());
  double entry_bytes = sizeof(IndexEntry);
  for (std::size_t i = 0; fits && i < shape.size(); ++i) {
    fits = chunk[i] > 0 && file_shape[i] > 0 && file_shape[i] % chunk[i] == 0;
    bytes *= static_cast<double>(chunk[i]);
    entry_bytes *= static_cast<double>(file_shape[i]) / static_cast<double>(chunk[i]);
  }
  if (!fits || bytes > kMaxChunkBytes || entry_bytes > kMaxDescriptionBytes) {
    throw Malformed("chunks of {}{} {}", chunk,
                    sharded ? fmt::format(" in shards of {}", file_shape) : "",
                    fits ? "are over the limits" : "do not fit the array");
  }
  chunk_bytes = static_cast<std::size_t>(bytes);
  if (!sharded) return;
  index_bytes = static_cast<std::size_t>(entry_bytes) + (index_has_checksum ? kChecksumBytes : 0);
}

std::string Array::file_key(std::span<const Index> position) const {
  return fmt::format("{}{}", key_prefix, fmt::join(position, separator));
}

}  // namespace rldecon::io::zarr
