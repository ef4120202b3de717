#include "src/formats/tiff/ome_xml.hpp"

#include <algorithm>
#include <cstring>
#include <pugixml.hpp>

#include "src/formats/limits.hpp"
#include "src/formats/text.hpp"
#include "src/formats/tiff/ome_acquisition.hpp"

namespace rldecon::io::tiff {
namespace {

/// Writers put the elements under any namespace prefix, or none.
void drop_namespace_prefixes(pugi::xml_document& xml) {
  xml.find_node([](pugi::xml_node node) {
    if (const char* colon = std::strrchr(node.name(), ':'))
      node.set_name(std::string(colon + 1).c_str());
    return false;
  });
}

std::optional<Index> ome_integer(const pugi::xml_node& node, const std::string& key, Index end) {
  const pugi::xml_attribute attribute = node.attribute(key.c_str());
  if (attribute.empty()) return std::nullopt;
  const std::optional<Index> number = parse_number<Index>(attribute.value());
  if (!number || *number < 0 || *number >= end) {
    throw Malformed("its OME description claims {} {}, but the limits are 0 and {}", key,
                    excerpt(attribute.value()), end - 1);
  }
  return number;
}

std::vector<Axis> ome_axes(const pugi::xml_node& pixels) {
  const std::string_view order = pixels.attribute("DimensionOrder").value();
  if (!order.starts_with("XY") || !std::ranges::is_permutation(order, std::string_view("XYZCT"))) {
    throw Malformed("its OME description has the unknown DimensionOrder " + excerpt(order));
  }
  const Index samples = std::max<Index>(
      1, ome_integer(pixels.child("Channel"), "SamplesPerPixel", kMaxPlanes).value_or(1));
  std::vector<Axis> axes;
  for (const char name : {order[4], order[3], order[2]}) {
    Index size = ome_integer(pixels, std::string("Size") + name, kMaxPlanes + 1).value_or(1);
    if (name == 'C' && size % samples == 0) size /= samples;
    axes.push_back({name, size});
  }
  count_planes(axes, &Axis::size);
  return axes;
}

OmeRun ome_run(const pugi::xml_node& data, const std::vector<Axis>& axes) {
  const std::optional<Index> page = ome_integer(data, "IFD", kMaxPlanes);
  const pugi::xml_node uuid = data.child("UUID");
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
  const pugi::xml_node pixels = node.child("Pixels");
  OmeImage image{.info = {.format = "ome-tiff"}};
  DatasetInfo& info = image.info;
  info.axes = ome_axes(pixels);
  image.height = ome_integer(pixels, "SizeY", kMaxSide + 1).value_or(0);
  image.width = ome_integer(pixels, "SizeX", kMaxSide + 1).value_or(0);
  info.significant_bits = static_cast<int>(ome_integer(pixels, "SignificantBits", 129).value_or(0));
  info.voxel_size = {ome_length(pixels, "PhysicalSizeZ"), ome_length(pixels, "PhysicalSizeY"),
                     ome_length(pixels, "PhysicalSizeX")};
  info.provenance = parse_provenance(node.child_value("Description"));
  read_ome_acquisition(node, info);
  for (const pugi::xml_node& data : pixels.children("TiffData")) {
    image.runs.push_back(ome_run(data, info.axes));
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
  if (!parsed) throw Malformed("its OME description is damaged: {}", parsed.description());
  drop_namespace_prefixes(xml);
  const pugi::xml_node root = xml.child("OME");
  if (root.empty()) return std::nullopt;

  OmeDocument document{.uuid = root.attribute("UUID").value(),
                       .metadata_file = root.child("BinaryOnly").attribute("MetadataFile").value()};
  for (const pugi::xml_node& image : root.children("Image"))
    document.images.push_back(ome_image(image));
  return document;
}

std::string format_ome_xml(const Dimensions& dimensions, SampleType type,
                           const Provenance& provenance) {
  const Shape& volume = dimensions.volume;
  std::vector<Channel> channels = provenance.channels;
  channels.resize(dimensions.channels);
  const OmeAcquisition acquisition = format_ome_acquisition(channels, provenance.position);
  std::string xml =
      fmt::format(R"(<?xml version="1.0" encoding="UTF-8"?><OME xmlns="{0}")"
                  R"( xmlns:xsi="http://www.w3.org/2001/XMLSchema-instance")"
                  R"( xsi:schemaLocation="{0} {0}/ome.xsd" Creator="rldecon {1}">)"
                  R"({2}<Image ID="Image:0" Name="volume"><Description>{3}</Description>{4})",
                  "http://www.openmicroscopy.org/Schemas/OME/2016-06", provenance.version,
                  acquisition.instrument, to_json(provenance), acquisition.settings);
  xml +=
      fmt::format(R"(<Pixels ID="Pixels:0" DimensionOrder="XYZCT" BigEndian="false" Type="{}")"
                  R"( SizeX="{}" SizeY="{}" SizeZ="{}" SizeC="{}" SizeT="{}")",
                  type.kind == SampleType::Kind::floating ? "float" : to_string(type), volume.width,
                  volume.height, volume.depth, dimensions.channels, dimensions.frames);
  // Micrometres and seconds are the default units.
  const auto [z, y, x] = provenance.voxel_size;
  if (x) xml += fmt::format(R"( PhysicalSizeX="{}")", *x);
  if (y) xml += fmt::format(R"( PhysicalSizeY="{}")", *y);
  if (z) xml += fmt::format(R"( PhysicalSizeZ="{}")", *z);
  if (const auto step = provenance.frame_interval)
    xml += fmt::format(R"( TimeIncrement="{}")", *step);
  return xml + fmt::format(R"(>{}<TiffData IFD="0" PlaneCount="{}"/>{}</Pixels></Image></OME>)",
                           acquisition.channels, dimensions.volume_count() * volume.depth,
                           acquisition.planes);
}

}  // namespace rldecon::io::tiff
