#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "src/job/inputs.hpp"
#include "src/options/json.hpp"
#include "src/measure/lenslets.hpp"

namespace rldecon::job {

struct Resources;

/// What was chosen for one option.
struct Choice {
  std::string option;
  /// As its flag takes it. Empty if the option is left as it was.
  std::string value;
  std::string reason;
  /// Whether the data could not decide, so that this is only the safe choice.
  bool undecided = false;

  /// "--offset 100.2", or "no --support".
  [[nodiscard]] std::string flag() const;
};

/// What the choices were made from, for a picture.
struct Evidence {
  /// The mean frame and each pixel's highest count, or a plane of a z-stack.
  Stack frame;
  Stack highest;
  double dark_level = 0;
  Index channel = 0;
  std::optional<measure::Lenslets> lenslets;
};

struct Choices {
  std::vector<Choice> made;
  /// Kept only in a dry run.
  Evidence evidence;

  /// Those that give the same volumes in place of --auto.
  [[nodiscard]] std::string flags() const;
};

/// Turns --auto, and each option that is `auto`, into values in the job and its spec. They
/// depend on neither the shard nor the frames to do. Throws InputError.
Choices choose(Job& job, Inputs& inputs, const Resources& resources, Monitor& monitor);

/// Each choice as its flag takes it, with the hot pixels listed, for an output's record.
std::map<std::string, std::string> recorded_choices(const Choices& choices, const Job& job);

/// The flags, each option's value and the reasons, for the report.
Json json_of_choices(const Choices& choices, const Job& job);

/// Tells the user, in one line, if a job without --auto has plainly raw data.
void advise_auto(const Job& job, const Inputs& inputs, Monitor& monitor);

}  // namespace rldecon::job
