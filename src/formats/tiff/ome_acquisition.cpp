#include "src/formats/tiff/ome_acquisition.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <map>

#include "src/formats/channel.hpp"
#include "src/formats/text.hpp"

namespace rldecon::io::tiff {
namespace {

std::optional<double> ome_number(const pugi::xml_node& node, const std::string& key) {
  return parse_number<double>(node.attribute(key.c_str()).value());
}

const char* ome_unit(const pugi::xml_node& node, const std::string& key, const char* usual) {
  return node.attribute((key + "Unit").c_str()).as_string(usual);
}

/// The one that the image's settings name, or else the document's only one.
pugi::xml_node ome_objective(const pugi::xml_node& root, std::string_view id) {
  std::vector<pugi::xml_node> found;
  for (const pugi::xml_node& instrument : root.children("Instrument")) {
    for (const pugi::xml_node& objective : instrument.children("Objective")) {
      if (id.empty() || id == objective.attribute("ID").value()) found.push_back(objective);
    }
  }
  return found.size() == 1 ? found.front() : pugi::xml_node();
}

Channel ome_optics(const pugi::xml_node& image) {
  const pugi::xml_node settings = image.child("ObjectiveSettings");
  const pugi::xml_node objective = ome_objective(image.parent(), settings.attribute("ID").value());
  const auto stated = [&](const char* key) {
    return parse_positive(objective.attribute(key).value());
  };
  Channel optics{.objective = objective.attribute("Model").value(),
                 .na = stated("LensNA"),
                 .index = parse_positive(settings.attribute("RefractiveIndex").value()),
                 .magnification = stated("CalibratedMagnification")};
  if (!optics.index) optics.index = immersion_index(settings.attribute("Medium").value());
  if (!optics.index) optics.index = immersion_index(objective.attribute("Immersion").value());
  if (!optics.magnification) optics.magnification = stated("NominalMagnification");
  return optics;
}

/// A confocal's transmitted-light channel has the scanner's AcquisitionMode, so that comes last.
std::string ome_method(const pugi::xml_node& channel) {
  std::string contrast = channel.attribute("ContrastMethod").value();
  std::string light = channel.attribute("IlluminationType").value();
  std::string mode = channel.attribute("AcquisitionMode").value();
  if (modality_of(contrast) == Modality::transmitted) return contrast;
  if (light == "Transmitted" || (light == "NonLinear" && modality_of(mode) != Modality::other))
    return light;
  return modality_of(mode) == Modality::unknown ? "" : mode;
}

Channel ome_channel(const pugi::xml_node& node, Channel channel) {
  const auto nanometres = [&](const char* key) {
    const std::optional<double> length = ome_length(node, key, "nm");
    // This drops the rounding error of going through micrometres.
    return length ? std::optional(std::round(*length * 1e9) / 1e6) : std::nullopt;
  };
  channel.name = node.attribute("Name").value();
  if (channel.name.empty()) channel.name = node.attribute("Fluor").value();
  // RGBA as a signed integer, which some programs write without its sign.
  if (const auto colour = parse_number<std::int64_t>(node.attribute("Color").value()))
    channel.colour = static_cast<std::uint32_t>(*colour) >> 8U;
  channel.method = ome_method(node);
  channel.modality = modality_of(channel.method);
  channel.emission = nanometres("EmissionWavelength");
  channel.excitation = nanometres("ExcitationWavelength");
  channel.pinhole = ome_length(node, "PinholeSize");
  return channel;
}

/// ` key="text"` in ASCII, or nothing if the text is empty.
std::string xml_attribute(const char* key, std::string_view text) {
  if (text.empty()) return {};
  std::string value;
  for (const char32_t letter : to_utf32(text)) {
    const bool is_blank = letter == '\t' || letter == '\n' || letter == '\r';
    if (letter >= ' ' && letter <= '~' &&
        std::u32string_view(U"<>&\"").find(letter) == std::u32string_view::npos) {
      value += static_cast<char>(letter);
    } else if ((letter < ' ' && !is_blank) || letter == 0xFFFE || letter == 0xFFFF) {
      value += "&#xFFFD;";  // XML has no way to write these.
    } else {
      value += fmt::format("&#x{:X};", std::uint32_t{letter});
    }
  }
  return fmt::format(R"( {}="{}")", key, value);
}

std::string xml_attribute(const char* key, std::optional<double> number) {
  return number ? xml_attribute(key, fmt::to_string(*number)) : "";
}

/// The schema has fixed lists of words, so a method that is not among them goes by its modality.
std::string ome_method_attributes(const Channel& channel) {
  const auto is_among = [&](std::string_view words) {
    return channel.method.find(' ') == std::string::npos &&
           words.find(" " + channel.method + " ") != std::string_view::npos;
  };
  const auto mode = [](std::string_view word) { return xml_attribute("AcquisitionMode", word); };
  switch (channel.modality) {
    case Modality::unknown:
      return {};
    case Modality::widefield:
      return mode("WideField");
    case Modality::lightsheet:
      return mode("SPIM");
    case Modality::confocal:
      return mode(lower_case(channel.method).find("spinning") == std::string::npos
                      ? "LaserScanningConfocalMicroscopy"
                      : "SpinningDiskConfocal");
    case Modality::transmitted: {
      const bool is_listed = is_among(
          " Brightfield Phase DIC HoffmanModulation ObliqueIllumination PolarizedLight Darkfield ");
      return xml_attribute("IlluminationType", "Transmitted") +
             xml_attribute("ContrastMethod", is_listed ? channel.method : "");
    }
    case Modality::other:
      break;
  }
  const bool is_listed = is_among(
      " SlitScanConfocal SweptFieldConfocal MultiPhotonMicroscopy StructuredIllumination "
      "SingleMoleculeImaging TotalInternalReflection FluorescenceLifetime SpectralImaging "
      "FluorescenceCorrelationSpectroscopy NearFieldScanningOpticalMicroscopy "
      "SecondHarmonicGenerationImaging PALM STORM STED TIRF FSM LCM ");
  return mode(is_listed ? channel.method : "Other");
}

}  // namespace

std::optional<double> ome_length(const pugi::xml_node& node, const std::string& key,
                                 const char* unit) {
  return to_micrometres(ome_number(node, key), ome_unit(node, key, unit));
}

void read_ome_acquisition(const pugi::xml_node& image, DatasetInfo& info) {
  const pugi::xml_node pixels = image.child("Pixels");
  const Channel optics = ome_optics(image);
  for (const pugi::xml_node& channel : pixels.children("Channel"))
    info.channels.push_back(ome_channel(channel, optics));
  if (info.channels.empty()) info.channels = {optics};

  std::map<Index, pugi::xml_node> first_planes;
  for (const pugi::xml_node& plane : pixels.children("Plane")) {
    if (plane.attribute("TheZ").as_int() == 0 && plane.attribute("TheC").as_int() == 0)
      first_planes[plane.attribute("TheT").as_int()] = plane;
  }
  std::vector<double> times;
  for (const auto& [frame, plane] : first_planes) {
    if (frame != std::ssize(times)) break;
    times.push_back(ome_number(plane, "DeltaT").value_or(NAN) *
                    to_seconds(1, ome_unit(plane, "DeltaT", "s")).value_or(NAN));
  }
  info.frame_interval = measured_interval(
      times,
      to_seconds(ome_number(pixels, "TimeIncrement"), ome_unit(pixels, "TimeIncrement", "s")));

  const auto coordinate = [&](const std::string& axis) {
    // The default unit is the stage's own "reference frame", which is no length.
    const auto in = [](const pugi::xml_node& node, const std::string& key) {
      return to_coordinate(ome_number(node, key), ome_unit(node, key, ""));
    };
    const std::optional<double> own = in(first_planes[0], "Position" + axis);
    return own ? own : in(image.child("StageLabel"), axis);
  };
  info.position = {coordinate("Z"), coordinate("Y"), coordinate("X")};
}

OmeAcquisition format_ome_acquisition(const std::vector<Channel>& channels,
                                      const Position& position) {
  OmeAcquisition xml;
  // An image has one objective. Where its channels differ, only the record can say so.
  const auto shared = [&](const char* key, auto field) {
    const auto& first = channels.front().*field;
    return std::ranges::count(channels, first, field) == std::ssize(channels)
               ? xml_attribute(key, first)
               : "";
  };
  const std::string objective = shared("Model", &Channel::objective) +
                                shared("LensNA", &Channel::na) +
                                shared("NominalMagnification", &Channel::magnification);
  const std::string index = shared("RefractiveIndex", &Channel::index);
  if (!objective.empty() || !index.empty()) {
    xml.instrument = fmt::format(
        R"(<Instrument ID="Instrument:0"><Objective ID="Objective:0"{}/></Instrument>)", objective);
    xml.settings = fmt::format(
        R"(<InstrumentRef ID="Instrument:0"/><ObjectiveSettings ID="Objective:0"{}/>)", index);
  }

  // Nanometres and micrometres are the default units of these.
  for (Index number = 0; const Channel& channel : channels) {
    const auto rgba = static_cast<std::int32_t>(channel.colour.value_or(0) << 8U | 0xFFU);
    xml.channels += fmt::format(R"(<Channel ID="Channel:0:{}" SamplesPerPixel="1")", number++) +
                    xml_attribute("Name", channel.name) +
                    xml_attribute("Color", channel.colour ? std::to_string(rgba) : "") +
                    ome_method_attributes(channel) +
                    xml_attribute("ExcitationWavelength", channel.excitation) +
                    xml_attribute("EmissionWavelength", channel.emission) +
                    xml_attribute("PinholeSize", channel.pinhole) + "/>";
  }

  const auto coordinate = [](char axis, std::optional<double> place) {
    return place ? fmt::format(R"( Position{0}="{1}" Position{0}Unit="&#xB5;m")", axis, *place)
                 : "";
  };
  if (position.z || position.y || position.x) {
    xml.planes = R"(<Plane TheZ="0" TheT="0" TheC="0")" + coordinate('X', position.x) +
                 coordinate('Y', position.y) + coordinate('Z', position.z) + "/>";
  }
  return xml;
}

}  // namespace rldecon::io::tiff
