#include "src/formats/channel.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>

#include "src/formats/json.hpp"
#include "src/formats/text.hpp"

namespace rldecon::io {
namespace {

template <class Value>
using ChannelField = std::pair<const char*, Value Channel::*>;

constexpr ChannelField<std::string> kChannelTexts[] = {
    {"name", &Channel::name}, {"method", &Channel::method}, {"objective", &Channel::objective}};
constexpr ChannelField<std::optional<double>> kChannelNumbers[] = {
    {"na", &Channel::na},
    {"index", &Channel::index},
    {"magnification", &Channel::magnification},
    {"emission_nm", &Channel::emission},
    {"excitation_nm", &Channel::excitation},
    {"pinhole_um", &Channel::pinhole},
    {"pinhole_airy", &Channel::pinhole_airy}};

bool mentions(std::string_view text, std::initializer_list<std::string_view> words) {
  return std::ranges::any_of(
      words, [&](std::string_view word) { return text.find(word) != std::string_view::npos; });
}

/// " plan apo x oil " of "Plan-Apo 63x/1.4 Oil", so that whole words can be looked for.
std::string spaced_words(std::string_view text) {
  std::string words = " ";
  for (const char letter : lower_case(text) + " ") {
    const bool is_letter = letter >= 'a' && letter <= 'z';
    if (is_letter || words.back() != ' ') words += is_letter ? letter : ' ';
  }
  return words;
}

/// Acquisition programs call any channel fluorescence unless they are told otherwise.
bool is_named_transmitted(const Channel& channel) {
  const std::string name = spaced_words(channel.name);
  const auto is_word_of_name = [&](std::string_view word) {
    return channel.emission ? name == word : name.find(word) != std::string::npos;
  };
  static constexpr std::string_view kWords[] = {" bf ",
                                                " brightfield ",
                                                " bright field ",
                                                " dic ",
                                                " phasecontrast ",
                                                " phase contrast ",
                                                " transmission ",
                                                " transmitted ",
                                                " transmitted light ",
                                                " transmittedlight ",
                                                " tpmt ",
                                                " t pmt ",
                                                " pmt trans ",
                                                " esid "};
  // These are also parts of the names of dyes and stains, and DiA is a dye.
  static constexpr std::string_view kNames[] = {" bright ", " phase ", " ph ",
                                                " td ",     " tl ",    " trans "};
  // Dyes are named with a wavelength, as BF488 is.
  const bool is_dye = channel.emission && std::ranges::count_if(channel.name, [](char letter) {
                                            return letter >= '0' && letter <= '9';
                                          }) > 1;
  return channel.name == "DIA" || (!is_dye && (std::ranges::any_of(kWords, is_word_of_name) ||
                                               std::ranges::count(kNames, name) > 0));
}

}  // namespace

Modality modality_of(std::string_view method) {
  std::string word = lower_case(method);
  std::erase_if(word, [](char letter) { return letter < 'a' || letter > 'z'; });
  // Converters write the first two for whatever they do not recognise.
  if (word == "other" || word == "unknown" || word == "fluorescence" || word.empty())
    return Modality::unknown;
  if (word == "dic" || mentions(word, {"transmi", "brightfield", "darkfield", "phase", "hoffman",
                                       "obliqueillumination", "polarizedlight"}))
    return Modality::transmitted;
  if (mentions(word, {"slit", "swept", "photon", "sted"})) return Modality::other;
  if (mentions(word, {"confocal", "spinningdis"})) return Modality::confocal;
  if (mentions(word, {"spim", "lightsheet"})) return Modality::lightsheet;
  return mentions(word, {"widefield"}) ? Modality::widefield : Modality::other;
}

std::optional<double> immersion_index(std::string_view words) {
  const std::string medium = spaced_words(words);
  if (mentions(medium, {" sil ", " silicon", " siloil "})) return 1.406;
  // That of ISO 8036.
  if (mentions(medium, {" oil "})) return 1.518;
  if (mentions(medium, {" glyc"})) return 1.46;
  if (mentions(medium, {" water", " wi ", " w "})) return 1.333;
  return mentions(medium, {" air ", " dry "}) ? std::optional(1.0) : std::nullopt;
}

Channel completed(Channel channel, std::string_view immersion) {
  // An index of 1 beside a liquid's name, or one below the aperture, is a default that nobody set.
  std::array indices{channel.index, immersion_index(immersion), immersion_index(channel.objective)};
  if (channel.index == 1) std::rotate(indices.begin(), indices.begin() + 1, indices.end());
  const auto index =
      std::ranges::find_if(indices, [&](auto one) { return one > channel.na.value_or(0); });
  channel.index = index == indices.end() ? std::nullopt : *index;

  if (channel.modality != Modality::transmitted && is_named_transmitted(channel)) {
    channel.modality = Modality::transmitted;
    channel.method.clear();
  }
  if (channel.modality == Modality::transmitted)
    channel.emission = channel.excitation = channel.pinhole = channel.pinhole_airy = std::nullopt;
  // Lasers for two-photon excitation tune down to here.
  constexpr double kShortestInfrared = 680;
  if (channel.modality == Modality::confocal && channel.emission &&
      channel.excitation > std::max(*channel.emission, kShortestInfrared)) {
    channel.modality = Modality::other;
    channel.method = "multiphoton";
  }
  return channel;
}

std::optional<std::uint32_t> parse_colour(std::string_view text) {
  if (text.starts_with('#')) text.remove_prefix(1);
  std::uint32_t colour = 0;
  const char* end = std::from_chars(text.data(), text.data() + text.size(), colour, 16).ptr;
  return text.size() == 6 && end == text.data() + 6 ? std::optional(colour) : std::nullopt;
}

void fill_in(Channel& channel, const Channel& other) {
  if (channel.modality == Modality::unknown) channel.modality = other.modality;
  if (!channel.colour) channel.colour = other.colour;
  for (const auto& [key, text] : kChannelTexts) {
    if ((channel.*text).empty()) channel.*text = other.*text;
  }
  for (const auto& [key, number] : kChannelNumbers) {
    if (!(channel.*number)) channel.*number = other.*number;
  }
}

void fill_in_from_record(DatasetInfo& info) {
  if (!info.provenance) return;
  const Provenance& record = *info.provenance;
  for (const auto axis : {&Position::z, &Position::y, &Position::x}) {
    if (!(info.position.*axis)) info.position.*axis = record.position.*axis;
  }
  if (std::ssize(record.channels) != info.size_of('C')) return;
  info.channels.resize(record.channels.size());
  for (std::size_t i = 0; Channel & channel : info.channels) {
    const Channel& recorded = record.channels[i++];
    // OME-XML has a fixed list of methods, and the record has the microscope's own words.
    if (channel.modality == recorded.modality) channel.method.clear();
    fill_in(channel, recorded);
  }
}

nlohmann::json channels_json(std::span<const Channel> channels) {
  nlohmann::json list = nlohmann::json::array();
  for (const Channel& channel : channels) {
    nlohmann::json& entry = list.emplace_back(nlohmann::json::object());
    if (channel.modality != Modality::unknown)
      entry["modality"] = rldecon::to_string(channel.modality);
    if (channel.colour) entry["colour"] = fmt::format("#{:06X}", *channel.colour);
    for (const auto& [key, text] : kChannelTexts) {
      if (!(channel.*text).empty()) entry[key] = channel.*text;
    }
    for (const auto& [key, number] : kChannelNumbers) {
      if (channel.*number) entry[key] = *(channel.*number);
    }
  }
  return list;
}

std::vector<Channel> parse_channels(const nlohmann::json& list) {
  std::vector<Channel> channels;
  for (const nlohmann::json& entry : list) {
    Channel& channel = channels.emplace_back();
    const std::string kind = json_member(entry, "modality", std::string());
    for (const auto& [name, modality] : names_of(Modality{})) {
      if (name == kind) channel.modality = modality;
    }
    channel.colour = parse_colour(json_member(entry, "colour", std::string()));
    for (const auto& [key, text] : kChannelTexts)
      channel.*text = json_member(entry, key, std::string());
    for (const auto& [key, number] : kChannelNumbers) {
      if (const double value = json_member(entry, key, 0.0); value > 0) channel.*number = value;
    }
  }
  return channels;
}

}  // namespace rldecon::io
