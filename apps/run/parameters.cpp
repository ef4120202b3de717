#include "apps/run/parameters.hpp"

#include <algorithm>

#include "src/spectrum_file/hash.hpp"

namespace rldecon::app {
namespace {

Json parameter_of(std::monostate /*unset*/) { return nullptr; }
Json parameter_of(Automatic /*tag*/) { return "auto"; }
Json parameter_of(const Point& point) { return json_of(point); }
Json parameter_of(const Disc& disc) { return {disc.y, disc.x, disc.radius}; }
/// 0.1 as it was typed, and not the 0.10000000149 that widening gives.
Json parameter_of(float number) { return parse_number<double>(format_number(number)); }
// The command line gives these as files, which are recorded by their hashes.
Json parameter_of(const StackView& /*image*/) { return nullptr; }
Json parameter_of(const PlaneSource& /*volume*/) { return nullptr; }
Json parameter_of(const CardStackView& /*volume*/) { return nullptr; }
Json parameter_of(WarmStart /*tag*/) { return nullptr; }

Json parameter_of(const Box& box) {
  return {{"corner", json_of(box.corner)}, {"shape", json_of(box.shape)}};
}

template <class Value>
Json parameter_of(const std::optional<Value>& value) {
  return value ? parameter_of(*value) : Json();
}

template <class... Choices>
Json parameter_of(const std::variant<Choices...>& value) {
  return std::visit([](const auto& choice) { return parameter_of(choice); }, value);
}

Json hash_or(const std::optional<job::SideImage>& image, const Json& otherwise) {
  return image ? Json{{"hash", image->hash()}} : otherwise;
}

}  // namespace

Json psf_parameters(const PsfOptions& options) {
  Normalize normalize = options.normalize;
  if (normalize == Normalize::automatic) {
    normalize = options.convention == Convention::centered ? Normalize::plane : Normalize::none;
  }
  return {{"model", to_string(options.model)},
          {"convention", to_string(options.convention)},
          {"normalize", to_string(normalize)},
          {"psf_background", parameter_of(options.background)},
          {"psf_origin", parameter_of(options.origin)},
          {"planes", options.planes.empty() ? Json() : Json(options.planes)}};
}

Json run_parameters(const RunSettings& settings, const job::Recipe& recipe) {
  const Options& options = recipe.options;
  Json hashes = Json::array();
  for (const job::Psf& psf : recipe.psfs) hashes.push_back(psf.hash);
  Json parameters = psf_parameters(recipe.psfs.front().options);
  // Spectrum files may each have been made with other options.
  for (Index channel = 1; channel < recipe.channels(); ++channel) {
    const Json own = psf_parameters(recipe.psfs[static_cast<std::size_t>(channel)].options);
    if (own != psf_parameters(recipe.psfs.front().options)) {
      parameters["psf_options"][std::to_string(channel)] = own;
    }
  }
  const io::Selection& selection = settings.image_selection;
  parameters.update(
      Json{{"psf", {{"hash", hashes}}},
           {"iterations", recipe.run.iterations},
           {"boundary", to_string(options.boundary)},
           {"init", hash_or(recipe.start, parameter_of(recipe.run.start))},
           {"background", hash_or(recipe.background, parameter_of(options.background))},
           {"mask", hash_or(recipe.mask, nullptr)},
           {"saturation", parameter_of(options.saturation)},
           {"support", hash_or(recipe.support, parameter_of(options.support))},
           {"crop", parameter_of(options.crop)},
           {"accelerate", options.accelerate},
           {"stop", recipe.run.stop_tolerance},
           {"warm_start", recipe.warm_start},
           {"tv", parameter_of(options.tv_weight)},
           {"channel", selection.channel ? Json(*selection.channel) : Json()},
           {"axes", selection.axes.empty() ? Json() : Json(selection.axes)},
           {"dtype", to_string(settings.write.type)},
           {"scale", settings.write.scale},
           {"z_step", settings.z_step ? Json(*settings.z_step) : Json()}});
  if (options.crop && !recipe.crops_depth) {
    for (Json& triple : parameters["crop"]) triple.erase(0);
  }
  return parameters;
}

Json file_names(const job::Recipe& recipe) {
  Json names;
  for (const job::Psf& psf : recipe.psfs) names["psf"].push_back(psf.name);
  if (recipe.start) names["init"] = recipe.start->name();
  if (recipe.background) names["background"] = recipe.background->name();
  if (recipe.mask) names["mask"] = recipe.mask->name();
  if (recipe.support) names["support"] = recipe.support->name();
  return names;
}

std::string hash_of(const Json& value) { return spectrum_file::hash128(json_text(value, -1)); }

std::string explain_change(const std::string& earlier, const Json& now) {
  const Json before = Json::parse(earlier, nullptr, false);
  for (const auto& [key, value] : now.items()) {
    if (!before.contains(key) || before[key] == value) continue;
    if (key == "psf") return "the PSF has changed";
    if (key == "frames") return "the list of frames has changed";
    if (value.contains("hash") || before[key].contains("hash")) {
      return "the image for " + flag_of(key) + " has changed";
    }
    return flag_of(key) + " was " + plain_text(before[key]) + " and is now " + plain_text(value);
  }
  return "it was made with other parameters";
}

std::string recorded_input_hash(const std::string& earlier) {
  const Json before = Json::parse(earlier, nullptr, false);
  return before.contains("input_hash") ? plain_text(before["input_hash"]) : "";
}

std::string flag_of(std::string key) {
  std::ranges::replace(key, '_', '-');
  return "--" + key;
}

std::string plain_text(const Json& value) {
  if (value.is_null()) return "unset";
  return value.is_string() ? value.get<std::string>() : json_text(value, -1);
}

}  // namespace rldecon::app
