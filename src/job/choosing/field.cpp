// The choices that follow from a light field's views: the haze, the field stop and the support.
#include <fmt/ranges.h>

#include "src/base/box.hpp"
#include "src/job/choosing/chooser.hpp"
#include "src/job/choosing/support_trial.hpp"
#include "src/job/wording.hpp"
#include "src/measure/field_stop.hpp"
#include "src/measure/haze.hpp"
#include "src/measure/psf_form.hpp"

namespace rldecon::job {
namespace {

using measure::real;

/// The field that the lenslets alone suggest. An array that is off the PSF's middle may be off the
/// camera's too, or its bead was off the axis, so this holds the field for either.
Disc field_of(const measure::Lenslets& lenslets, Shape frame) {
  measure::Position off = lenslets.centre();
  if (off.length() < lenslets.pitch / 16) off = {};
  return {std::round(real(frame.height / 2) - off.y / 2),
          std::round(real(frame.width / 2) - off.x / 2), (lenslets.pitch + off.length()) / 2};
}

Stack surface_of(const std::vector<float>& levels, Shape frame) {
  if (levels.size() > 1) return measure::smooth_surface(levels, frame);
  return stack_of({{}, frame}, [&](Point /*at*/) { return levels.front(); });
}

void subtract(Stack& image, StackView amounts) {
  const std::span<float> samples = image.mutable_view().samples();
  std::ranges::transform(samples, amounts.samples(), samples.begin(), std::minus{});
}

double finite_mean(StackView image) {
  double sum = 0;
  for (const float value : image.samples()) sum += std::isnan(value) ? 0 : value;
  return sum / real(image.shape.size());
}

Choice haze_choice(const std::vector<float>& levels, double noise) {
  std::vector<std::string> texts;
  texts.reserve(levels.size());
  for (const float level : levels)
    texts.push_back(levels.size() > 1 ? rounded(level, 3) : rounded_level(level, noise));
  return {"background", fmt::to_string(fmt::join(texts, ",")),
          "there is light between the views, of up to " + rounded(std::ranges::max(levels), 3)};
}

Choice field_stop_choice(const std::optional<measure::FieldStop>& stop) {
  if (!stop) return {"field_stop", "", "the light does not end at one circle in all views"};
  std::vector<std::string> discs;
  for (const Disc& disc : stop->discs)
    discs.push_back(fmt::format("{:.1f},{:.1f},{:.1f}", disc.y, disc.x, disc.radius));
  return {"field_stop", fmt::to_string(fmt::join(discs, ",")),
          fmt::format("the light ends at a radius of {:.0f} pixels in all {} views",
                      stop->field.radius, discs.size())};
}

}  // namespace

/// The mean frame, less the job's offset and any background image.
Stack Chooser::light_of(const FrameSample& sample, Index channel) const {
  Stack light = read_all(sample.mean());
  const float offset = std::get<float>(inputs_.spec.by_channel[channel].camera.offset);
  for (float& pixel : light.mutable_view().samples()) pixel -= offset;
  if (const SideImage* background = inputs_.spec.image("background"))
    subtract(light, background->read(channel, {{}, frame_}));
  return light;
}

/// Labels may be drawn around cells that are dark in the sampled frames.
double Chooser::reach_of_labels(measure::Position centre) const {
  const SideImage* labels = inputs_.spec.image("labels");
  if (labels == nullptr) return 0;
  const Shape shape = labels->shape();
  const Point corner = centred_box(frame_, std::max(shape.height, shape.width)).corner;
  const measure::Position from = centre - measure::Position{real(corner.y), real(corner.x)};
  double reach = 0;
  measure::visit_planes(
      polling(labels->planes(0), monitor_), shape.depth, [&](Index, StackView plane) {
        for (Index y = 0; y < shape.height; ++y) {
          const auto row = measure::box_above({&plane(0, y, 0), {1, 1, shape.width}}, 0);
          if (!row) continue;
          for (const Index x : {row->corner.x, row->corner.x + row->shape.width - 1})
            reach = std::max(reach, (measure::Position{real(y), real(x)} - from).length());
        }
      });
  return reach;
}

void Chooser::choose_field() {
  if (!std::ranges::all_of(psfs_, [](const PsfSample& psf) { return psf.lenslets.has_value(); })) {
    for (const char* option : {"field_stop", "support"}) {
      if (wants(option)) take({option, "", "the PSF shows no even array of lenslets", true});
    }
    return;
  }
  if (!wants("support") && !wants("field_stop") && !wants("background")) return;
  const measure::Lenslets& lenslets = *psfs_.front().lenslets;
  Disc field = field_of(lenslets, frame_);
  // Radii go up by half of this, so that boxes go up by all of it.
  const Index step = std::max<Index>(std::llround(lenslets.pitch / 4), 1);
  const double steps = std::ceil((2 * field.radius + 1) / real(step) - 0.25);
  std::vector<double> radii;
  for (const double more : {0.0, 0.5, 1.0, 2.0, 3.0, 4.0, 6.0, 8.0, 12.0})
    radii.push_back(((steps + more) * real(step) - 1) / 2);

  std::vector<Choice> hazes;
  std::optional<measure::FieldStop> stop;
  std::size_t growth = 0;
  for (Index i = 0; i < std::ssize(channels_); ++i) {
    const Channel& channel = channels_[i];
    const double frames = real(std::ssize(channel.frames.usual));
    const double gain = measure::likeliest_gain(channel.noise, channel.offset);
    FrameLight frame{.light = light_of(channel.sample, i),
                     .variance = channel.noise.variance / frames,
                     .gain = (gain > 0 ? gain : 1) / frames};
    const double deviation = std::sqrt(frame.variance);
    const auto haze_of = [&](StackView light, double its_deviation) {
      return measure::find_haze(light, its_deviation, *psfs_[i].lenslets, {field.y, field.x});
    };
    const std::vector<float> levels = haze_of(frame.light, deviation);
    frame.haze = surface_of(levels, frame_);
    // Less does no harm, and may be the specimen's own. An even level that may be what a given
    // offset leaves would only overrule that.
    constexpr double kLeastShare = 0.03;
    const double noise = std::sqrt(channel.noise.variance);
    const bool takes_offset = inputs_.spec.image("offset") != nullptr ||
                              std::get<float>(inputs_.spec.by_channel[i].camera.offset) > 0;
    hazes.push_back({"background", "", "the gaps between the views are dark"});
    if (finite_mean(frame.haze) > std::max(kLeastShare * finite_mean(frame.light), noise / 10) &&
        (levels.size() > 1 || !offset_is_given_ || (takes_offset && levels[0] > 3 * noise))) {
      // Haze bleaches with the specimen, and too much of it harms more than too little.
      const FrameSample dimmest(inputs_, monitor_, i, {channel.frames.usual.front()});
      hazes.back() = haze_choice(frames > 1 ? haze_of(light_of(dimmest, i), noise) : levels, noise);
    }
    subtract(frame.light, frame.haze);
    if (!stop && wants("field_stop"))
      stop =
          measure::find_field_stop(frame.light, deviation, *psfs_[i].lenslets, {field.y, field.x});
    if (!stop && wants("support"))
      growth =
          std::max(growth, first_radius_that_explains(frame, psfs_[i], {field.y, field.x}, radii));
  }
  if (wants("background")) take_each(hazes, "0");
  if (wants("field_stop")) take(field_stop_choice(stop));
  if (!wants("support")) return;

  std::string reason = fmt::format("{} are {:.0f} pixels apart",
                                   counted(std::ssize(lenslets.views), "lenslet"), lenslets.pitch);
  field.radius = radii[growth];
  if (stop) {
    // In focus, no view sees the voxels more than a pixel beyond its disc.
    const auto tenths = [](double length) { return std::round(10 * length) / 10; };
    field = {tenths(stop->field.y), tenths(stop->field.x), tenths(stop->discs.front().radius + 1)};
  } else if (growth + 1 == radii.size()) {
    return take({"support", "", reason + ", but the light goes on beyond any disc"});
  } else if (growth > 0) {
    reason += ", and the light reaches further";
  }
  if (const double reach = reach_of_labels({field.y, field.x}); reach > field.radius) {
    field.radius = std::ceil(reach);
    reason = "it holds all the labels";
  }
  const auto text_of = [](const Disc& disc) {
    return fmt::format("{},{},{}", disc.y, disc.x, disc.radius);
  };
  if (stop) {
    if (wants("field"))
      take({"field", text_of(field), "too few views cover what is outside the field stop"});
    // Out of focus, some views see past the stop.
    const double seen = stop->field.radius + (1 + std::abs(stop->focus)) * lenslets.parallax();
    field.radius = std::max(field.radius, std::round(seen));
    reason = "voxels this far out send light through the field stop";
  }
  take({"support", text_of(field), reason});
  if (!job_.given.contains("box") && !job_.given.contains("crop"))
    take({"box", std::to_string(step), "a quarter of the lenslets' spacing, so that runs line up"});
}

}  // namespace rldecon::job
