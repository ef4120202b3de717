#pragma once

#include <nlohmann/json_fwd.hpp>

#include "src/formats/dataset.hpp"

// What all formats share in reading and writing the description of a channel.
namespace rldecon::io {

inline constexpr std::uint32_t kWhite = 0xFFFFFF;

inline bool is_stated(const Channel& channel) { return channel != Channel{}; }

/// Of a file's words for a method, such as "WideField" or "Spinning Disk Confocal".
Modality modality_of(std::string_view method);
/// Of a medium that `words` name, as "Oil" and "Plan-Apochromat 63x/1.40 Oil DIC" do.
std::optional<double> immersion_index(std::string_view words);
/// With what follows from the file's other statements, such as the name of the `immersion`.
Channel completed(Channel channel, std::string_view immersion = {});

/// Of "00FF7F", with or without a "#" before it.
std::optional<std::uint32_t> parse_colour(std::string_view text);

/// Gives `channel` what it lacks and `other` has.
void fill_in(Channel& channel, const Channel& other);
/// Adds from rldecon's record what the format has no place for. The format's own fields come first,
/// since other programs edit those and leave the record as it was.
void fill_in_from_record(DatasetInfo& info);

/// An object for each channel, with only what is stated.
nlohmann::json channels_json(std::span<const Channel> channels);
/// Its inverse, which passes over what it does not know.
std::vector<Channel> parse_channels(const nlohmann::json& list);

}  // namespace rldecon::io
