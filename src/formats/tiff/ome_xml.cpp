#include "src/formats/tiff/ome_xml.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <pugixml.hpp>

#include "src/formats/limits.hpp"
#include "src/formats/text.hpp"

namespace rldecon::io::tiff {
namespace {

/// Writers put the elements under any namespace prefix, or none.
std::string_view local_name(const pugi::xml_node& node) {
  const std::string_view name = node.name();
  return name.substr(name.rfind(':') + 1);
}

pugi::xml_node ome_child(const pugi::xml_node& parent, std::string_view name) {
  return parent.find_child([&](const pugi::xml_node& node) { return local_name(node) == name; });
}

std::optional<Index> ome_integer(const pugi::xml_node& node, const std::string& key, Index end) {
  const pugi::xml_attribute attribute = node.attribute(key.c_str());
  if (attribute.empty()) return std::nullopt;
  const std::optional<Index> number = parse_number<Index>(attribute.value());
  if (!number || *number < 0 || *number >= end) {
    throw Malformed("its OME description claims " + key + " " + excerpt(attribute.value()) +
                    ", but the limits are 0 and " + std::to_string(end - 1));
  }
  return number;
}

/// In micrometres. `unit` is the schema's default for this key.
std::optional<double> ome_length(const pugi::xml_node& node, const std::string& key,
                                 const char* unit = "um") {
  return to_micrometres(parse_number<double>(node.attribute(key.c_str()).value()),
                        node.attribute((key + "Unit").c_str()).as_string(unit));
}

/// The one that the image's settings name, or else the document's only one.
pugi::xml_node ome_objective(const pugi::xml_node& root, std::string_view id) {
  std::vector<pugi::xml_node> found;
  for (const pugi::xml_node& instrument : root.children()) {
    if (local_name(instrument) != "Instrument") continue;
    for (const pugi::xml_node& part : instrument.children()) {
      if (local_name(part) == "Objective" && (id.empty() || id == part.attribute("ID").value()))
        found.push_back(part);
    }
  }
  return found.size() == 1 ? found.front() : pugi::xml_node();
}

std::optional<double> immersion_index(std::string_view medium) {
  if (medium == "Air") return 1.0;
  if (medium == "Water" || medium == "WaterDipping") return 1.333;
  if (medium == "Glycerol") return 1.47;
  return medium == "Oil" ? std::optional(1.518) : std::nullopt;
}

std::vector<Optics> ome_optics(const pugi::xml_node& image) {
  const pugi::xml_node settings = ome_child(image, "ObjectiveSettings");
  const pugi::xml_node objective = ome_objective(image.parent(), settings.attribute("ID").value());
  Optics optics{.na = parse_positive(objective.attribute("LensNA").value()),
                .index = parse_positive(settings.attribute("RefractiveIndex").value())};
  for (const auto medium : {settings.attribute("Medium"), objective.attribute("Immersion")}) {
    if (!optics.index) optics.index = immersion_index(medium.value());
  }
  for (const char* key : {"CalibratedMagnification", "NominalMagnification"}) {
    if (!optics.magnification)
      optics.magnification = parse_positive(objective.attribute(key).value());
  }
  std::vector<Optics> channels;
  for (const pugi::xml_node& channel : ome_child(image, "Pixels").children()) {
    if (local_name(channel) != "Channel") continue;
    const auto nanometres = [&](const char* key) {
      const std::optional<double> length = ome_length(channel, key, "nm");
      return length ? std::optional(*length * 1e3) : std::nullopt;
    };
    optics.emission = nanometres("EmissionWavelength");
    optics.excitation = nanometres("ExcitationWavelength");
    optics.pinhole = ome_length(channel, "PinholeSize");
    channels.push_back(optics);
  }
  return channels.empty() ? std::vector{optics} : channels;
}

std::vector<Axis> ome_axes(const pugi::xml_node& pixels) {
  const std::string_view order = pixels.attribute("DimensionOrder").value();
  if (!order.starts_with("XY") || !std::ranges::is_permutation(order, std::string_view("XYZCT"))) {
    throw Malformed("its OME description has the unknown DimensionOrder " + excerpt(order));
  }
  const Index samples = std::max<Index>(
      1, ome_integer(ome_child(pixels, "Channel"), "SamplesPerPixel", kMaxPlanes).value_or(1));
  std::vector<Axis> axes;
  std::vector<Index> sizes;
  for (const char name : {order[4], order[3], order[2]}) {
    Index size = ome_integer(pixels, std::string("Size") + name, kMaxPlanes + 1).value_or(1);
    if (name == 'C' && size % samples == 0) size /= samples;
    axes.push_back({name, size});
    sizes.push_back(size);
  }
  count_planes(sizes);
  return axes;
}

OmeRun ome_run(const pugi::xml_node& data, const std::vector<Axis>& axes) {
  const std::optional<Index> page = ome_integer(data, "IFD", kMaxPlanes);
  const pugi::xml_node uuid = ome_child(data, "UUID");
  OmeRun run{.first_page = page.value_or(0),
             .count = ome_integer(data, "PlaneCount", kMaxPlanes + 1),
             .file_name = uuid.attribute("FileName").value(),
             .uuid = std::string(trim(uuid.child_value()))};
  if (!run.count) run.count = ome_integer(data, "NumPlanes", kMaxPlanes + 1);  // Before 2009
  if (!run.count && page) run.count = 1;
  for (const Axis& axis : axes) {
    run.first_plane = run.first_plane * axis.size +
                      ome_integer(data, std::string("First") + axis.name, axis.size).value_or(0);
  }
  return run;
}

OmeImage ome_image(const pugi::xml_node& node) {
  const pugi::xml_node pixels = ome_child(node, "Pixels");
  OmeImage image{
      .axes = ome_axes(pixels),
      .height = ome_integer(pixels, "SizeY", kMaxSide + 1).value_or(0),
      .width = ome_integer(pixels, "SizeX", kMaxSide + 1).value_or(0),
      .significant_bits = static_cast<int>(ome_integer(pixels, "SignificantBits", 129).value_or(0)),
      .voxel_size = {ome_length(pixels, "PhysicalSizeZ"), ome_length(pixels, "PhysicalSizeY"),
                     ome_length(pixels, "PhysicalSizeX")},
      .frame_interval = to_seconds(parse_number<double>(pixels.attribute("TimeIncrement").value()),
                                   pixels.attribute("TimeIncrementUnit").as_string("s")),
      .provenance = parse_provenance(ome_child(node, "Description").child_value()),
      .optics = ome_optics(node)};
  for (const pugi::xml_node& child : pixels.children()) {
    if (local_name(child) == "TiffData") image.runs.push_back(ome_run(child, image.axes));
  }
  return image;
}

}  // namespace

std::optional<OmeDocument> parse_ome_xml(std::string_view text) {
  if (text.starts_with("\xEF\xBB\xBF")) text.remove_prefix(3);
  text = trim(text);
  if (!text.starts_with('<') || (text.find("<OME") == std::string_view::npos &&
                                 text.find(":OME") == std::string_view::npos)) {
    return std::nullopt;
  }
  // pugixml expands no entities of the document's own and opens no files.
  pugi::xml_document xml;
  const pugi::xml_parse_result parsed =
      xml.load_buffer(text.data(), text.size(), pugi::parse_default, pugi::encoding_utf8);
  if (!parsed)
    throw Malformed(std::string("its OME description is damaged: ") + parsed.description());
  const pugi::xml_node root = ome_child(xml, "OME");
  if (root.empty()) return std::nullopt;

  OmeDocument document{
      .uuid = root.attribute("UUID").value(),
      .metadata_file = ome_child(root, "BinaryOnly").attribute("MetadataFile").value()};
  for (const pugi::xml_node& child : root.children()) {
    if (local_name(child) == "Image") document.images.push_back(ome_image(child));
  }
  return document;
}

std::string format_ome_xml(const Dimensions& dimensions, SampleType type,
                           const Provenance& provenance) {
  const VoxelSize& voxel_size = provenance.voxel_size;
  const auto attribute = [](const std::string& key, const std::string& value) {
    return " " + key + "=\"" + value + "\"";
  };
  const auto count = [&](const std::string& key, Index value) {
    return attribute(key, std::to_string(value));
  };
  // Micrometres and seconds are the default units.
  const auto amount = [&](const std::string& key, std::optional<double> value) {
    return value ? attribute(key, fmt::to_string(*value)) : "";
  };
  const std::string schema = "http://www.openmicroscopy.org/Schemas/OME/2016-06";

  std::string xml = R"(<?xml version="1.0" encoding="UTF-8"?><OME)" + attribute("xmlns", schema) +
                    attribute("xmlns:xsi", "http://www.w3.org/2001/XMLSchema-instance") +
                    attribute("xsi:schemaLocation", schema + " " + schema + "/ome.xsd") +
                    attribute("Creator", "rldecon " + provenance.version) + ">";
  xml +=
      R"(<Image ID="Image:0" Name="volume"><Description>)" + to_json(provenance) + "</Description>";
  xml += R"(<Pixels ID="Pixels:0" DimensionOrder="XYZCT" BigEndian="false")" +
         attribute("Type", type.kind == SampleType::Kind::floating ? "float" : to_string(type)) +
         count("SizeX", dimensions.volume.width) + count("SizeY", dimensions.volume.height) +
         count("SizeZ", dimensions.volume.depth) + count("SizeC", dimensions.channels) +
         count("SizeT", dimensions.frames) + amount("PhysicalSizeX", voxel_size.x) +
         amount("PhysicalSizeY", voxel_size.y) + amount("PhysicalSizeZ", voxel_size.z) +
         amount("TimeIncrement", provenance.frame_interval) + ">";
  for (Index channel = 0; channel < dimensions.channels; ++channel) {
    xml += "<Channel" + attribute("ID", "Channel:0:" + std::to_string(channel)) +
           count("SamplesPerPixel", 1) + "/>";
  }
  return xml + "<TiffData" + count("IFD", 0) +
         count("PlaneCount", dimensions.volume_count() * dimensions.volume.depth) +
         "/></Pixels></Image></OME>";
}

}  // namespace rldecon::io::tiff
