#include "apps/cli/parser.hpp"

#include <CLI/CLI.hpp>

#include "apps/cli/config_file.hpp"
#include "apps/cli/console.hpp"
#include "src/base/stack_checks.hpp"

namespace rldecon::app {
namespace {

/// "--iterations" of "-n,--iterations".
std::string long_name(const Flag& flag) { return split(flag.names, ',').back(); }

void add_flag(CLI::App& parser, const Flag& flag) {
  const auto take = [&flag](const std::string& given) {
    with_context(long_name(flag), [&] { flag.take(given); });
  };
  if (flag.kind == Flag::Kind::toggle) {
    // As one option with its negation, so that either on the command line wins over a config file.
    const std::string names = flag.names + (flag.negation.empty() ? "" : ",!" + flag.negation);
    parser.add_flag(names, flag.help)
        ->group(flag.group)
        ->each([&flag, take](const std::string& given) {
          bool is_on = false;
          if (!CLI::detail::lexical_cast(given, is_on))
            throw InputError(long_name(flag) + ": '" + given + "' is not true or false");
          take(is_on ? "true" : "false");
        });
    return;
  }
  const auto take_all = [take](const CLI::results_t& values) {
    for (const std::string& given : values) take(given);
    return true;
  };
  CLI::Option* option = parser.add_option(flag.names, take_all, flag.help);
  option->type_name(flag.value_name)->group(flag.group)->required(flag.is_required);
  if (flag.kind == Flag::Kind::many_values) {
    option->take_all();
    if (option->get_positional()) option->expected(1, -1)->allow_extra_args();
  }
}

/// Leaves out the "{false}" that CLI11 puts after a negation.
class HelpFormatter : public CLI::Formatter {
 public:
  std::string make_option_name(const CLI::Option* option, bool is_positional) const override {
    const std::string name = CLI::Formatter::make_option_name(option, is_positional);
    return name.substr(0, name.find('{'));
  }
};

/// Hands CLI11 the entries of a TOML file, each checked against the flags.
class TomlOptions : public CLI::ConfigTOML {
 public:
  TomlOptions(const Flags& flags, std::string_view table, const CLI::Option& file_flag)
      : flags_(&flags), table_(table), file_flag_(&file_flag) {}

  std::vector<CLI::ConfigItem> from_config(std::istream& input) const override {
    // Room for the names of many thousands of frames.
    constexpr std::streamsize kMostBytes = 1 << 24;
    return with_context(file_flag_->results().back(), [&] {
      std::string bytes;
      for (char byte = 0; input.get(byte); bytes += byte) {
        if (std::ssize(bytes) == kMostBytes) throw InputError("it is too large to hold options");
      }
      std::vector<CLI::ConfigItem> found;
      for (const ConfigEntry& entry : read_config(bytes, table_))
        found.push_back(item_of(entry, found));
      return found;
    });
  }

 private:
  [[nodiscard]] CLI::ConfigItem item_of(const ConfigEntry& entry,
                                        const std::vector<CLI::ConfigItem>& earlier) const {
    const auto refusal = [&](const std::string& cause) {
      return InputError("line " + std::to_string(entry.line) + ": '" + entry.key + "' " + cause);
    };
    const auto flag = std::ranges::find_if(flags_->all(), [&](const Flag& candidate) {
      const std::string name = CLI::detail::to_lower(long_name(candidate));
      return name == entry.key || name == "--" + entry.key ||
             candidate.negation == "--" + entry.key;
    });
    if (flag == flags_->all().end()) throw refusal("is not an option; use a flag's long name");
    if (entry.values.empty()) throw refusal("has no value");

    CLI::ConfigItem item;
    item.name = long_name(*flag).substr(long_name(*flag).find_first_not_of('-'));
    if (std::ranges::count(earlier, item.name, &CLI::ConfigItem::name) > 0)
      throw refusal("sets " + long_name(*flag) + " a second time");
    item.inputs = entry.values;
    if (flag->kind != Flag::Kind::many_values) item.inputs = {CLI::detail::join(entry.values)};
    if (flag->kind == Flag::Kind::toggle) {
      const std::string text = CLI::detail::to_lower(item.inputs.front());
      if (text != "true" && text != "false") throw refusal("must be true or false");
      const bool is_negated = flag->negation == "--" + entry.key;
      item.inputs = {(text == "true") != is_negated ? "true" : "false"};
    }
    return item;
  }

  const Flags* flags_;
  std::string_view table_;
  const CLI::Option* file_flag_;
};

}  // namespace

bool parse_arguments(const CommandEntry& entry, const Flags& flags,
                     const std::vector<std::string>& arguments) {
  const std::string program = "rldecon " + std::string(entry.name);
  CLI::App parser(std::string(entry.summary), program);
  parser.formatter(std::make_shared<HelpFormatter>());
  parser.footer(flags.footer());
  for (const Flag& flag : flags.all()) add_flag(parser, flag);
  if (flags.config_file_allowed()) {
    CLI::Option* file_flag = parser.set_config(
        "--config", "", "Read options from a TOML file; those on the command line win");
    // Some versions of CLI11 pass over a missing file.
    file_flag->type_name("FILE")->check(CLI::ExistingPath.description(""));
    parser.config_formatter(std::make_shared<TomlOptions>(flags, entry.name, *file_flag));
  }
  try {
    parser.parse(std::vector<std::string>(arguments.rbegin(), arguments.rend()));
  } catch (const CLI::CallForHelp&) {
    print(parser.help());
    return false;
  } catch (const CLI::ParseError& error) {
    throw InputError(std::string(error.what()) + "\nSee '" + program + " --help'.");
  }
  return true;
}

}  // namespace rldecon::app
