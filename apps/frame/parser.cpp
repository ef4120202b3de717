#include "apps/frame/parser.hpp"

#include <CLI/CLI.hpp>

#include "apps/frame/console.hpp"

namespace rldecon::app {
namespace {

/// "--iterations" of "-n,--iterations".
std::string long_name(const Flag& flag) { return split(flag.names, ',').back(); }

void add_flag(CLI::App& parser, const Flag& flag) {
  const auto take = [&flag](const std::string& given) {
    try {
      flag.take(given);
    } catch (const InputError& error) {
      throw InputError(long_name(flag) + ": " + error.what());
    }
  };
  if (flag.kind == Flag::Kind::toggle) {
    parser
        .add_flag_callback(
            flag.names, [take] { take({}); }, flag.help)
        ->group(flag.group);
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

}  // namespace

bool parse_arguments(const CommandEntry& entry, const Flags& flags,
                     const std::vector<std::string>& arguments) {
  const std::string program = "rldecon " + std::string(entry.name());
  CLI::App parser(std::string(entry.summary()), program);
  parser.footer(flags.footer());
  for (const Flag& flag : flags.all()) add_flag(parser, flag);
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
