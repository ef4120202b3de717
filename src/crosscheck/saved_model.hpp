#pragma once

#include <filesystem>
#include <string>
#include <vector>

#include "src/crosscheck/child_process.hpp"
#include "src/crosscheck/side.hpp"

namespace rldecon::crosscheck {

struct ModelRequest {
  std::filesystem::path folder;
  std::string python = "python3";
  std::string signature = "serving_default";
  /// "ROLE=NAME", for inputs and outputs whose names do not say what they are.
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
  /// Runs `steps` twice. Once only.
  Side run(const Inputs& inputs, int steps);

 private:
  struct Message {
    std::string word;
    std::string text;
  };
  /// Throws the errors that the helper reports.
  Message receive();
  Shape shape_in(const Message& message) const;
  Stack receive_volume(const Message& message, Index voxels);

  std::string name_;
  ChildProcess child_;
  std::string about_;
  Shape shape_;
};

}  // namespace rldecon::crosscheck
