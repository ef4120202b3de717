#include "src/crosscheck/saved_model.hpp"

#include <algorithm>
#include <array>
#include <filesystem>
#include <sstream>

#include "rldecon/error.hpp"
#include "src/base/stack_checks.hpp"
#include "src/options/values.hpp"

namespace rldecon::crosscheck {
namespace {

constexpr const char* kHelperSource =
#include "run_saved_model.inc"
    ;

/// Returns the helper's command line. It checks the request first, because TensorFlow takes seconds
/// to start.
std::vector<std::string> helper_command(const ModelRequest& request) {
  namespace fs = std::filesystem;
  constexpr std::array kRoles{
      "data=", "image=", "psf=", "psft=", "psf_fft=", "psft_fft=", "output="};
  const fs::path folder = request.folder;
  require(fs::exists(folder), request.folder + ": there is no such folder");
  require(fs::is_directory(folder) &&
              (fs::exists(folder / "saved_model.pb") || fs::exists(folder / "saved_model.pbtxt")),
          request.folder + ": not a SavedModel. Give the folder that holds saved_model.pb.");
  std::vector<std::string> command{request.python, "-c", kHelperSource,
                                   fs::absolute(folder).string(), request.signature};
  for (const std::string& pairs : request.mapping) {
    for (const std::string& pair : split(pairs, ',')) {
      require(std::ranges::any_of(kRoles, [&](const char* role) { return pair.starts_with(role); }),
              "--map: '" + pair +
                  "' is not ROLE=NAME. The roles are data, image, psf, psft, psf_fft, "
                  "psft_fft and output.");
      command.push_back(pair);
    }
  }
  return command;
}

}  // namespace

SavedModel::SavedModel(const ModelRequest& request)
    : name_(request.folder), child_(helper_command(request), request.timeout_seconds) {
  about_ = receive().text;
  shape_ = shape_in(receive());
}

Side SavedModel::run(const Inputs& inputs, int steps) {
  const Shape shape = inputs.data.shape();
  const std::string line =
      fmt::format("{} {} {} {} \n", shape.depth, shape.height, shape.width, steps);
  // If the helper stops reading, the loop below receives the reason as one of its messages.
  bool listening = child_.write(std::as_bytes(std::span(line)));
  for (const StackView array : {inputs.data.view(), inputs.image.view(), inputs.psf.view()}) {
    listening = listening && child_.write(std::as_bytes(array.samples()));
  }

  Side side{"tensorflow", about_};
  while (true) {
    const Message message = receive();
    if (message.word == "step") {
      std::istringstream(message.text) >> side.step_seconds.emplace_back();
    } else if (message.word == "repeats") {
      side.repeats = message.text == "1";
    } else if (message.word == "first") {
      side.first_step = receive_volume(message, shape.size());
    } else {
      side.volume = receive_volume(message, shape.size());
      return side;
    }
  }
}

SavedModel::Message SavedModel::receive() {
  const std::string line = child_.read_line("@rldecon ");
  const std::size_t space = line.find(' ');
  Message message{line.substr(0, space), line.substr(space + 1)};
  if (message.word == "input-error") throw InputError(name_ + ": " + message.text);
  if (message.word == "memory-error") throw DeviceError(name_ + ": " + message.text);
  return message;
}

Shape SavedModel::shape_in(const Message& message) const {
  Shape shape;
  if (!(std::istringstream(message.text) >> shape.depth >> shape.height >> shape.width)) {
    throw InputError(name_ + ": the helper sent '" + message.word + "' in place of a shape");
  }
  return shape;
}

Stack SavedModel::receive_volume(const Message& message, Index voxels) {
  Stack volume(shape_in(message));
  require(volume.shape().size() == voxels,
          name_ + ": the model returned the shape " + to_string(volume.shape()));
  child_.read(std::as_writable_bytes(volume.mutable_view().samples()));
  return volume;
}

}  // namespace rldecon::crosscheck
