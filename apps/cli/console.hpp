#pragma once

#include <cstdint>
#include <string>
#include <string_view>

// Results go to stdout, and everything else to stderr. Any thread may call these.
namespace rldecon::app {

/// Writes a result to stdout, as it is. Throws StorageError.
void print(std::string_view text);

/// Each writes a line to stderr, with control characters spelled out.
void say(std::string_view line);
void note(std::string_view line);
void warn(std::string_view line);
void print_error(std::string_view line);

/// Leaves out a warning that has been given before.
void warn_once(const std::string& line);

/// Whether stderr is a terminal.
bool on_terminal();

/// On a terminal, keeps `line` below the messages until it is replaced. Empty removes it.
void show_status(std::string_view line);

/// "1 frame", "2 frames".
std::string counted(std::int64_t count, const std::string& noun);

/// `number` with `decimals` digits after the point.
std::string fixed(double number, int decimals);

/// "12.3 ms", "4.56 s", "7 min 5 s" or "2 h 10 min".
std::string describe_seconds(double seconds);

}  // namespace rldecon::app
