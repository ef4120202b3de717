#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <string>

#include "apps/cli/flags.hpp"
#include "src/crosscheck/side.hpp"
#include "src/output/file_set.hpp"

namespace rldecon::app {

/// Where a cross-check's inputs come from: the user's files, and a seed for the rest.
class CrosscheckInputs {
 public:
  void declare(Flags& flags);

  /// Reads the files that were named, and checks them against each other.
  void read_files();
  /// Reads --expected. Its shape is used for any side that no other input fixes.
  crosscheck::Side read_expected(const std::string& input);
  /// Records that `source` requires `shape`, in which a side of 0 means any length. Throws
  /// InputError, naming both sources, if that contradicts an earlier requirement.
  void constrain(Shape shape, const std::string& source);
  /// Generates the inputs that were not given, and returns all three. It may be called only once.
  crosscheck::Inputs complete(const Options& options);

  [[nodiscard]] const output::FileSet& files() const { return files_; }
  /// The seed, if anything was generated from it.
  [[nodiscard]] std::optional<std::uint64_t> seed_used() const {
    return image_name_.empty() || psf_name_.empty() ? std::optional(seed_) : std::nullopt;
  }

 private:
  Stack read(const std::string& input);

  std::string image_name_;
  std::string psf_name_;
  std::string init_;
  std::optional<Shape> given_shape_;
  std::uint64_t seed_ = 1;

  crosscheck::Inputs inputs_;
  /// The value of --init, if that is not a file.
  Start start_;
  output::FileSet files_;
  Shape shape_{0, 0, 0};
  /// The source that fixed each side of `shape_`, for error messages.
  std::array<std::string, 3> sources_;
  /// This gives the sides that no input fixes. It is not square, so swapped rows and columns show.
  Shape fallback_{5, 96, 120};
};

}  // namespace rldecon::app
