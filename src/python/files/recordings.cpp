// A recording's frames and its folder of volumes, by the rules of `rldecon run`.
#include "src/job/outputs.hpp"
#include "src/job/psf.hpp"
#include "src/python/files/bindings.hpp"

namespace rldecon::python {
namespace {

struct Survey {
  std::vector<std::string> notes;
  std::optional<job::Recording> recording;
  Shape shape;
};

void make_survey(Survey* place, const std::vector<nb::bytes>& names,
                 const std::vector<nb::bytes>& other_inputs, bool volumes, bool stack_planes,
                 std::optional<Index> channel, const std::string& axes) {
  Survey survey;
  job::RecordingRequest request{
      .reading = reading_for(volumes),
      .selection = {.channel = channel, .axes = axes},
      .stack_planes = stack_planes,
      .note = [&](const std::string& line) { survey.notes.push_back(line); }};
  for (const nb::bytes& name : names) request.names.push_back(name_from(name));
  for (const nb::bytes& name : other_inputs) {
    request.other_inputs.insert(io::split_input(name_from(name)).file);
  }
  const WithoutGil released;
  job::Recording& recording = survey.recording.emplace(std::move(request));
  survey.shape = recording.usual_input(recording.frames()).dimensions.volume;
  recording.require_shape(survey.shape);
  new (place) Survey(std::move(survey));
}

nb::list frames_of(const Survey& survey) {
  nb::list frames;
  for (const job::Frame& frame : survey.recording->frames()) {
    const job::Input& input = survey.recording->input_of(frame);
    frames.append(nb::make_tuple(text_of(input.name), frame.index, text_of(input.problem),
                                 spacing_of(input.voxel_size)));
  }
  return frames;
}

nb::list mismatches_with(const Survey& survey, const nb::bytes& name, const Triple& shape,
                         const Spacing& spacing, bool volumes) {
  const job::Psf psf{.name = name_from(name),
                     .shape = shape_from(shape),
                     .voxel_size = voxel_size_from(spacing),
                     .options = {.model = volumes ? Model::volume : Model::light_field}};
  return texts_of(job::mismatches(psf, survey.recording->usual_input(survey.recording->frames())));
}

/// The text of the parameters that one of our outputs records, or None.
nb::object recorded_parameters(const nb::bytes& name) {
  const std::optional<io::Provenance> record = io::read_provenance(name_from(name));
  return record ? text_of(record->parameters) : nb::none();
}

/// Makes the folder, and gives each frame's file there and whether it is already done.
nb::list prepare_outputs(const Survey& survey, const nb::bytes& folder,
                         const std::string& extension, const Triple& volume,
                         const io::WriteOptions& write, const nb::callable& explain_change,
                         const nb::callable& input_hash) {
  if (!extension.empty()) (void)io::output_format("NAME" + extension);
  std::vector<job::FrameRecord> records;
  for (const job::Frame& frame : survey.recording->frames()) {
    records.push_back({frame, frame.number});
  }
  const auto asking = [](const nb::callable& function) {
    return [&function](const std::string& parameters) {
      return nb::cast<std::string>(function(text_of(parameters)));
    };
  };
  job::Outputs outputs({.kind = job::OutputKind::folder,
                        .path = name_from(folder),
                        .extension = extension,
                        .dimensions = {.volume = shape_from(volume)},
                        .options = [&](const job::FrameRecord& /*record*/) { return write; },
                        .explain_change = asking(explain_change),
                        .input_hash = asking(input_hash)},
                       *survey.recording, records);
  outputs.prepare();
  nb::list files;
  for (const job::FrameRecord& record : records) {
    files.append(
        nb::make_tuple(text_of(record.output), record.status == job::FrameStatus::skipped));
  }
  return files;
}

void make_write_options(io::WriteOptions* place, const std::string& dtype, double scale,
                        const std::string& compression, const std::string& fingerprint,
                        bool overwrite, bool resume) {
  new (place) io::WriteOptions{.type = parse_choice<io::OutputType>(dtype),
                               .scale = scale,
                               .compression = parse_choice<io::Compression>(compression),
                               .fingerprint = fingerprint,
                               .overwrite = overwrite,
                               .resume = resume};
}

Index write_volume(const nb::bytes& name, const Tensor& volume, io::WriteOptions options,
                   const Spacing& spacing, const std::string& parameters) {
  const std::string path = name_from(name);
  options.voxel_size = voxel_size_from(spacing);
  options.parameters = parameters;
  const WithoutGil released;
  return io::write_stack(path, volume.host_view(), options);
}

}  // namespace

void bind_recordings(nb::module_& module) {
  using namespace nb::literals;  // NOLINT(google-build-using-namespace)
  nb::class_<io::WriteOptions>(module, "WriteOptions")
      .def("__init__", make_write_options, "dtype"_a, "scale"_a, "compression"_a, "fingerprint"_a,
           "overwrite"_a, "resume"_a);
  nb::class_<Survey>(module, "Survey")
      .def("__init__", make_survey, "names"_a, "other_inputs"_a, "volumes"_a, "stack_planes"_a,
           "channel"_a.none(), "axes"_a)
      .def_prop_ro("shape", [](const Survey& survey) { return tuple_of(survey.shape); })
      .def_prop_ro("notes", [](const Survey& survey) { return texts_of(survey.notes); })
      .def_prop_ro("frames", frames_of)
      .def("mismatches_with", mismatches_with, "name"_a, "shape"_a, "spacing"_a, "volumes"_a)
      .def("prepare_outputs", prepare_outputs, "folder"_a, "extension"_a, "volume"_a, "write"_a,
           "explain_change"_a, "input_hash"_a);
  module.def("recorded_parameters", recorded_parameters, "name"_a);
  module.def("write_volume", write_volume, "name"_a, "volume"_a, "options"_a, "spacing"_a,
             "parameters"_a);
}

}  // namespace rldecon::python
