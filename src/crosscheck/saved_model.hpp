#pragma once

#include <string>
#include <vector>

#include "src/crosscheck/child_process.hpp"
#include "src/crosscheck/side.hpp"

namespace rldecon::crosscheck {

struct ModelRequest {
  std::string folder;
  std::string python = "python3";
  std::string signature = "serving_default";
  /// Lists of "ROLE=NAME", for inputs and outputs whose names do not say what they are.
  std::vector<std::string> mapping;
  double timeout_seconds = 600;
};

/// A SavedModel loaded in a child Python, where it cannot clash with this process's libraries.
/// run_saved_model.py is the other end, and describes the exchange.
class SavedModel {
 public:
  /// Throws InputError if the model or TensorFlow is missing, or the signature does not fit.
  explicit SavedModel(const ModelRequest& request);

  /// [K, H, W], with 0 for each side that the signature leaves open.
  [[nodiscard]] Shape shape() const { return shape_; }
  /// Runs the model for `steps` steps, and then again to see whether the result repeats. It may be
  /// called only once.
  Side run(const Inputs& inputs, int steps);

 private:
  struct Message {
    std::string word;
    std::string text;
  };
  /// Reads the helper's next message, and throws if that reports an error.
  Message receive();
  Shape shape_in(const Message& message) const;
  Stack receive_volume(const Message& message, Index voxels);

  std::string name_;
  ChildProcess child_;
  std::string about_;
  Shape shape_;
};

}  // namespace rldecon::crosscheck
