#pragma once

#include <functional>
#include <string>
#include <string_view>
#include <vector>

#include "rldecon/names.hpp"
#include "src/options/job.hpp"
#include "src/options/json.hpp"

namespace rldecon::job {

enum class PsfKind { widefield, confocal, lightsheet, gaussian, beads, lightfield };

constexpr ChoiceNames<PsfKind, 6> names_of(PsfKind /*tag*/) {
  using enum PsfKind;
  return {{{"widefield", widefield},
           {"confocal", confocal},
           {"lightsheet", lightsheet},
           {"gaussian", gaussian},
           {"beads", beads},
           {"lightfield", lightfield}}};
}

/// A row of an option table. Flags, config keys, Python's keywords, what outputs record and what
/// resuming compares all come from these.
struct Option {
  /// What Python takes for it, and turns into the text that the command would be given.
  enum class Type { toggle, word, path, inputs, whole, number, wholes, numbers, ranges, size };
  /// A spectrum file fixes the first kind, and a Plan takes the first two.
  enum class Scope { psf, plan, job };

  /// "psf_origin", which is the flag --psf-origin.
  std::string name;
  Type type;
  /// What the help calls the value: "N", "VALUE|FILE|auto".
  std::string value_name;
  std::string help;
  /// Checks the text and puts it in the job. Throws InputError.
  std::function<void(Job&, const std::string&)> parse;
  /// The value as outputs record it. Only an option that changes the result has this.
  std::function<Json(const Job&)> record;
  /// Set if the value may be a side image. A plan's options take it through `attach`.
  bool takes_image = false;
  void (*attach)(Options&, StackView) = nullptr;

  /// The help's heading. An option without one has no flag.
  std::string group;
  Scope scope = Scope::job;
  /// For `rldecon psf`, the kinds that take it.
  std::vector<PsfKind> kinds;
  /// For a toggle, which then also has a flag that starts with --no-.
  bool on_by_default = false;

  [[nodiscard]] std::string flag() const;
  /// Whether this value is the name of a side image, and not numbers, `auto` or `none`.
  [[nodiscard]] bool names_image(const std::string& text) const;
  /// A toggle takes "true" or "false". Throws InputError, without the flag's name.
  void set(Job& job, const std::string& text) const;
  /// Unlike `set`, this never takes an image called "10" for a level.
  void set_image(Job& job, const std::string& input) const;
};

constexpr ChoiceNames<Option::Type, 10> names_of(Option::Type /*tag*/) {
  using enum Option::Type;
  return {{{"toggle", toggle},
           {"word", word},
           {"path", path},
           {"inputs", inputs},
           {"whole", whole},
           {"number", number},
           {"wholes", wholes},
           {"numbers", numbers},
           {"ranges", ranges},
           {"size", size}}};
}

/// Those of a run and those of `rldecon psf`, in the order of the help.
const std::vector<Option>& option_table();
const std::vector<Option>& psf_option_table();
/// Throws InputError if there is none.
const Option& option_named(std::string_view name,
                           const std::vector<Option>& table = option_table());

/// What the options that a spectrum file fixes record of `psf`.
Json psf_parameters(const PsfOptions& psf);
/// A spectrum file has its options built in, so a job may only repeat them. Throws InputError.
void refuse_contradictions(const Job& job, const SpectrumSource& spectrum);

}  // namespace rldecon::job
