// The choices that describe the camera: its offset, its read noise and its gain.
#include <algorithm>
#include <cmath>

#include "src/job/choosing/chooser.hpp"

namespace rldecon::job {
namespace {

using Proof = measure::Offset::Evidence;

std::string reason_for(const measure::Offset& offset, const measure::Floor& floor) {
  switch (offset.evidence) {
    case Proof::dark_region:
      return "the darkest part has only the camera's noise";
    case Proof::intercept:
      return "the variance extrapolates to 0 there, and the darkest part is at " +
             rounded(floor.level, 4);
    case Proof::dark_image:
      return "the raw PSF, a dark frame or another channel shows it, and the noise agrees";
    default:
      return "nothing shows that the darkest part, at " + rounded(floor.level, 4) +
             ", is an offset and not light";
  }
}

}  // namespace

void Chooser::measure_offset(Index number) {
  Channel& channel = channels_[number];
  const float saturation = job_.options.saturation.value_or(INFINITY);
  channel.sample.mask_from(saturation);
  // Hot pixels would pass for light.
  if (!job_.options.camera.hot_pixels.empty())
    channel.noise = measure::measure_noise(channel.sample.typical());
  if (frame_.depth == 1 || channel.frames.usual.size() == 1) {
    channel.floor = measure::find_floor(channel.sample.mean(), channel.noise);
  } else {
    // A bright stack shows the gain best, and the dimmest is likeliest to have a dark part.
    FrameSample dimmest(inputs_, monitor_, number, {channel.frames.usual.front()});
    dimmest.mask_from(saturation);
    const measure::Noise bright =
        std::exchange(channel.noise, measure::measure_noise(dimmest.typical()));
    if (bright.gain > 0 &&
        (channel.noise.gain == 0 || bright.gain_error < channel.noise.gain_error))
      std::tie(channel.noise.gain, channel.noise.gain_error) =
          std::pair(bright.gain, bright.gain_error);
    channel.floor = measure::find_floor(dimmest.mean(), channel.noise);
  }
  measure::Offset dark = psf_floors_[number];
  if (channel.frames.blank) {
    const FrameSample blank(inputs_, monitor_, number, {*channel.frames.blank});
    const measure::Noise noise = measure::measure_noise(blank.typical());
    const measure::Floor floor = measure::find_floor(blank.typical(), noise);
    constexpr double kEvenShare = 0.8;
    if (noise.is_random && floor.share > kEvenShare && noise.variance < channel.noise.variance / 2)
      dark = {floor.level, std::sqrt(noise.variance)};
  }
  channel.offset = measure::shared_offset(dark, channel.floor, channel.noise)
                       .value_or(measure::find_offset(channel.floor, channel.noise));
}

/// One camera often takes several channels. One with a bright background shows no offset itself,
/// but its noise tells whether it has that of a darker one.
void Chooser::share_offsets() {
  for (Channel& channel : channels_) {
    for (std::size_t i = 0; i < channels_.size() && channel.offset.evidence == Proof::none; ++i) {
      const measure::Offset& other = channels_[i].offset;
      // The gains of one real camera's channels were measured up to 1.4 times apart.
      constexpr double kMostGainRatio = 1.7;
      const auto [low, high] = std::minmax(channel.noise.gain, channels_[i].noise.gain);
      if (is_copied(i) || other.evidence == Proof::none || high >= kMostGainRatio * low) continue;
      channel.offset =
          measure::shared_offset(other, channel.floor, channel.noise).value_or(channel.offset);
    }
  }
}

void Chooser::choose_camera() {
  // A background that is given may hold the offset.
  const bool finds_offset =
      job_.to_choose.contains("offset") || (wants("offset") && !job_.given.contains("background"));
  if (!finds_offset && !job_.automatic) return;
  const auto for_each_channel = [&](const std::string& unset, const auto& choose_for) {
    std::vector<Choice> each;
    for (std::size_t i = 0; i < channels_.size(); ++i) {
      each.push_back(choose_for(channels_[i], inputs_.spec.by_channel[i]));
      if (is_copied(i)) each.back().value.clear();
    }
    if (each.front().option == "offset" ||
        std::ranges::any_of(each, [](const Choice& one) { return !one.value.empty(); }))
      take_each(each, unset);
  };
  if (finds_offset) {
    for_each_channel("0", [&](const Channel& channel, const PlanSpec::Channel& own) -> Choice {
      const auto* background = std::get_if<float>(&own.background);
      const double level = channel.offset.level - (background != nullptr ? *background : 0);
      return {"offset", level > 0 ? rounded_level(level, channel.offset.read_noise) : "",
              reason_for(channel.offset, channel.floor),
              channel.offset.evidence == Proof::none && channel.floor.level > 0};
    });
  }
  if (!job_.given.contains("read_noise") && job_.options.camera.read_noise == 0) {
    for_each_channel("0", [&](const Channel& channel, const PlanSpec::Channel& own) -> Choice {
      // With the offset left in, the fit needs no shift to keep the noise above 0.
      const bool is_taken_off = std::get<float>(own.camera.offset) > 0 || channel.offset.level == 0;
      const double noise = is_taken_off ? channel.offset.read_noise : 0;
      return {"read_noise", noise > 0 ? rounded(noise, 3) : "", "the noise where no light falls"};
    });
  }
  if (job_.given.contains("gain")) return;
  for_each_channel("1", [&](const Channel& channel, const PlanSpec::Channel& own) -> Choice {
    const double gain =
        measure::likeliest_gain(channel.noise, {channel.offset.level, own.camera.read_noise});
    return {"gain", own.camera.read_noise > 0 ? rounded(gain, 2) : "",
            channel.noise.gain > 0 ? "how the noise grows with the light"
                                   : "too little is lit to measure it, so this is a typical gain",
            channel.noise.gain == 0};
  });
}

}  // namespace rldecon::job
