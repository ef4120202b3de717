// Python's arrays, and the vendors' files that Python reads, as datasets.
#include "src/formats/channel.hpp"
#include "src/formats/folder.hpp"
#include "src/formats/npy/header.hpp"
#include "src/formats/text.hpp"
#include "src/formats/vendor_files.hpp"
#include "src/python/files/bindings.hpp"

namespace rldecon::python {
namespace {

/// Python's InputError becomes ours, so that it fails only one frame or input, as damage does.
template <class Call>
nb::object with_native_errors(const Call& call) {
  try {
    return call();
  } catch (const nb::python_error& error) {
    if (!error.matches(nb::module_::import_("rldecon._errors").attr("InputError"))) throw;
    throw InputError(
        nb::cast<std::string>(nb::module_::import_("os").attr("fsencode")(nb::str(error.value()))));
  }
}

/// Asks a rldecon._lazy.LazyArray for the bytes of each window, and tells it how many more it may
/// keep.
class ArrayReader final : public io::PlaneReader {
 public:
  ArrayReader(nb::handle array, io::SampleType type)
      : read_(array.attr("read")),
        type_(type),
        useful_bytes_(nb::cast<std::size_t>(array.attr("block_bytes"))),
        room_(useful_bytes_) {}
  ArrayReader(const ArrayReader&) = delete;
  ArrayReader& operator=(const ArrayReader&) = delete;
  /// A run's own threads let go of the files that they opened.
  ~ArrayReader() override {
    const WithGil held;
    read_.reset();
  }

  std::size_t limit_buffers(io::ReadLimits limits) override {
    return room_ = std::min(limits.bytes, useful_bytes_);
  }

  void read(Index plane, io::Window window, const io::Samples& samples) override {
    const WithGil held;
    const auto bytes = nb::cast<nb::ndarray<const std::uint8_t, nb::c_contig, nb::device::cpu>>(
        with_native_errors([&] {
          return read_(plane, window.top, window.left, window.height, window.width, room_);
        }));
    if (bytes.size() != window.height * window.width * type_.bytes()) {
      throw InputError("an array's shape has changed since the run began");
    }
    const WithoutGil released;
    samples.convert(reinterpret_cast<const std::byte*>(bytes.data()), type_);
  }

 private:
  nb::object read_;
  io::SampleType type_;
  /// More would save it no work.
  std::size_t useful_bytes_;
  std::size_t room_;
};

template <class Value>
void take_attribute(nb::handle object, const char* name, Value& value) {
  value = nb::cast<Value>(object.attr(name));
}

/// `stated` is a rldecon._lazy.Channel.
io::Channel channel_from(nb::handle stated) {
  // A file's text may hold halves of UTF-16 pairs.
  const auto text = [&](const char* name) {
    return nb::cast<std::string>(stated.attr(name).attr("encode")("utf-8", "replace"));
  };
  io::Channel channel{.name = text("name"),
                      .modality = parse_choice<io::Modality>(text("modality")),
                      .method = text("method"),
                      .objective = text("objective")};
  take_attribute(stated, "colour", channel.colour);
  take_attribute(stated, "na", channel.na);
  take_attribute(stated, "index", channel.index);
  take_attribute(stated, "magnification", channel.magnification);
  take_attribute(stated, "emission", channel.emission);
  take_attribute(stated, "excitation", channel.excitation);
  take_attribute(stated, "pinhole", channel.pinhole);
  take_attribute(stated, "pinhole_airy", channel.pinhole_airy);
  return channel;
}

/// `array` is a rldecon._lazy.LazyArray. Throws Malformed.
io::OpenedInput opened_array(nb::handle array) {
  const auto length = [&](int axis) {
    return io::to_micrometres(nb::cast<double>(array.attr("voxel_size")[axis]));
  };
  const auto [z, y, x] = nb::cast<std::array<std::optional<double>, 3>>(array.attr("position"));
  io::DatasetInfo info{
      .format = "array",
      .type = io::parse_npy_type(nb::cast<std::string>(array.attr("dtype").attr("str"))),
      .voxel_size = {length(0), length(1), length(2)},
      .frame_interval = io::to_seconds(nb::cast<double>(array.attr("frame_interval"))),
      .position = {z, y, x}};
  io::set_axes(info, nb::cast<std::vector<Index>>(array.attr("shape")),
               io::letters_of_labels(nb::cast<std::vector<std::string>>(array.attr("labels"))));
  take_attribute(array, "significant_bits", info.significant_bits);
  take_attribute(array, "has_unknown_file", info.has_unknown_file);
  for (const nb::handle note : array.attr("notes"))
    info.notes.push_back(nb::cast<std::string>(nb::module_::import_("os").attr("fsencode")(note)));
  for (const nb::handle file : array.attr("files"))
    info.files.emplace_back(nb::cast<std::string>(file));
  for (const nb::handle channel : array.attr("channels"))
    info.channels.push_back(channel_from(channel));
  auto reader = std::make_unique<ArrayReader>(array, info.type);
  return {std::move(info), std::move(reader)};
}

void add_array(Settings& settings, const std::string& name, nb::handle array) {
  auto [info, reader] = io::naming_errors(name, [&] { return opened_array(array); });
  info.name = name;
  settings.job.arrays[name] = std::make_shared<io::Dataset>(std::move(info), std::move(reader));
}

io::OpenedInput open_through_python(const std::string& name) {
  const WithGil held;
  const nb::object array = with_native_errors(
      [&] { return nb::module_::import_("rldecon._vendors").attr("open_vendor_file")(name); });
  io::OpenedInput opened = opened_array(array);
  const auto [file, member] = io::split_input(name);
  opened.info.format = io::lower_case_extension(file).substr(1);
  const auto count = nb::cast<Index>(array.attr("image_count"));
  for (Index image = 0; member.empty() && count > 1 && image < count; ++image)
    opened.info.images.push_back(std::to_string(image));
  return opened;
}

}  // namespace

nb::dict keywords_of(const io::Channel& channel) {
  nb::dict keywords;
  keywords["name"] = channel.name;
  keywords["colour"] = channel.colour;
  keywords["modality"] = std::string(to_string(channel.modality));
  keywords["method"] = channel.method;
  keywords["objective"] = channel.objective;
  keywords["na"] = channel.na;
  keywords["index"] = channel.index;
  keywords["magnification"] = channel.magnification;
  keywords["emission"] = channel.emission;
  keywords["excitation"] = channel.excitation;
  keywords["pinhole"] = channel.pinhole;
  keywords["pinhole_airy"] = channel.pinhole_airy;
  return keywords;
}

void bind_arrays(nb::module_& module) {
  io::read_vendor_files_with(open_through_python);
  module.def(
      "completed",
      [](nb::handle channel, const std::string& immersion) {
        return keywords_of(io::completed(channel_from(channel), immersion));
      },
      "channel"_a, "immersion"_a);
  module.def("add_array", add_array, "settings"_a, "name"_a, "array"_a);
}

}  // namespace rldecon::python
