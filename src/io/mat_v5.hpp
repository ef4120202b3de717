#pragma once

#include <bit>
#include <cstdint>
#include <filesystem>
#include <string>
#include <vector>

#include "src/io/file.hpp"

namespace rldecon::io {

/// The outline of a MATLAB v5 file. matio reads on past the end of a variable that is shorter than
/// its shape, and ignores the checksum of a compressed one, so both are checked here.
class MatV5Outline {
 public:
  /// Throws InputError if the file is truncated.
  explicit MatV5Outline(const std::filesystem::path& path);

  /// Throws Malformed unless the variable at `position` holds `count` numbers, intact.
  void check_variable(std::size_t position, std::uint64_t count) const;

 private:
  struct Element {
    std::uint64_t offset = 0;
    /// With its tag.
    std::uint64_t bytes = 0;
    bool compressed = false;
  };

  [[nodiscard]] std::uint64_t word(std::string_view bytes, std::size_t offset) const;
  /// Where the numbers of the variable that begins with `start` end, given that it has `count`.
  [[nodiscard]] std::uint64_t end_of_numbers(std::string_view start, std::uint64_t count) const;

  File file_;
  std::endian order_ = std::endian::little;
  std::vector<Element> elements_;
};

}  // namespace rldecon::io
