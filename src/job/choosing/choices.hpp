#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "src/job/inputs.hpp"
#include "src/measure/lenslets.hpp"
#include "src/options/json.hpp"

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

  /// "--offset 100.2", or "no --support". The hot pixels are `auto`, since they may be thousands.
  [[nodiscard]] std::string flag() const;
  /// The same, but without a long value.
  [[nodiscard]] std::string short_flag() const;
};

/// What the choices were made from, for a picture.
struct Evidence {
  /// The mean frame, and a frame as the camera wrote it; or a plane of a z-stack.
  Stack frame;
  Stack raw;
  Index plane = 0;
  double dark_level = 0;
  Index channel = 0;
  std::optional<measure::Lenslets> lenslets;
};

struct Choices {
  std::vector<Choice> made;
  /// Kept only in a dry run.
  Evidence evidence;

  /// Adds a choice, and gives the job its value.
  void make(Job& job, Choice choice);
  /// Those that give the same volumes with --no-auto.
  [[nodiscard]] std::string flags() const;
};

/// Whether the option is `auto`, or is not given and left to be chosen.
bool is_to_choose(const Job& job, const std::string& option);

/// The choices that decide how the inputs are read: the PSF's axes and roll, and the model. Or all
/// of them, if the job has its earlier ones. Throws InputError if the files are ambiguous.
Choices choose_reading(Job& job, Monitor& monitor);

/// Makes the other choices, in the job and its spec, and tells of all. They depend on neither the
/// shard nor the frames to do. Throws InputError.
void choose(Job& job, Inputs& inputs, const Resources& resources, Choices& choices,
            Monitor& monitor);

/// Each choice as its flag takes it, for an output's record.
std::map<std::string, std::string> recorded_choices(const Choices& choices);

/// The flags, each option's value and the reasons, for the report.
Json json_of_choices(const Choices& choices, const Job& job);

}  // namespace rldecon::job
