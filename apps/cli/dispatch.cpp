#include "apps/cli/dispatch.hpp"

#include <csignal>
#include <filesystem>
#include <new>
#include <string>
#include <vector>

#include "apps/cli/command.hpp"
#include "apps/cli/console.hpp"
#include "apps/cli/interrupt.hpp"
#include "apps/cli/parser.hpp"
#include "rldecon/version.hpp"

namespace rldecon::app {
namespace {

std::string usage() {
  std::string text =
      "Richardson-Lucy deconvolution\nUsage: rldecon COMMAND [OPTIONS]\n\nCommands:\n";
  for (const auto& [name, entry] : CommandEntry::all()) {
    text += fmt::format("  {:12}{}\n", name, entry->summary);
  }
  return text + "\n'rldecon COMMAND --help' lists the options, 'rldecon --version' the version.\n";
}

ExitStatus dispatch(const std::vector<std::string>& arguments) {
  if (arguments.empty()) {
    say(usage());
    return ExitStatus::bad_input;
  }
  const std::string& name = arguments.front();
  if (name == "-h" || name == "--help" || name == "--version") {
    print(name == "--version" ? "rldecon " + std::string(version()) + "\n" : usage());
    return ExitStatus::done;
  }
  if (!CommandEntry::all().contains(name)) {
    throw InputError(
        "'" + name + "' is not a command. See " +
        (name == "convert" ? "'python -m rldecon.convert --help'." : "'rldecon --help'."));
  }
  const CommandEntry& entry = *CommandEntry::all().at(name);
  const std::unique_ptr<Command> command = entry.make();
  Flags flags;
  command->declare(flags);
  const bool proceed = parse_arguments(entry, flags, {arguments.begin() + 1, arguments.end()});
  return proceed ? command->run() : ExitStatus::done;
}

ExitStatus report_failure(const char* message, ExitStatus status) {
  show_status({});
  say("error: " + std::string(message));
  return status;
}

ExitStatus dispatch_and_report(const std::vector<std::string>& arguments) {
  try {
    return dispatch(arguments);
  } catch (const Cancelled&) {
    show_status({});
    say("interrupted");
    end_by_interrupt();
  } catch (const InputError& error) {
    return report_failure(error.what(), ExitStatus::bad_input);
  } catch (const std::filesystem::filesystem_error& error) {
    return report_failure(error.what(), ExitStatus::bad_input);
  } catch (const std::bad_alloc&) {
    return report_failure("out of memory", ExitStatus::resources);
  } catch (const std::exception& error) {
    return report_failure(error.what(), ExitStatus::resources);
  }
}

}  // namespace

int run_command(const std::vector<std::string>& arguments) {
  // A file-size limit then fails the write, which is reported, instead of ending the process.
  (void)std::signal(SIGXFSZ, SIG_IGN);
  return static_cast<int>(dispatch_and_report(arguments));
}

}  // namespace rldecon::app
