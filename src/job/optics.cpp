#include "src/job/optics.hpp"

#include <fmt/ranges.h>

#include "src/base/stack_checks.hpp"
#include "src/formats/hash.hpp"
#include "src/job/inputs.hpp"
#include "src/job/psf_fit.hpp"
#include "src/job/psf_making/make.hpp"

namespace rldecon::job {
namespace {

using StatedNumber = std::optional<double> io::Channel::*;

/// By the option that overrules each. Every model needs the first three.
constexpr std::array<std::pair<const char*, StatedNumber>, 6> kOpticsOfChannel{
    {{"na", &io::Channel::na},
     {"index", &io::Channel::index},
     {"wavelength", &io::Channel::emission},
     {"excitation", &io::Channel::excitation},
     {"pinhole", &io::Channel::pinhole},
     {"pinhole", &io::Channel::pinhole_airy}}};

using GivenOptics = std::map<std::string, std::string>;

GivenOptics given_for(const Job& job, const Input& input, Index channel) {
  GivenOptics given;
  for (const auto& [name, values] : job.optics) {
    if (values.size() > 1 && values.size() != input.channels.size()) {
      throw InputError(fmt::format(
          "{} has values for {} channels, but {} has {} to do. Leave a channel's place between "
          "the slashes empty if it needs none.",
          option_named(name).flag(), values.size(), input.name, input.channels.size()));
    }
    if (const std::string& value = values[channel % values.size()]; !value.empty())
      given[name] = value;
  }
  return given;
}

/// "--na NA, --index N": of what every model needs, what is neither stated nor given.
std::string missing_flags(const io::Channel& stated, const GivenOptics& given, const Input& sized) {
  std::vector<std::string> flags;
  const auto add = [&](const char* name) {
    flags.push_back(option_named(name).flag() + " " + option_named(name).value_name);
  };
  add("microscope");
  for (const auto& [name, number] : std::span(kOpticsOfChannel).first(3)) {
    if (!(stated.*number) && !given.contains(name)) add(name);
  }
  if (!sized.voxel_size.x) add("pixel_size");
  if (!sized.voxel_size.z && sized.dimensions.volume.depth > 1) add("z_step");
  return fmt::to_string(fmt::join(flags, ", "));
}

io::Modality modality_of(const io::Channel& stated, const GivenOptics& given, const Input& sized) {
  using enum io::Modality;
  if (given.contains("microscope")) return parse_choice<io::Modality>(given.at("microscope"));
  if (stated.modality == other) {
    throw InputError(fmt::format(
        "it was made by {}, for which rldecon has no model. Give a --psf, such as one from "
        "'rldecon psf beads', or the nearest --microscope if that is close enough.",
        stated.method.empty() ? "another method" : stated.method));
  }
  if (stated.modality != unknown) return stated.modality;
  if (given.contains("thickness")) return lightsheet;
  if (given.contains("pinhole") || stated.pinhole || stated.pinhole_airy) return confocal;
  throw InputError("there is no --psf, and the file does not state enough to make one. Give " +
                   missing_flags(stated, given, sized) + ".");
}

PsfRequest request_for(PsfKind kind, GivenOptics given, const Job& job) {
  PsfRequest request{kind};
  if (job.z_step) given["z_step"] = fmt::to_string(*job.z_step);
  if (!job.pixel_size.empty()) given["pixel_size"] = fmt::to_string(fmt::join(job.pixel_size, ","));
  if (!job.image_selection.axes.empty()) given["axes"] = job.image_selection.axes;
  given["threads"] = std::to_string(job.options.threads);
  given.erase("microscope");
  Job parsed;
  for (const auto& [name, text] : given) {
    // A pinhole is for the confocal channels, say, and another channel may be widefield.
    if (request.takes(name)) option_named(name, psf_option_table()).set(parsed, text);
  }
  request.values = parsed.psf_values;
  return request;
}

/// What decides a PSF, from the report of its making, as the options of `rldecon psf`.
Json recipe_of(const Json& report) {
  Json recipe{{"psf", report.at("psf")}};
  for (const Option& option : option_table()) {
    if (report.contains(option.name) && option.name != "channel" && option.name != "axes")
      recipe[option.name] = report.at(option.name);
  }
  recipe["shape"] = report.at("shape");
  return recipe;
}

/// "rldecon psf widefield --na 0.75 ...", which makes the same PSF.
std::string command_of(const Json& recipe) {
  std::string words = "psf " + plain_text(recipe.at("psf"));
  for (const auto& [name, value] : recipe.items()) {
    if (name == "psf") continue;
    words += " " + Option{name}.flag();
    if (value.is_boolean()) continue;
    const auto numbers =
        (value.is_array() ? value : Json::array({value})).get<std::vector<double>>();
    words += fmt::format(" {}", fmt::join(numbers, ","));
  }
  return words;
}

Psf psf_of_samples(Stack samples, const Json& recipe) {
  const auto held = std::make_shared<const Stack>(std::move(samples));
  const std::string name = "the PSF from the optics";
  const std::string text = json_text(recipe, -1);
  // The samples' last bits may differ between the machines that share or resume a run.
  return {.name = name,
          .shape = held->shape(),
          .hash = io::hash128(text),
          .planes = {held->shape(),
                     [held](Index z, std::span<float> plane) { planes_of(*held).read(z, plane); },
                     name},
          .is_centred = true,
          .recipe = text};
}

std::vector<Psf> psfs_for(const Job& job, const Recording& recording, const Input& input,
                          Monitor& monitor) {
  const std::shared_ptr<io::Dataset> dataset = recording.open_dataset(input);
  const Progress only_warnings{.advance = monitor.progress().advance,
                               .message = [&](Severity severity, const std::string& line) {
                                 if (severity == Severity::warning) monitor.warn(line);
                               }};
  std::vector<Psf> psfs;
  for (const io::Channel& stated : input.channels) {
    const Index kept = std::ssize(psfs);
    const Index channel = job.image_selection.channel.value_or(kept);
    GivenOptics given = given_for(job, input, kept);
    // One kind for all channels is meant for those that have a PSF.
    if (stated.modality == io::Modality::transmitted && input.channels.size() > 1 &&
        given.contains("microscope") && job.optics.at("microscope").size() == 1)
      given.erase("microscope");
    try {
      const io::Modality modality = modality_of(stated, given, with_given_sizes(input, job));
      if (modality == io::Modality::transmitted) {
        psfs.push_back(psf_that_copies());
        continue;
      }
      PsfRequest request = request_for(parse_choice<PsfKind>(to_string(modality)), given, job);
      request.values.update(Json{{"like", input.name}, {"channel", channel}});
      request.arrays[input.name] = dataset;
      MadePsf made = make_psf(std::move(request), only_warnings);
      const Json recipe = recipe_of(Json::parse(made.report));
      monitor.tell(Severity::info, describe_channel(stated, channel) + ": " + command_of(recipe));
      psfs.push_back(psf_of_samples(std::move(made.samples), recipe));
    } catch (const InputError& error) {
      const bool has_several = dataset->info().size_of('C') > 1;
      throw InputError(input.name + (has_several ? ", " + describe_channel(stated, channel) : "") +
                       ": " + error.what());
    }
  }
  return psfs;
}

/// Files often call a spinning disc widefield, and the flag would then be passed over.
void require_flags_used(const Job& job, const std::vector<Psf>& psfs, const Input& input) {
  for (const auto& [name, kind] : {std::pair{"pinhole", "confocal"}, {"thickness", "lightsheet"}}) {
    const auto takes = [name = name](const Psf& psf) {
      return Json::parse(psf.recipe).contains(name);
    };
    if (!job.optics.contains(name) || !job.only_inputs.empty() || std::ranges::any_of(psfs, takes))
      continue;
    throw InputError(fmt::format("--{}: no channel of {} is {}. If they are, give --microscope {}.",
                                 name, input.name, kind, kind));
  }
}

}  // namespace

Recording survey_inputs(const Job& job, const Progress& progress, std::vector<std::string>& notes) {
  Monitor quiet(
      {.advance = progress.advance,
       .message = [&](Severity /*severity*/, const std::string& line) { notes.push_back(line); }});
  output::FileSet others;
  for (const auto& [option, name] : job.side_images) others.insert(io::split_input(name).file);
  RecordingRequest request = recording_request(job, io::Reading::volumes, others);
  // Otherwise a folder's single planes are taken for a series.
  request.stack_planes = job.z_step.has_value();
  return {std::move(request), quiet};
}

bool have_same_optics(const Input& one, const Input& other, const Job& job) {
  const auto are_alike = [&](const io::Channel& a, const io::Channel& b) {
    return (a.modality == b.modality || job.optics.contains("microscope")) &&
           std::ranges::all_of(kOpticsOfChannel, [&](const auto& named) {
             return a.*named.second == b.*named.second || job.optics.contains(named.first);
           });
  };
  const auto same_size = [&](std::optional<double> io::VoxelSize::*axis) {
    const auto a = with_given_sizes(one, job).voxel_size.*axis;
    const auto b = with_given_sizes(other, job).voxel_size.*axis;
    return a.has_value() == b.has_value() && !sizes_differ(a, b);
  };
  const bool is_flat = one.dimensions.volume.depth == 1;
  return std::ranges::equal(one.channels, other.channels, are_alike) &&
         is_flat == (other.dimensions.volume.depth == 1) && same_size(&io::VoxelSize::x) &&
         same_size(&io::VoxelSize::y) && (is_flat || same_size(&io::VoxelSize::z));
}

std::pair<Input, std::vector<Psf>> psfs_from_optics(Job& job, Monitor& monitor) {
  require(!job.given.contains("model") || job.options.psf.model == Model::volume,
          "a light field needs a --psf, which 'rldecon psf lightfield' or 'psf beads' makes");
  require(job.psf_order.empty(), "--psf-order is for the PSFs of --psf, and there are none");
  job.options.psf.model = Model::volume;
  std::vector<std::string> notes;
  const Recording survey = survey_inputs(job, monitor.progress(), notes);
  try {
    const Input& usual = survey.usual_input(select_frames(job, survey.frames()));
    std::vector<Psf> psfs = psfs_for(job, survey, usual, monitor);
    require_flags_used(job, psfs, usual);
    return {usual, std::move(psfs)};
  } catch (const InputError&) {
    // They may be the cause: other files of a folder that were left out, say.
    for (const std::string& line : notes) monitor.note(line);
    throw;
  }
}

Psf psf_that_copies() {
  Stack point({1, 1, 1});
  point.mutable_view().data[0] = 1;
  Psf psf = psf_of_samples(std::move(point), {{"psf", "transmitted"}});
  psf.copies = true;
  return psf;
}

}  // namespace rldecon::job
