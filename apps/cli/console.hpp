#pragma once

#include <string>
#include <string_view>

#include "src/base/monitor.hpp"
#include "src/options/json.hpp"

// Results go to stdout, and everything else to stderr. Any thread may call these.
namespace rldecon::app {

/// Writes a result to stdout, with control characters spelled out. Throws StorageError.
void print(std::string_view text);
inline void print_json(const Json& value) { print(json_text(value) + "\n"); }

/// Each writes a line to stderr, with control characters spelled out.
void say(std::string_view line);
void note(std::string_view line);
void warn(std::string_view line);

/// Shows a run's messages and results here, and lets Ctrl-C cancel it.
Progress console_progress();

/// On a terminal, keeps `line` below the messages until it is replaced. Empty removes it.
void show_status(std::string_view line);

}  // namespace rldecon::app
