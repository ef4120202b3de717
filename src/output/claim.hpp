#pragma once

#include <array>
#include <cstdint>
#include <functional>
#include <string>
#include <vector>

#include "src/base/monitor.hpp"
#include "src/formats/file.hpp"

namespace rldecon::output {

/// A run's right to write its part of an output. It is a locked file that says which part, so it
/// ends with the process, and shards can hold theirs side by side.
class Claim {
 public:
  /// A key and its value. Two claims conflict if they give one key different values.
  using Term = std::array<std::uint64_t, 2>;

  /// The names of all claims on the output `name` begin with `prefix`. Throws InputError if a
  /// living run's conflicts with this one.
  Claim(std::filesystem::path prefix, std::string name, std::vector<Term> terms, Monitor& monitor);
  Claim(const Claim&) = delete;
  Claim& operator=(const Claim&) = delete;
  ~Claim();

  [[nodiscard]] const io::File& file() const { return file_; }
  /// Runs `work` while no other run is within this call for the same output.
  void in_turn(const std::function<void()>& work) const;

 private:
  [[noreturn]] void refuse() const;

  std::filesystem::path prefix_;
  std::string name_;
  Monitor& monitor_;
  std::filesystem::path path_;
  io::File file_;
};

}  // namespace rldecon::output
