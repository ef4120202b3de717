#pragma once

#include "src/output/output.hpp"

namespace rldecon::output {

/// A preview or a report, which is written whole and holds no frame.
class SideFile final : public Output {
 public:
  enum class Kind { preview, report };
  /// What becomes of the run's other outputs, which tells whose an earlier preview or report is.
  enum class Others { fresh, continued, replaced };

  SideFile(Wanted wanted, Kind kind, Others others, Monitor& monitor);

  /// Shards may share one, and the last to write it wins.
  void claim() override {}
  /// `fill` is given a function that appends to the file.
  void write(const std::function<void(const std::function<void(std::string_view)>&)>& fill);

 private:
  void inspect(const Visit& visit) const override;
  void read_report(Stored& piece) const;

  Kind kind_;
  Others others_;
};

/// The note that a picture of ours was drawn with, or nothing if it is not ours.
std::optional<std::string> note_in_picture(const std::filesystem::path& file);

}  // namespace rldecon::output
