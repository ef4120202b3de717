#pragma once

#include <map>
#include <memory>
#include <string_view>

#include "apps/cli/flags.hpp"

namespace rldecon::app {

enum class ExitStatus {
  done = 0,
  failed = 1,     ///< a check, or some frames
  bad_input = 2,  ///< what an InputError becomes
  resources = 3,  ///< what a DeviceError, OutOfMemory or StorageError becomes
};

/// A subcommand. To add one, put a file in apps/ that derives from this and ends with
///
///     const CommandEntry kInfoEntry("info", "Describe a file", make_command<InfoCommand>);
class Command {
 public:
  Command() = default;
  Command(const Command&) = delete;
  Command& operator=(const Command&) = delete;
  virtual ~Command() = default;

  virtual void declare(Flags& flags) = 0;
  /// Called once the flags are read. What it throws is printed, and sets the exit status.
  virtual ExitStatus run() = 0;
};

template <class Concrete>
std::unique_ptr<Command> make_command() {
  return std::make_unique<Concrete>();
}

/// Adds a subcommand to the program by being constructed, at namespace scope.
struct CommandEntry {
  using Factory = std::unique_ptr<Command> (*)();

  CommandEntry(const char* its_name, const char* its_summary, Factory factory)
      : name(its_name), summary(its_summary), make(factory) {
    all()[name] = this;
  }

  static std::map<std::string_view, const CommandEntry*>& all() {
    static std::map<std::string_view, const CommandEntry*> entries;
    return entries;
  }

  std::string_view name;
  std::string_view summary;
  Factory make;
};

}  // namespace rldecon::app
