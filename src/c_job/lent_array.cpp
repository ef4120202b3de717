#include "src/c_job/lent_array.hpp"

#include <algorithm>

#include "src/c_api/arguments.hpp"
#include "src/formats/plane_reader.hpp"
#include "src/formats/text.hpp"

namespace rldecon::c_api {
namespace {

class CallbackReader final : public io::PlaneReader {
 public:
  CallbackReader(const rldecon_array& array, io::SampleType type)
      : read_(array.read), user_(array.user), type_(type) {}

  void read(Index plane, io::Window window, const io::Samples& samples) override {
    std::vector<std::byte> stored(window.height * window.width * type_.bytes());
    const auto [top, left, height, width] = window;
    if (read_(plane, top, left, height, width, stored.data(), user_) != 0) {
      throw io::Malformed("plane " + std::to_string(plane) + " could not be read");
    }
    samples.convert(stored.data(), type_);
  }

 private:
  decltype(rldecon_array::read) read_;
  void* user_;
  io::SampleType type_;
};

io::SampleType sample_type_named(std::string_view name) {
  using enum io::SampleType::Kind;
  std::string known;
  for (const io::SampleType type : {io::SampleType{unsigned_integer, 8},
                                    {unsigned_integer, 16},
                                    {unsigned_integer, 32},
                                    {signed_integer, 8},
                                    {signed_integer, 16},
                                    {signed_integer, 32},
                                    {floating, 32},
                                    {floating, 64}}) {
    if (to_string(type) == name) return type;
    known += " " + to_string(type);
  }
  throw io::Malformed("the type " + io::excerpt(name) + " is not one of" + known);
}

std::vector<io::Axis> axes_of(const rldecon_array& array) {
  if (array.shape == nullptr || array.rank < 0) throw io::Malformed("it has no shape");
  const std::string letters = array.axes != nullptr ? array.axes : "";
  std::vector<io::Axis> axes = io::label_axes({array.shape, array.shape + array.rank}, letters);
  if (array.axes != nullptr && !std::ranges::equal(axes, letters, {}, &io::Axis::name)) {
    throw io::Malformed("the axes " + io::excerpt(letters) +
                        " are not a letter of TZC for each axis, and YX for the last two");
  }
  return axes;
}

std::string_view unit_of(rldecon_quantity given) { return given.unit != nullptr ? given.unit : ""; }

}  // namespace

std::shared_ptr<io::Dataset> open_lent_array(const rldecon_array& array, const std::string& name) {
  check_version(array.version, "rldecon_array");
  const auto length = [&](int axis) {
    return io::to_voxel_side(array.voxel_size[axis].value, unit_of(array.voxel_size[axis]));
  };
  io::DatasetInfo info{
      .name = name,
      .format = "array",
      .voxel_size = {length(0), length(1), length(2)},
      .frame_interval = io::to_seconds(array.frame_interval.value, unit_of(array.frame_interval)),
      .has_unknown_file = array.read != nullptr};
  io::naming_errors(name, [&] {
    if ((array.data == nullptr) == (array.read == nullptr)) {
      throw io::Malformed("set one of data and read");
    }
    info.type = sample_type_named(array.type != nullptr ? array.type : "");
    info.axes = axes_of(array);
  });
  std::unique_ptr<io::PlaneReader> reader;
  if (array.data != nullptr) {
    reader = std::make_unique<io::RawReader<const std::byte*>>(
        static_cast<const std::byte*>(array.data), io::RawRows{0, info.size_of('X'), info.type},
        info.size_of('Y'));
  } else {
    reader = std::make_unique<CallbackReader>(array, info.type);
  }
  return std::make_shared<io::Dataset>(std::move(info), std::move(reader));
}

}  // namespace rldecon::c_api
