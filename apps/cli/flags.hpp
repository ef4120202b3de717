#pragma once

#include <deque>
#include <functional>
#include <limits>
#include <string>
#include <type_traits>
#include <vector>

#include "rldecon/names.hpp"
#include "src/options/option.hpp"

// A subcommand describes its flags as plain data, and parser.cpp hands them to CLI11. That keeps
// CLI11, which takes many seconds to compile, in one file.
namespace rldecon::app {

/// Receives a flag's value, which for a toggle is "true" or "false". If it throws InputError, the
/// flag's name is put before the message.
using TakeValue = std::function<void(const std::string&)>;

struct Flag {
  enum class Kind { toggle, one_value, many_values };

  Kind kind = Kind::one_value;
  /// "-n,--iterations", or a name without dashes for a positional argument.
  std::string names;
  /// What the help calls the value: "N", "FILE".
  std::string value_name;
  std::string help;
  std::string group;
  TakeValue take;
  bool is_required = false;
  /// For a toggle that is on by default: "--no-auto".
  std::string negation;

  void required() { is_required = true; }
};

/// Targets keep their values when a flag is not given, and must outlive parsing.
class Flags {
 public:
  /// Later flags are listed under this heading.
  void group(std::string heading) { group_ = std::move(heading); }
  /// Text for the end of the help.
  void footer(std::string text) { footer_ = std::move(text); }
  /// Adds --config FILE, which reads any of the other flags from TOML.
  void allow_config_file() { config_file_allowed_ = true; }

  /// An option of the table, which goes into `job`.
  Flag& option(const job::Option& option, job::Job& job);
  void options(std::initializer_list<const char*> names, job::Job& job);

  Flag& toggle(std::string names, std::string help, bool& target);
  Flag& value(std::string names, std::string value_name, std::string help, TakeValue take);
  /// Refuses an empty value, which is usually an unset shell variable.
  Flag& text(std::string names, std::string value_name, std::string help, std::string& target);
  /// A flag that may be repeated, or any number of positional arguments.
  Flag& list(std::string names, std::string value_name, std::string help,
             std::vector<std::string>& target);

  /// Whole or real, after the type of `target`. The limits are inclusive.
  template <class Number>
  Flag& number(std::string names, std::string value_name, std::string help, Number& target,
               std::type_identity_t<Number> least,
               std::type_identity_t<Number> most = std::numeric_limits<Number>::max()) {
    return value(std::move(names), std::move(value_name), std::move(help),
                 [&target, least, most](const std::string& given) {
                   target = parse_number<Number>(given, least, most);
                 });
  }

  /// The help lists the words, and names the current value of `target` as the default.
  template <NamedChoice Choice>
  Flag& choice(std::string names, const std::string& help, Choice& target) {
    return value(std::move(names), choice_words<Choice>(),
                 help + " (default " + to_string(target) + ")",
                 [&target](const std::string& given) { target = parse_choice<Choice>(given); });
  }

  [[nodiscard]] const std::deque<Flag>& all() const { return flags_; }
  [[nodiscard]] const std::string& footer() const { return footer_; }
  [[nodiscard]] bool config_file_allowed() const { return config_file_allowed_; }

 private:
  std::deque<Flag> flags_;
  std::string group_ = "Options";
  std::string footer_;
  bool config_file_allowed_ = false;
};

}  // namespace rldecon::app
