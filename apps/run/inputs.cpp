#include "apps/run/inputs.hpp"

#include "apps/cli/console.hpp"
#include "apps/run/parameters.hpp"
#include "src/core/input_checks.hpp"

namespace rldecon::app {
namespace {

/// A spectrum file has its options built in, so flags may only repeat them.
void refuse_contradictions(const PsfFlags& flags, const job::Psf& psf) {
  PsfOptions asked = flags.options(psf.shape.depth);
  if (asked.normalize == Normalize::automatic) asked.normalize = psf.options.normalize;
  const Json stored = psf_parameters(psf.options);
  const Json given = psf_parameters(asked);
  for (const auto& [key, value] : given.items()) {
    if (!flags.given(flag_of(key)) || value == stored.at(key)) continue;
    throw InputError(psf.name + " was made with " + flag_of(key) + " " +
                     plain_text(stored.at(key)) + ", but this run asks for " + plain_text(value) +
                     ".\nLeave the flag out, or make the spectrum again.");
  }
}

std::vector<job::Psf> open_all_psfs(const RunSettings& settings, job::FileSet& files) {
  std::vector<job::Psf> psfs;
  for (const std::string& input : settings.psfs) {
    for (job::Psf& psf : job::open_psfs(input, settings.psf_selection, files, note)) {
      if (psf.spectrum) {
        refuse_contradictions(settings.psf, psf);
        for (const std::string& line : psf.warnings) warn_once(line);
      } else {
        psf.options = settings.psf.options(psf.shape.depth);
      }
      if (!psfs.empty() && psf.options.model != psfs.front().options.model) {
        throw InputError(psf.name + " is for --model " + to_string(psf.options.model) + ", but " +
                         psfs.front().name + " for " + to_string(psfs.front().options.model));
      }
      psfs.push_back(std::move(psf));
    }
  }
  return psfs;
}

}  // namespace

job::Recipe open_recipe(const RunSettings& settings, job::FileSet& files) {
  job::Recipe recipe{.psfs = open_all_psfs(settings, files),
                     .options = settings.options,
                     .run = settings.run,
                     .crops_depth = settings.crops_depth,
                     .warm_start = settings.warm_start,
                     .cache = settings.cache};
  // A plan would find these only frame by frame.
  check_run_options(recipe.run, recipe.psfs.front().options, true);
  if (recipe.warm_start)
    check_run_options({.start = WarmStart{}}, recipe.psfs.front().options, true);

  const auto open = [&](const std::string& input, const char* flag) {
    std::optional<job::SideImage> image;
    if (input.empty()) return image;
    try {
      image.emplace(input, flag, settings.image_selection.channel, recipe.channels(), files, note);
    } catch (const InputError& error) {
      throw InputError(flag + std::string(": ") + error.what());
    }
    return image;
  };
  recipe.background = open(settings.background_file, "--background");
  recipe.mask = open(settings.mask_file, "--mask");
  recipe.support = open(settings.support_file, "--support");
  recipe.start = open(settings.start_file, "--init");
  return recipe;
}

job::Recording open_recording(const RunSettings& settings, const job::Recipe& recipe,
                              job::FileSet other_inputs) {
  const bool volumes = recipe.model() == Model::volume;
  const job::Psf& psf = recipe.psfs.front();
  io::Selection selection = settings.image_selection;
  selection.all_channels = true;
  return job::Recording({.names = settings.images,
                         .reading = volumes ? io::Reading::volumes : io::Reading::frames,
                         .selection = selection,
                         .channels = recipe.channels(),
                         .stack_planes = volumes && psf.shape.depth > 1,
                         .advise_model = !settings.psf.given("--model") && !psf.spectrum,
                         .other_inputs = std::move(other_inputs),
                         .note = note});
}

void check_recipe(const job::Recipe& recipe, const job::Input& input) {
  for (const auto* image : {&recipe.background, &recipe.mask, &recipe.support}) {
    if (*image) (*image)->require_fit(input.dimensions.volume);
  }
  for (const job::Psf& psf : recipe.psfs) {
    for (const std::string& line : job::mismatches(psf, input)) warn_once(line);
  }
}

}  // namespace rldecon::app
