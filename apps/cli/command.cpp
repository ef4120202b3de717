#include "apps/cli/command.hpp"

#include <algorithm>
#include <utility>

namespace rldecon::app {
namespace {

const CommandEntry*& latest_entry() noexcept {
  static const CommandEntry* latest = nullptr;
  return latest;
}

}  // namespace

CommandEntry::CommandEntry(const char* name, const char* summary, Factory factory) noexcept
    : name_(name),
      summary_(summary),
      factory_(factory),
      previous_(std::exchange(latest_entry(), this)) {}

std::vector<const CommandEntry*> CommandEntry::all() {
  std::vector<const CommandEntry*> entries;
  for (const CommandEntry* entry = latest_entry(); entry != nullptr; entry = entry->previous_) {
    entries.push_back(entry);
  }
  std::ranges::sort(entries, {}, &CommandEntry::name);
  return entries;
}

}  // namespace rldecon::app
