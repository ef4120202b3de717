// The choices that come before the inputs can be opened.
#include <fmt/ranges.h>

#include "src/formats/folder.hpp"
#include "src/formats/json.hpp"
#include "src/job/choosing/chooser.hpp"
#include "src/job/folder_listing.hpp"
#include "src/job/psf_fit.hpp"
#include "src/job/psf_order.hpp"
#include "src/measure/psf_form.hpp"
#include "src/spectrum_file/spectrum_file.hpp"

namespace rldecon::job {
namespace {

/// A channel of a PSF's file.
struct PsfLook {
  measure::PsfForm form;
  Shape shape;
  /// What `rldecon psf` recorded, if it made it.
  nlohmann::json made = nlohmann::json::object();
  io::Channel stated;
};

/// The header of the first input, with the axes that the job gives it.
std::optional<io::DatasetInfo> first_image(const Job& job, const output::FileSet& others,
                                           Monitor& monitor) try {
  std::string name = job.images.front();
  if (!job.arrays.contains(name) && io::is_plain_folder(name))
    name = list_folder(name, job.pattern, others, monitor).files.front();
  const std::shared_ptr<io::Dataset> dataset = open_input(name, job, monitor);
  if (job.image_selection.axes.empty() && dataset->info().stated_axes.empty())
    return dataset->info();
  io::Selection selection = job.image_selection;
  selection.all_channels = true;
  return io::Hyperstack(dataset, io::Reading::volumes, selection).info();
} catch (const InputError&) {
  return std::nullopt;  // The run reports it.
}

std::vector<PsfLook> look_at(const std::shared_ptr<io::Dataset>& psf, const Job& job,
                             const io::Selection& selection, Monitor& monitor) {
  const io::Hyperstack stack(psf, io::Reading::stack, selection);
  stack.limit_buffers(side_read_ahead_of(job));
  const nlohmann::json made = is_made_psf(stack.info())
                                  ? io::parse_json_object(stack.info().provenance->parameters)
                                  : nlohmann::json::object();
  std::vector<PsfLook> looks;
  for (Index channel = 0; channel < stack.dimensions().channels; ++channel) {
    const PlaneSource planes = polling(stack.planes({.channel = channel}), monitor);
    looks.push_back(
        {measure::form_of(planes), planes.shape, made, channels_of_psf(stack)[channel]});
  }
  for (PsfLook& look : looks)
    look.form.has_lenslets |= made.value("model", nlohmann::json()) == "light-field";
  return looks;
}

/// Whether a PSF whose shape suggests that its depths are last also looks better that way.
bool looks_better(const PsfLook& turned, const PsfLook& stored, Shape frame) {
  if (turned.form.has_lenslets ||
      (turned.shape.height == frame.height && turned.shape.width == frame.width))
    return true;
  return turned.form.has_one_spot && !stored.form.has_lenslets &&
         (!stored.form.has_one_spot ||
          turned.form.lateral_asymmetry < stored.form.lateral_asymmetry);
}

Choice model_of(const PsfLook& psf, const std::optional<io::DatasetInfo>& image, const Job& job) {
  // The end planes of six 3D PSFs had under 4% of the peak, and those of two light fields over 40%.
  constexpr double kFaintEnds = 0.2;
  const bool is_deep = psf.shape.depth > 1;
  const bool fades = is_deep && psf.form.ends < kFaintEnds;
  if (psf.form.has_lenslets) return {"model", "", "the PSF has a spot for each lenslet"};
  if (is_deep && !psf.made.empty())
    return {"model", "volume", "the PSF says that it is a z-stack's"};
  if (psf.form.has_one_spot && fades)
    return {"model", "volume", "the PSF is one spot that fades along z"};
  if (is_deep && !psf.form.has_one_spot && !fades)
    return {"model", "", "the PSF has a pattern at every depth"};
  if (!image) return {"model", "", "nothing shows a z-stack", true};
  if (image->has_axis('Z') &&
      (image->voxel_size.z || image->has_axis('T') || !job.image_selection.axes.empty()))
    return {"model", "volume", "the image says that it is a z-stack"};
  const Index unnamed = image->plane_count() / image->size_of('C') / image->size_of('S');
  if (is_deep && unnamed > 1 && !image->has_axis('T')) {
    throw InputError(fmt::format(
        "{} is {} and its PSF does not tell whether it is a z-stack or a recording.\n"
        "Give --model volume for a z-stack, or --model light-field for a volume from each frame.",
        image->name, image->describe_axes()));
  }
  return {"model", "", "nothing shows a z-stack", true};
}

void choose_psf_order(Job& job, const std::vector<PsfLook>& psfs, const io::DatasetInfo& image,
                      Choices& choices) {
  std::vector<io::Channel> channels;
  for (Index c = 0; c < image.size_of('C') * image.size_of('S'); ++c) {
    if (job.image_selection.channel.value_or(c) == c) channels.push_back(image.channel(c));
  }
  std::vector<io::Channel> stated;
  std::ranges::transform(psfs, std::back_inserter(stated), &PsfLook::stated);
  std::vector<Index> order = order_by_wavelength(stated, channels);
  // `psf --like` writes one channel for all that have the same optics.
  if (const nlohmann::json& made = psfs.front().made;
      order.empty() && psfs.size() == 1 && channels.size() > 1 && made.contains("like") &&
      !made.contains("channel")) {
    for (const io::Channel& channel : channels)
      order.push_back(channel.modality == io::Modality::transmitted ? Job::kCopied : 0);
  }
  if (order.empty()) return;
  choices.make(job, {"psf_order", text_of_order(order),
                     "the files state which light each channel and PSF is for"});
}

/// Camera software states the size of its own pixels, where the volume needs the specimen's.
void choose_pixel_size(Job& job, const PsfLook& psf, const io::DatasetInfo& image,
                       const io::VoxelSize& own, Choices& choices) {
  const double camera = io::json_member(psf.made, "camera_pixel", 0.0);
  if (camera == 0 || !own.x || !image.voxel_size.x || sizes_differ(image.voxel_size.x, camera))
    return;
  choices.make(job, {"pixel_size", fmt::to_string(*own.x),
                     "the frames state the camera's pixel, and the PSF the specimen's"});
}

Choices earlier_choices(Job& job) {
  Choices choices;
  const Job asked = job;
  for (const auto& [option, value] : *job.earlier_choices) {
    const bool is_open = !asked.given.contains(option) || asked.to_choose.contains(option) ||
                         (option == "iterations" && asked.to_choose.contains("stop"));
    if (is_open) choices.make(job, {option, value, "the finished frames used this"});
  }
  job.automatic = false;
  job.to_choose.clear();
  return choices;
}

}  // namespace

Choices choose_reading(Job& job, Monitor& monitor) {
  if (job.earlier_choices) return earlier_choices(job);
  Choices choices;
  const auto is_spectrum = [&](const std::string& name) {
    return !job.arrays.contains(name) && spectrum_file::is_spectrum_file(name);
  };
  if (!job.automatic || job.psfs.empty() || job.options.psf.convention != Convention::centered ||
      std::ranges::any_of(job.psfs, is_spectrum))
    return choices;

  // These files are opened again, and what there is to say of them is said then.
  Monitor quiet({.advance = monitor.progress().advance});
  std::vector<std::shared_ptr<io::Dataset>> files;
  output::FileSet others;
  for (const std::string& name : job.psfs) {
    files.push_back(open_input(name, job, quiet));
    others.insert(io::split_input(name).file);
  }
  const std::optional<io::DatasetInfo> image = first_image(job, others, quiet);
  const auto look_at_all = [&](const io::Selection& selection) {
    std::vector<PsfLook> looks;
    for (const auto& file : files)
      std::ranges::move(look_at(file, job, selection, quiet), std::back_inserter(looks));
    return looks;
  };
  std::vector<PsfLook> psfs = look_at_all(job.psf_selection);

  const Shape frame = image ? Shape{1, image->size_of('Y'), image->size_of('X')} : Shape{};
  const auto may_be_turned = [&](const auto& file) {
    const io::DatasetInfo& info = file->info();
    return info.axes.size() == 3 && !info.voxel_size.z && !info.provenance &&
           has_depths_last({info.axes[0].size, info.axes[1].size, info.axes[2].size}, frame);
  };
  if (is_to_choose(job, "psf_axes") && std::ranges::all_of(files, may_be_turned)) {
    io::Selection turned = job.psf_selection;
    turned.axes = "YXZ";
    if (std::vector<PsfLook> looks = look_at_all(turned); looks_better(looks[0], psfs[0], frame)) {
      psfs = std::move(looks);
      choices.make(job, {"psf_axes", "YXZ", "the PSF has its depths last"});
    }
  }
  if (is_to_choose(job, "psf_order") && image) choose_psf_order(job, psfs, *image, choices);
  if (is_to_choose(job, "pixel_size") && image)
    choose_pixel_size(job, psfs.front(), *image, files.front()->info().voxel_size, choices);
  psfs = in_psf_order(std::move(psfs), job, {.stated = {.modality = io::Modality::transmitted}});
  const auto solved = std::ranges::find_if(
      psfs, [](const PsfLook& psf) { return psf.stated.modality != io::Modality::transmitted; });
  if (is_to_choose(job, "model")) {
    choices.make(job, solved == psfs.end() ? Choice{"model", "volume", "every channel is copied"}
                                           : model_of(*solved, image, job));
  }

  // An origin that is given may be that very corner.
  if (!is_to_choose(job, "psf_roll") || job.given.contains("psf_origin")) return choices;
  std::vector<std::string> rolls;
  for (const PsfLook& psf : psfs) {
    Point roll = psf.form.roll;
    if (job.options.psf.model != Model::volume) roll.z = 0;
    rolls.push_back(roll == Point{} ? "" : fmt::format("{},{},{}", roll.z, roll.y, roll.x));
  }
  if (const std::string roll = for_channels(rolls, "0,0,0"); !roll.empty())
    choices.make(job, {"psf_roll", roll, "the PSF's spot lies on its corner"});
  return choices;
}

}  // namespace rldecon::job
