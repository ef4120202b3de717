#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <string>

#include "apps/cli/flags.hpp"
#include "src/crosscheck/side.hpp"
#include "src/job/file_set.hpp"

namespace rldecon::app {

/// Where a cross-check's inputs come from: the user's files, and a seed for the rest.
class CrosscheckInputs {
 public:
  void declare(Flags& flags);

  /// Reads the files that were named, and checks them against each other.
  void read_files();
  /// Reads --expected, which is then the shape of last resort.
  crosscheck::Side read_expected(const std::string& input);
  /// Throws InputError, naming both, if `shape` contradicts what is known. A side of 0 is open.
  void constrain(Shape shape, const std::string& source);
  /// Generates what was not given. Once only.
  crosscheck::Inputs complete(const Options& options);

  [[nodiscard]] const job::FileSet& files() const { return files_; }
  /// The seed, if anything was generated from it.
  [[nodiscard]] std::optional<std::uint64_t> seed_used() const;

 private:
  Stack read(const std::string& input);
  [[nodiscard]] Shape settled_shape() const;
  Stack first_estimate(const crosscheck::Inputs& inputs, Shape shape, const Options& options);

  std::string image_name_;
  std::string psf_name_;
  std::string init_;
  std::optional<Shape> given_shape_;
  std::uint64_t seed_ = 1;

  std::optional<Stack> image_;
  std::optional<Stack> psf_;
  std::optional<Stack> data_;
  job::FileSet files_;
  Shape shape_{0, 0, 0};
  /// What fixed each of its sides, for errors.
  std::array<std::string, 3> sources_;
  /// For the sides that nothing fixes. Not square, so that rows cannot pass for columns.
  Shape fallback_{5, 96, 120};
};

}  // namespace rldecon::app
