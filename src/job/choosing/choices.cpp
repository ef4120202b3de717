#include <fmt/ranges.h>

#include "src/job/choosing/chooser.hpp"
#include "src/solver/camera.hpp"
#include "src/measure/dark_level.hpp"
#include "src/measure/bad_pixels.hpp"

namespace rldecon::job {

std::string Choice::flag() const {
  const std::string name = option == "iterations" ? "-n" : option_named(option).flag();
  return value.empty() ? "no " + name : name + " " + value;
}

std::string Choices::flags() const {
  std::string text;
  for (const Choice& choice : made) {
    if (!choice.value.empty()) text += (text.empty() ? "" : " ") + choice.flag();
  }
  return text;
}

Choices choose(Job& job, Inputs& inputs, const Resources& resources, Monitor& monitor) {
  Choices choices = Chooser(job, inputs, resources, monitor).run();
  const std::string flags = choices.flags();
  monitor.tell(Severity::info, "chose: " + (flags.empty() ? "no flags" : flags));
  for (const Choice& choice : choices.made) {
    if (!choice.undecided) continue;
    monitor.note("the data cannot decide, so " + choice.flag() + ": " + choice.reason);
  }
  return choices;
}

std::map<std::string, std::string> recorded_choices(const Choices& choices, const Job& job) {
  std::map<std::string, std::string> values;
  for (const Choice& choice : choices.made) {
    std::string& value = values[choice.option] = choice.value;
    if (choice.option != "hot_pixels" || value.empty()) continue;
    std::vector<Index> places;
    for (const Point& hot : job.options.camera.hot_pixels)
      places.insert(places.end(), {hot.y, hot.x});
    value = fmt::to_string(fmt::join(places, ","));
  }
  return values;
}

Json json_of_choices(const Choices& choices, const Job& job) {
  Json json{{"flags", choices.flags()}, {"options", Json::object()}};
  for (const Choice& choice : choices.made) {
    json["reasons"][choice.option] = choice.reason;
    if (choice.undecided) json["undecided"].push_back(choice.option);
    if (choice.value.empty()) continue;
    Json& value = json["options"][choice.option] = option_named(choice.option).record(job);
    if (choice.option == "method") value = choice.value;
    if (choice.option != "hot_pixels") continue;
    value = Json::array();
    for (const Point& hot : job.options.camera.hot_pixels) value.push_back({hot.y, hot.x});
  }
  return json;
}

void advise_auto(const Job& job, const Inputs& inputs, Monitor& monitor) {
  const Psf& psf = inputs.spec.psfs.front();
  if (psf.options.convention != Convention::centered) return;
  const auto unset = [&](const char* option) {
    return !job.given.contains(option) && !job.side_images.contains(option);
  };
  std::string signs;
  try {
    const Shape shape = inputs.usual.dimensions.volume;
    if (unset("offset") && unset("background")) {
      Stack plane({1, shape.height, shape.width});
      FrameReader(inputs.recording)
          .read(inputs.selected[inputs.selected.size() / 2], 0, {shape.depth / 2, 0, 0},
                plane.mutable_view());
      measure::mask_filled_margins(plane.mutable_view());
      const measure::Floor floor =
          measure::find_floor(planes_of(plane), measure::measure_noise(planes_of(plane)));
      // A frame that is dark all over has nothing to gain.
      constexpr double kBlankShare = 0.97;
      if (floor.is_dark() && floor.share < kBlankShare && floor.offset > floor.mean / 2) {
        signs = fmt::format("an even {:.4g} counts are {:.0f}% of the frame's light", floor.offset,
                            100 * floor.offset / floor.mean);
      }
    }
    if (signs.empty() && unset("psf_background") && !psf.spectrum) {
      Stack plane({1, psf.shape.height, psf.shape.width});
      psf.planes.read(psf.shape.depth / 2, plane.mutable_view().samples());
      if (has_plain_offset(plane.view().samples())) signs = "the PSF holds an offset";
    }
  } catch (const InputError&) {
    // It is reported when the run comes to it.
  }
  if (!signs.empty()) monitor.note("these look like raw files (" + signs + "): try --auto");
}

}  // namespace rldecon::job
