#include "src/job/choosing/chooser.hpp"

#include <algorithm>
#include <cmath>

#include "src/job/wording.hpp"
#include "src/solver/camera.hpp"
#include "src/measure/dark_level.hpp"
#include "src/solver/geometry.hpp"
#include "src/measure/bad_pixels.hpp"
#include "src/measure/edges.hpp"
#include "src/measure/planes.hpp"

namespace rldecon::job {
namespace {

constexpr Index kSampledFrames = 8;
constexpr const char* kAsBefore = "the frames that are done had this";

/// Rounds a value to the significant digits that the data can support.
std::string rounded(double value, int digits) {
  return fmt::to_string(parse_number<double>(fmt::format("{:.{}g}", value, digits)));
}

/// A level keeps a tenth of its noise, however high the level is.
std::string rounded_level(double level, double noise) {
  const double digits = noise > 0 ? std::ceil(std::log10(100 * std::abs(level) / noise)) : 0;
  return rounded(level, static_cast<int>(std::clamp(digits, 4.0, 7.0)));
}

Choice psf_background_of(const Psf& psf) {
  PlaneSource planes = psf.planes;
  Stack middle({1, psf.shape.height, psf.shape.width});
  const std::vector<Index>& depths = psf.options.planes;
  psf.planes.read(depths.empty() ? psf.shape.depth / 2 : depths[depths.size() / 2],
                  middle.mutable_view().samples());
  if (psf.options.model == Model::light_field) planes = planes_of(middle);
  const measure::Noise noise = measure::measure_noise(planes);
  const measure::Floor floor = measure::find_floor(planes, noise);
  const std::string holds = fmt::format("the PSF has an offset of {} and noise of {}",
                                        rounded(floor.offset, 4), rounded(floor.read_noise, 2));
  // A floor matters once it holds a hundredth of the light.
  const bool matters = floor.offset + floor.read_noise > 0.01 * floor.mean;
  if (matters && floor.share > 0.5) return {"psf_background", "auto", holds};
  // A computed PSF may be lit all over too, but it is not in whole counts.
  if (matters && floor.offset > floor.read_noise &&
      (has_plain_offset(middle.view().samples()) || measure::has_whole_counts(middle))) {
    return {"psf_background", rounded_level(floor.offset, floor.read_noise),
            holds + ", as far as can be told with most of it lit", !floor.is_dark()};
  }
  return {"psf_background", "", "the PSF shows no offset"};
}

std::string percent(double share) { return fmt::format("{:.0f}%", 100 * share); }

}  // namespace

Chooser::Chooser(Job& job, Inputs& inputs, const Resources& resources, Monitor& monitor)
    : job_(job),
      inputs_(inputs),
      resources_(resources),
      monitor_(monitor),
      frame_(inputs.usual.dimensions.volume) {
  const Convention convention = inputs.spec.psfs.front().options.convention;
  if (convention != Convention::centered) {
    throw InputError(fmt::format(
        "the {} convention reproduces another program, which has no {}. Use --convention centered.",
        to_string(convention),
        job_.automatic ? "--auto" : option_named(*job_.to_choose.begin()).flag() + " auto"));
  }
  for (Index channel = 0; channel < inputs.spec.channels(); ++channel) {
    FrameSample sample(inputs, monitor, channel, kSampledFrames);
    const measure::Noise noise = measure::measure_noise(sample.typical());
    channels_.push_back({std::move(sample), noise});
  }
}

Choices Chooser::run() && {
  if (wants("psf_background")) choose_psf_background();
  // Resampling takes the background off, and all that follows needs the PSF at the frame's scale.
  resample_psfs(job_, inputs_, monitor_);
  (void)fitted_outline(job_, inputs_, inputs_.usual, resources_.devices.front(), monitor_);
  if (wants("hot_pixels")) choose_hot_pixels();
  if (wants("saturation")) choose_saturation();
  // Hot pixels may be saturated, and must be found alike whether that level is given or chosen.
  for (Channel& channel : channels_) {
    channel.sample.mask_from(job_.options.saturation.value_or(INFINITY));
  }
  find_floors();
  if (job_.automatic || wants("offset")) choose_camera();
  if (wants("support")) choose_support();
  if (wants("psf_trim")) choose_psf_trim();
  if (wants("boundary")) choose_boundary();
  if (job_.dry_run) keep_evidence();
  psf_ = {};
  if (wants("method") && !job_.options.accelerate) choose_method();
  // With --stop auto, a given -n is an upper limit. With --auto alone, it is the number of
  // iterations.
  if (job_.to_choose.contains("stop") || wants("iterations")) choose_iterations();
  job_.automatic = false;
  job_.to_choose.clear();
  return std::move(choices_);
}

bool Chooser::wants(const std::string& option) const {
  return job_.to_choose.contains(option) ||
         (job_.automatic && !job_.given.contains(option) && !job_.side_images.contains(option));
}

const std::string* Chooser::earlier(const std::string& option) const {
  const auto& choices = job_.earlier_choices;
  return choices && choices->contains(option) ? &choices->at(option) : nullptr;
}

void Chooser::settle(Choice choice) {
  if (earlier(choice.option) != nullptr && choice.option != "hot_pixels")
    choice = {choice.option, *earlier(choice.option), kAsBefore};
  // The value is parsed from text as a flag's is, so that giving the flag has the same effect.
  if (!choice.value.empty() && choice.option != "hot_pixels") {
    option_named(choice.option).set(job_, choice.value);
  }
  inputs_.spec.take_options(job_);
  choices_.made.push_back(std::move(choice));
}

float Chooser::offset_level() const { return std::get<float>(job_.options.camera.offset); }

void Chooser::choose_method() {
  if (job_.options.tv_weight > 0) return settle({"method", "momentum", "fast cannot go with --tv"});
  settle({"method", "fast", "it needs the fewest iterations"});
}

void Chooser::choose_psf_background() {
  const std::vector<Psf>& psfs = inputs_.spec.psfs;
  if (std::ranges::any_of(psfs, [](const Psf& psf) { return static_cast<bool>(psf.spectrum); })) {
    return settle({"psf_background", "", "a spectrum file is prepared already"});
  }
  // All channels share the option, and `auto` finds each PSF's own level.
  std::vector<Choice> each;
  std::ranges::transform(psfs, std::back_inserter(each), psf_background_of);
  const auto measured = std::ranges::find(each, "auto", &Choice::value);
  settle(measured != each.end() ? *measured : each.front());
}

void Chooser::choose_hot_pixels() {
  if (const std::string* pixels = earlier("hot_pixels")) {
    if (!pixels->empty()) option_named("hot_pixels").set(job_, *pixels);
    return settle({"hot_pixels", pixels->empty() ? "" : "auto", kAsBefore});
  }
  const std::vector<Frame>& frames = inputs_.recording.frames();
  if (std::ranges::any_of(frames, [&](const Frame& frame) {
        const Input& input = inputs_.recording.input_of(frame);
        const Shape& shape = input.dimensions.volume;
        return input.problem.empty() &&
               (shape.height != frame_.height || shape.width != frame_.width);
      })) {
    return settle(
        {"hot_pixels", "", "the stacks differ in size, so no pixel is the same in all", true});
  }
  std::vector<Point> hot;
  for (std::size_t i = 0; i < channels_.size(); ++i) {
    psf_ = sample_psf(inputs_.spec.psfs[i], frame_, job_.options);
    const measure::Sharpness sharpness = measure::sharpness_of(psf_.planes);
    if (!sharpness.tells_hot_pixels()) {
      return settle({"hot_pixels", "", "the PSF is as sharp as a hot pixel", true});
    }
    const Channel& channel = channels_[i];
    std::ranges::copy(measure::find_hot_pixels(channel.sample.mean(), channel.noise, sharpness),
                      std::back_inserter(hot));
    const Psf& psf = inputs_.spec.psfs[i];
    if (!psf.spectrum && has_cameras_pixels(psf.shape, frame_, job_.options)) {
      std::ranges::copy(measure::find_stuck_pixels(psf_.planes, sharpness), std::back_inserter(hot));
    }
  }
  Camera found;
  add_hot_pixels(found, hot);
  const Index count = std::ssize(found.hot_pixels);
  // No camera has this many hot pixels. If more are found, the given PSF is wider than the real
  // one, and sharp detail was taken for them.
  constexpr Index kMostOneIn = 20;
  if (count * kMostOneIn > frame_.plane_size()) {
    return settle(
        {"hot_pixels", "", "too many pixels are sharper than the PSF to be faults", true});
  }
  add_hot_pixels(job_.options.camera, hot);
  // The PSF may have the same hot pixels, so it must be read and cleaned again.
  if (count > 0) psf_ = {};
  settle({"hot_pixels", count > 0 ? "auto" : "",
          counted(count, "pixel") + " sharper than the PSF and the noise allow"});
}

void Chooser::choose_saturation() {
  std::optional<float> level;
  for (const Channel& channel : channels_) {
    level = std::max(level, measure::find_saturation(channel.sample.highest()));
  }
  if (!level) return settle({"saturation", "", "no pixels pile up at the highest count"});
  settle({"saturation", fmt::to_string(*level), "pixels pile up at this count"});
}

void Chooser::find_floors() {
  for (Channel& channel : channels_) {
    channel.floor = measure::find_floor(channel.sample.mean_above_background(), channel.noise,
                                       inputs_.spec.model());
  }
  const auto light = [](const Channel& channel) {
    return channel.floor.mean - channel.floor.offset;
  };
  lead_ = std::ranges::max_element(channels_, {}, light) - channels_.begin();
  if (channels_.size() > 1) psf_ = {};
}

void Chooser::choose_camera() {
  // All channels share one offset, so it must not take light from the darkest channel.
  const measure::Floor& floor = std::ranges::min_element(channels_, {}, [](const Channel& c) {
                                 return c.floor.offset;
                               })->floor;
  if (wants("offset")) {
    const auto* background = std::get_if<float>(&job_.options.background);
    const double offset = std::max(floor.offset - (background != nullptr ? *background : 0), 0.0);
    settle({"offset", offset > 0 ? rounded_level(offset, floor.read_noise) : "",
            floor.is_dark()
                ? fmt::format("{} of the frame is evenly dark, at {}", percent(floor.share),
                              rounded(floor.level, 4))
                : fmt::format("little of the frame is dark, so this comes from the noise of its "
                              "dimmest part, at {}. Dark frames for --offset are surer",
                              rounded(floor.level, 4)),
            !floor.is_dark() && floor.level > 0});
  }
  if (job_.earlier_choices) {
    // Whether these two are chosen at all depends on the sample.
    for (const char* option : {"read_noise", "gain"}) {
      if (earlier(option) != nullptr && !job_.given.contains(option)) settle({option});
    }
    return;
  }
  const bool has_noise = job_.given.contains("read_noise") || job_.options.camera.read_noise > 0;
  const bool offset_goes = offset_level() > 0 || job_.side_images.contains("offset");
  // Read noise is set only if the offset is taken off too. A dark level below the noise shows that
  // the frame has lost its offset already.
  if (!has_noise && floor.read_noise > 0 && (offset_goes || floor.level < floor.read_noise)) {
    settle({"read_noise", rounded(floor.read_noise, 3), "the noise where no light falls"});
  }
  const double noise = job_.options.camera.read_noise;
  if (job_.given.contains("gain") || noise == 0) return;
  const double gain = lead().noise.gain;
  // If there is too little light to measure the gain, read noise dominates. The gain is then set so
  // that the read noise is that of a usual camera.
  constexpr double kUsualReadElectrons = 2;
  settle({"gain", rounded(gain > 0 ? gain : noise / kUsualReadElectrons, 2),
          gain > 0 ? "how the noise grows with the light"
                   : "too little is lit to measure it, so the read noise is taken for 2 electrons",
          gain == 0});
}

void Chooser::choose_support() {
  if (inputs_.spec.model() == Model::volume) {
    return settle({"support", "", "a z-stack has no lenslets", job_.to_choose.contains("support")});
  }
  if (psf_.planes.shape().size() == 0)
    psf_ = sample_psf(inputs_.spec.psfs[lead_], frame_, job_.options);
  std::optional<measure::Lenslets>& lenslets = choices_.evidence.lenslets;
  lenslets = measure::find_lenslets(psf_.planes, psf_.origin);
  if (!lenslets) return settle({"support", "", "the PSF shows no even array of lenslets", true});
  const std::string array =
      fmt::format("{} are {:.0f} pixels apart", counted(std::ssize(lenslets->spots), "lenslet"),
                  lenslets->pitch);
  const measure::Floor& floor = lead().floor;
  Stack light = read_all(lead().sample.mean_above_background());
  for (float& pixel : light.mutable_view().samples()) pixel -= static_cast<float>(floor.offset);
  const Camera camera{.gain = static_cast<float>(lead().noise.gain > 0 ? lead().noise.gain : 1),
                      .read_noise = static_cast<float>(floor.read_noise)};
  const std::optional<measure::Field> field =
      measure::find_field(light, camera, psf_.planes, psf_.origin, lenslets->pitch);
  if (!field)
    return settle({"support", "", array + ", but no disc behind one holds the light", true});
  const auto& [disc, share, slack] = *field;
  // Cells that are dark in the sampled frames may lie in any disc that fits those frames as well.
  constexpr double kMostSlack = 0.25;
  const bool loose =
      slack > kMostSlack * disc.radius && std::ssize(inputs_.recording.frames()) > kSampledFrames;
  settle(
      {"support",
       fmt::format("{:.0f},{:.0f},{:.0f}", disc.y, disc.x,
                   std::ceil(disc.radius + (loose ? slack : 0))),
       array +
           (loose ? ", but the sampled frames light too little to place the disc, so it is widened"
                  : ", and this disc holds " + percent(share) + " of the light"),
       loose});
}

/// Among a hundred million pixels, some specks of noise pass the PSF's cleaning. They hold next to
/// no light, but each would be a view.
void Chooser::choose_psf_trim() {
  const PlanSpec& spec = inputs_.spec;
  // Frames that are done were made with the trim that their choices have, or with none.
  if (job_.earlier_choices) {
    if (earlier("psf_trim") != nullptr) settle({"psf_trim"});
    return;
  }
  if (job_.options.psf.background.index() == 0 || spec.model() != Model::light_field ||
      !spec.has_support())
    return;
  Index specks = 0;
  for (const Psf& psf : spec.psfs) {
    if (psf.spectrum) return;
    // The choice is the same on any device, and with or without views.
    const Options options{
        .psf = psf.options, .threads = job_.options.threads, .camera = job_.options.camera};
    const Box part = spec.kernel_part(psf, frame_, job_.options.boundary);
    if (const auto kernels = sparse_kernels(psf, part, frame_, options))
      specks += count_specks(*kernels);
  }
  if (specks == 0) return;
  settle({"psf_trim", "0.002",
          "the cleaned PSF keeps " + counted(specks, "speck") +
              " of noise, which would rule out views"});
}

void Chooser::choose_boundary() {
  const Psf& psf = inputs_.spec.psfs[lead_];
  if (kernel_shape(psf.shape, psf.options) != frame_) {
    return settle({"boundary", "", "a PSF that has not the frame's size is padded anyway"});
  }
  if (measure::loses_light(lead().sample.mean())) {
    return settle({"boundary", "pad", "light reaches the frame's edge, and does not come back"});
  }
  settle({"boundary", "", "no light is lost at the frame's edge, so it may wrap"});
}

void Chooser::keep_evidence() {
  Evidence& evidence = choices_.evidence;
  const Box plane{{lead().floor.brightest.z, 0, 0}, {1, frame_.height, frame_.width}};
  evidence.frame = Stack(plane.shape);
  lead().sample.mean().read(plane.corner.z, evidence.frame.mutable_view().samples());
  evidence.highest = lead().sample.read(plane);
  evidence.dark_level = lead().floor.offset;
  evidence.channel = lead_;
}

}  // namespace rldecon::job
