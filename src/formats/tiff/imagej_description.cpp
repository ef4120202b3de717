#include "src/formats/tiff/imagej_description.hpp"

#include <algorithm>
#include <cmath>

#include "src/formats/limits.hpp"
#include "src/formats/text.hpp"

namespace rldecon::io::tiff {
namespace {

std::optional<Index> imagej_count(std::string_view text, std::string_view key) {
  const std::optional<std::string_view> value = find_setting(text, key);
  if (!value) return std::nullopt;
  const std::optional<Index> count = parse_number<Index>(*value);
  if (!count || *count < 1 || *count > kMaxPlanes) {
    throw Malformed("its ImageJ description claims {} {}, but the limits are 1 and {}",
                    excerpt(*value), key, kMaxPlanes);
  }
  return count;
}

/// Java allows a plus sign.
std::optional<double> imagej_number(std::string_view text, std::string_view key) {
  const std::string_view value = find_setting(text, key).value_or("");
  return parse_number<double>(value.substr(value.starts_with('+') ? 1 : 0));
}

// ImageJ reads a description as Java properties, in which a backslash escapes what follows.
constexpr std::string_view kBackslash = R"(\)";
constexpr std::string_view kEscapedBackslash = R"(\\)";

std::string with_each_replaced(std::string_view text, std::string_view from, std::string_view to) {
  std::string replaced;
  for (std::size_t at = text.find(from); at != std::string_view::npos; at = text.find(from)) {
    replaced.append(text.substr(0, at)).append(to);
    text.remove_prefix(at + from.size());
  }
  return replaced.append(text);
}

}  // namespace

std::optional<ImagejDescription> parse_imagej_description(std::string_view text) {
  if (!text.starts_with("ImageJ=") && !text.starts_with("SCIFIO=")) return std::nullopt;
  const std::string_view unit = find_setting(text, "unit").value_or("");
  ImagejDescription description{.images = imagej_count(text, "images"),
                                .x_unit = std::string(unit),
                                .y_unit = std::string(find_setting(text, "yunit").value_or(unit))};

  // Fastest first, unlike everything else here.
  std::string order = upper_case(find_setting(text, "order").value_or("czt"));
  if (order.starts_with("XY")) order.erase(0, 2);
  if (order == "DEFAULT") order = "CZT";
  if (!std::ranges::is_permutation(order, std::string_view("CZT"))) {
    throw Malformed("its ImageJ description has the unknown order " + excerpt(order));
  }
  for (const char name : {order[2], order[1], order[0]}) {
    const char* key = name == 'C' ? "channels" : name == 'Z' ? "slices" : "frames";
    description.axes.push_back({name, imagej_count(text, key).value_or(1)});
  }
  // ImageJ takes the planes of a stack without axes for slices.
  const bool plain_stack =
      count_planes(description.axes, &Axis::size) == 1 && description.images > 1;
  const bool has_depths = plain_stack || imagej_count(text, "slices") > 1;

  // ImageJ drops the sign of a spacing, and leaves out one of 1. Our own outputs leave it out only
  // when it is unknown.
  const std::string_view z_unit = find_setting(text, "zunit").value_or(unit);
  description.spacing = to_voxel_side(std::abs(imagej_number(text, "spacing").value_or(0)), z_unit);
  if (!description.spacing && has_depths && !find_setting(text, "rldecon"))
    description.implied_spacing = to_voxel_side(1, z_unit);
  description.frame_interval =
      to_seconds(imagej_number(text, "finterval"), find_setting(text, "tunit").value_or("sec"));
  description.origin = {imagej_number(text, "zorigin"), imagej_number(text, "yorigin"),
                        imagej_number(text, "xorigin")};
  // With this, y runs upwards, which a position cannot say.
  if (find_setting(text, "inverty") == "true") description.origin.y.reset();
  if (const auto record = find_setting(text, "rldecon")) {
    description.provenance =
        parse_provenance(with_each_replaced(*record, kEscapedBackslash, kBackslash));
  }
  return description;
}

std::string format_imagej_description(const Dimensions& dimensions, const Provenance& provenance) {
  const VoxelSize& voxel_size = provenance.voxel_size;
  // ImageJ treats a file as its own only if it names a version.
  std::string text = "ImageJ=1.53t\n";
  const auto add = [&](const char* key, auto value) { text += fmt::format("{}={}\n", key, value); };
  add("images", dimensions.volume_count() * dimensions.volume.depth);
  if (dimensions.channels > 1) add("channels", dimensions.channels);
  add("slices", dimensions.volume.depth);
  if (dimensions.frames > 1) add("frames", dimensions.frames);
  if (dimensions.volume_count() > 1) add("hyperstack", "true");
  const bool has_colour = std::ranges::any_of(
      provenance.channels, [](const Channel& channel) { return channel.colour.has_value(); });
  if (dimensions.channels > 1) add("mode", has_colour ? "color" : "grayscale");
  if (voxel_size.x) {
    add("unit", "micron");
  } else if (voxel_size.z) {
    add("unit", "pixel");
    add("zunit", "micron");
  }
  if (voxel_size.z) add("spacing", *voxel_size.z);
  if (provenance.frame_interval) add("finterval", *provenance.frame_interval);
  const auto add_origin = [&](const char* key, std::optional<double> place,
                              std::optional<double> size, Index corner) {
    const double voxels = place && size ? *place / *size : static_cast<double>(corner);
    if (voxels != 0) add(key, -voxels);
  };
  const Position& position = provenance.position;
  add_origin("xorigin", position.x, voxel_size.x, provenance.corner.x);
  add_origin("yorigin", position.y, voxel_size.y, provenance.corner.y);
  add_origin("zorigin", position.z, voxel_size.z, provenance.corner.z);
  add("loop", "false");
  add("rldecon", with_each_replaced(to_json(provenance), kBackslash, kEscapedBackslash));
  return text;
}

}  // namespace rldecon::io::tiff
