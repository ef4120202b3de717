#pragma once

#include <string>

#include "src/job/batch.hpp"

// What outputs and reports record of how they were made. A key is its option's name.
namespace rldecon::job {

/// All that decides the numbers in a volume. Files stand for their content, not their names.
Json run_parameters(const Job& job, const PlanSpec& spec);

/// The names of the files that run_parameters has the hashes of.
Json file_names(const PlanSpec& spec);

/// Tells one list of frames from another, by file name alone, so that a recording can be resumed
/// from another folder or machine.
Json describe_selection(const Batch& batch, std::span<const Frame> frames);

/// Throws InputError if the batch is not what Job::expected_parameters says.
void require_expected(const Batch& batch);

/// The record of one output, which is a file for each frame or one for all of a shard's.
class OutputRecord {
 public:
  /// An output other than the volumes has parameters of its `own`, and is float32. One that
  /// shards have `shared` holds the frames of all, and has the record of a run without shards.
  OutputRecord(const Batch& batch, bool one_file, const Json& own = {}, bool shared = false);

  /// Those that one file holds, in its order.
  [[nodiscard]] std::span<const Frame> frames() const { return frames_; }
  /// For the file that holds this frame.
  [[nodiscard]] io::WriteOptions options_for(const FrameRecord& record) const;

  /// These throw InputError unless the earlier `file` may be resumed. The first gives its record.
  [[nodiscard]] io::Provenance require_same_run(const std::filesystem::path& file) const;
  void require_same_run(const std::filesystem::path& file, const io::Provenance& earlier) const;
  void require_same_input(const std::filesystem::path& file, const io::Provenance& earlier,
                          const FrameRecord& record) const;
  /// The same for one file, by those of its frames() that it has `finished` whose hashes it
  /// records.
  void require_same_inputs(const std::filesystem::path& file, const io::Provenance& earlier,
                           const std::vector<bool>& finished) const;

 private:
  const Batch* batch_;
  bool one_file_;
  std::span<const Frame> frames_;
  Json decisive_;
  /// What is recorded besides, and not compared.
  Json remarks_ = Json::object();
  io::WriteOptions options_;
};

}  // namespace rldecon::job
