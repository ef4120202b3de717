#pragma once

#include <array>
#include <mutex>

#include "src/output/claim.hpp"
#include "src/output/resume.hpp"

namespace rldecon::output {

/// One thing that a run writes. A run takes all its outputs through each step before the next:
/// check, claim, mark, open, commit or abandon for each frame, and publish. So every refusal comes
/// before anything is touched. A kind says how it is stored, and plan_resume what becomes of that.
/// Frames go by their rows, which count the run's own.
class Output {
 public:
  Output(Wanted wanted, Monitor& monitor);
  Output(const Output&) = delete;
  Output& operator=(const Output&) = delete;
  virtual ~Output() = default;

  [[nodiscard]] const Wanted& wanted() const { return wanted_; }
  /// Whether an earlier run has done this frame.
  [[nodiscard]] bool has(Index row) const { return plan_.done[row]; }

  [[nodiscard]] const Resumption& plan() const { return plan_; }

  /// Finds what earlier runs have done, and writes nothing. Throws InputError.
  void check();
  /// Keeps other runs away, and checks again, since one may have ended meanwhile.
  virtual void claim();
  /// From here on, --resume carries on with an --overwrite.
  void mark_overwrite();
  virtual void open() {}
  /// The frame has been written whole, from an input with this hash. Any thread may call these.
  void commit(Index row, FrameHash hash);
  virtual void abandon(Index /*row*/) {}
  /// Gives the output its name once no frame is pending, and removes what it replaces.
  void publish();
  /// For a run that its input has ended. If it has no frame, it leaves no trace.
  void withdraw();

 protected:
  virtual void inspect(const Visit& visit) const = 0;
  virtual void store(Index /*row*/, FrameHash /*hash*/) {}
  /// False if other runs have yet to replace their part.
  virtual bool conclude() { return true; }

  /// Hidden files about it have names that begin with this.
  [[nodiscard]] virtual std::filesystem::path hidden_prefix() const;
  [[nodiscard]] virtual std::filesystem::path marker() const;
  [[nodiscard]] virtual bool resumes_overwrite() const;
  /// What other runs on it would call a frame, and the inputs on which they must agree.
  [[nodiscard]] virtual std::string part_name(Index frame) const {
    return wanted_.frames.size() > 1 ? std::to_string(frame) : "";
  }
  [[nodiscard]] virtual std::vector<std::string> shared_inputs() const { return {""}; }

  [[nodiscard]] const std::filesystem::path& path() const { return wanted_.path; }
  [[nodiscard]] bool is_shared() const { return wanted_.own_frames.size() < wanted_.frames.size(); }
  /// Whether the run goes on with what was stored at `file`.
  [[nodiscard]] bool keeps(const std::filesystem::path& file) const;
  /// The wanted options, with leave to replace what is there only if that has been judged.
  [[nodiscard]] io::WriteOptions options_for(const std::filesystem::path& file) const;
  /// Whether this run or an earlier one has done the frame, or any frame.
  [[nodiscard]] bool is_done(Index row) const { return has(row) || committed_[row]; }
  [[nodiscard]] bool has_any_frame() const;

  Wanted wanted_;
  Monitor& monitor_;
  Resumption plan_;
  std::optional<Claim> claim_;

 private:
  /// What the marker said before this run wrote it.
  std::optional<std::array<std::string, 2>> earlier_marker_;
  std::mutex turn_;
  std::vector<bool> committed_;
};

/// An empty folder where a store is to be, as workflow managers make, counts as nothing.
bool is_present(const std::filesystem::path& file);

/// A finished image, which must be present.
Stored inspect_image(const std::filesystem::path& file, bool is_named);

/// Unfinished work that cannot be read. It is ours if it begins with `signature`.
Stored inspect_damaged(const std::filesystem::path& file, std::string_view signature,
                       const std::string& cause);

/// Those of the wanted frames for which has(place among them) holds, with a sample of other runs'.
std::vector<StoredFrame> stored_frames(const io::Provenance& record, const Wanted& wanted,
                                       const std::function<bool(Index)>& has);

/// For the outputs of other commands, by the same rules. Throws InputError, and writes nothing.
void require_replaceable(const std::filesystem::path& file, bool overwrite, bool is_named = true);

}  // namespace rldecon::output
