#include "src/job/choosing/chooser.hpp"

#include <fmt/ranges.h>

#include <algorithm>
#include <cmath>

#include "src/job/wording.hpp"
#include "src/measure/edges.hpp"
#include "src/measure/hot_pixels.hpp"
#include "src/measure/saturation.hpp"
#include "src/solver/camera.hpp"
#include "src/solver/geometry.hpp"

namespace rldecon::job {
namespace {

/// The count at which a camera clips. Flat tops at other levels are a simulation's.
std::optional<float> clipping_level(const PlaneSource& image, Index most_planes) {
  measure::Saturation top;
  Index pixels = 0;
  measure::visit_planes(image, most_planes, [&](Index /*z*/, StackView plane) {
    top.add(plane.samples());
    pixels += plane.shape.size();
  });
  // No camera has fewer than 8 bits.
  constexpr double kLowestLevel = 255;
  const double level = top.highest();
  const bool clips = top.is_clipped() && level >= kLowestLevel && level == std::round(level) &&
                     2 * top.at_highest() < pixels;
  return clips ? std::optional(static_cast<float>(level)) : std::nullopt;
}

}  // namespace

std::string for_channels(const std::vector<std::string>& values, const std::string& unset) {
  if (std::ranges::count(values, values.front()) == std::ssize(values)) return values.front();
  std::vector<std::string> filled = values;
  std::ranges::replace(filled, std::string(), unset);
  return fmt::to_string(fmt::join(filled, "/"));
}

std::string rounded(double value, int digits) {
  return fmt::to_string(parse_number<double>(fmt::format("{:.{}g}", value, digits)));
}

std::string rounded_level(double level, double noise) {
  const double digits = noise > 0 ? std::ceil(std::log10(100 * std::abs(level) / noise)) : 0;
  return rounded(level, static_cast<int>(std::clamp(digits, 4.0, 7.0)));
}

void Chooser::run() {
  inputs_.spec.require_images_fit(frame_);
  prepare_psfs();
  sample_frames();
  if (wants("hot_pixels")) choose_hot_pixels();
  if (wants("saturation")) choose_saturation();
  for (Index channel = 0; channel < std::ssize(channels_); ++channel) measure_offset(channel);
  share_offsets();
  choose_camera();
  choose_field();
  if (wants("psf_trim")) choose_psf_trim();
  if (wants("boundary")) choose_boundary();
  if (job_.dry_run) keep_evidence();
  for (PsfSample& psf : psfs_) psf.planes = {};
  if (job_.warm_start && wants("lead_in")) {
    // A warm start keeps 97% of the last volume, so it takes about this many frames to level off.
    take({"lead_in", "30", "a warm start sharpens over its first frames"});
  }
  // With --stop auto, a given -n is an upper limit.
  if (job_.to_choose.contains("stop") || (wants("iterations") && !job_.given.contains("stop")))
    choose_iterations();
}

void Chooser::take(Choice choice) {
  choices_.make(job_, std::move(choice));
  inputs_.spec.take_options(job_);
}

void Chooser::take_each(const std::vector<Choice>& each, const std::string& unset) {
  const auto first =
      std::ranges::find_if(each, [](const Choice& one) { return !one.value.empty(); });
  Choice all = first != each.end() ? *first : each.front();
  std::vector<std::string> values;
  std::ranges::transform(each, std::back_inserter(values), &Choice::value);
  all.value = for_channels(values, unset);
  take(std::move(all));
}

void Chooser::sample_frames() {
  std::vector<RankedFrames> ranked;
  for (Index channel = 0; channel < inputs_.spec.channels(); ++channel)
    ranked.push_back(rank_frames(inputs_, monitor_, channel));
  // The zeros of a channel of sparse photon counts are data.
  if (wants("ignore_zeros") && std::ranges::all_of(ranked, &RankedFrames::have_empty_margins))
    take({"ignore_zeros", "true", "a margin of zeros lies far below what the camera reads"});
  for (RankedFrames& frames : ranked) {
    FrameSample sample(inputs_, monitor_, std::ssize(channels_), frames.usual);
    // Clipped pixels have no noise. They count again until the hot pixels are found, which must be
    // the same whether the level is given or chosen.
    constexpr Index kMostPlanes = 16;
    sample.mask_from(clipping_level(sample.highest(), kMostPlanes).value_or(INFINITY));
    const measure::Noise noise = measure::measure_noise(sample.typical());
    sample.mask_from(INFINITY);
    channels_.push_back({std::move(frames), std::move(sample), noise});
  }
}

void Chooser::choose_hot_pixels() {
  if (std::ranges::any_of(inputs_.recording.frames(), [&](const Frame& frame) {
        const Input& input = inputs_.recording.input_of(frame);
        const Shape& shape = input.dimensions.volume;
        return input.problem.empty() &&
               (shape.height != frame_.height || shape.width != frame_.width);
      })) {
    return take(
        {"hot_pixels", "", "the stacks differ in size, so no pixel is the same in all", true});
  }
  Camera found;
  for (std::size_t i = 0; i < channels_.size(); ++i) {
    if (is_copied(i)) continue;
    const Channel& channel = channels_[i];
    const PsfSample& psf = psfs_[i];
    Stack image({1, frame_.height, frame_.width});
    channel.sample.mean().read(frame_.depth / 2, image.mutable_view().samples());
    // A spot may span three planes.
    const bool stay_put =
        frame_.depth > 3 || (frame_.depth == 1 && channel.frames.usual.size() > 1);
    const bool is_whole = measure::has_whole_counts(channel.sample.read({{}, image.shape()}));
    std::vector<Point> hot =
        measure::spikes_that_stay(channel.sample.mean(), channel.noise, psf.sharpness);
    std::erase_if(hot, [&](Point at) {
      // Without noise to go by, sharp detail stands out as much.
      if (!channel.noise.is_random && !is_whole)
        return !measure::is_lone_pixel(image, at, channel.noise);
      if (psf.lenslets)
        return measure::other_views_confirm(image, at, channel.noise, *psf.lenslets);
      // The image of a point through a diffuser is no spike.
      if ((stay_put && psf.sharpness.is_wider_than_a_pixel()) || frame_.depth > 3 || psf.is_spread)
        return false;
      return !psf.sharpness.is_wider_than_a_pixel() ||
             !measure::is_lone_pixel(image, at, channel.noise);
    });
    add_hot_pixels(found, hot);
    add_hot_pixels(found, psf.stuck_pixels);
  }
  const Index count = std::ssize(found.hot_pixels);
  // No camera has this many. They are a pattern of the specimen or the light.
  constexpr Index kMostOneIn = 20;
  if (count * kMostOneIn > frame_.plane_size())
    return take({"hot_pixels", "", "the outliers are too many to be hot pixels", true});
  std::vector<Index> places;
  for (const Point& hot : found.hot_pixels) places.insert(places.end(), {hot.y, hot.x});
  take({"hot_pixels", fmt::to_string(fmt::join(places, ",")),
        counted(count, "pixel") + " that no specimen explains"});
}

void Chooser::choose_saturation() {
  std::optional<float> level;
  for (std::size_t i = 0; i < channels_.size(); ++i) {
    if (!is_copied(i))
      level = std::max(level, clipping_level(channels_[i].sample.highest(), frame_.depth));
  }
  if (!level) return take({"saturation", "", "no pixels pile up at the highest count"});
  take({"saturation", fmt::to_string(*level), "pixels pile up at this count"});
}

void Chooser::choose_boundary() {
  if (std::ranges::none_of(inputs_.spec.psfs, [&](const Psf& psf) {
        return kernel_shape(psf.shape, psf.options) == frame_;
      }))
    return take({"boundary", "", "a PSF of another size than the frame is padded anyway"});
  if (std::ranges::any_of(channels_, [](const Channel& channel) {
        return measure::loses_light(channel.sample.mean());
      }))
    return take({"boundary", "pad", "light reaches the frame's edge, and must not wrap around"});
  take({"boundary", "", "no light is lost at the frame's edge, so it may wrap"});
}

void Chooser::keep_evidence() {
  const auto brightest = std::ranges::max_element(
      channels_, {}, [](const Channel& one) { return one.floor.mean - one.floor.level; });
  Evidence& evidence = choices_.evidence;
  evidence.channel = brightest - channels_.begin();
  evidence.plane = brightest->floor.brightest.z;
  const Box plane{{evidence.plane, 0, 0}, {1, frame_.height, frame_.width}};
  evidence.frame = Stack(plane.shape);
  brightest->sample.mean().read(evidence.plane, evidence.frame.mutable_view().samples());
  evidence.raw = brightest->sample.read(plane);
  evidence.dark_level = brightest->floor.level;
  evidence.lenslets = psfs_[evidence.channel].lenslets;
}

}  // namespace rldecon::job
