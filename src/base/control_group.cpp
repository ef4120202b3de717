#include "src/base/control_group.hpp"

#include <algorithm>
#include <charconv>
#include <fstream>
#include <iterator>
#include <sstream>
#include <string>
#include <vector>

namespace rldecon {
namespace {

std::vector<std::string> words_of(std::istream&& text) {
  return {std::istream_iterator<std::string>(text), {}};
}

/// SIZE_MAX for a word that is absent, "max" or -1, which all mean that there is no limit.
std::size_t limit_at(const std::vector<std::string>& words, std::size_t index) {
  std::size_t limit = SIZE_MAX;
  if (index < words.size()) {
    std::from_chars(words[index].data(), words[index].data() + words[index].size(), limit);
  }
  return limit;
}

/// Lowers `limits` to those of one group. Files of the other version are simply absent.
void apply_group(const std::filesystem::path& group, bool is_own, GroupLimits& limits) {
  const auto read = [&](const char* file, std::size_t index = 0) {
    return limit_at(words_of(std::ifstream(group / file)), index);
  };
  const std::size_t quota = std::min(read("cpu.max"), read("cpu.cfs_quota_us"));
  const std::size_t period = std::min(read("cpu.max", 1), read("cpu.cfs_period_us"));
  if (quota > 0 && period > 0 && std::max(quota, period) != SIZE_MAX) {
    limits.cores = static_cast<int>(std::min<std::size_t>(limits.cores, (quota - 1) / period + 1));
  }

  // On older kernels a parent in version 1 may keep its limit for itself.
  if (!is_own && read("memory.use_hierarchy") == 0) return;
  // A container cannot see the groups above its own, but version 1 sums up their limits.
  const std::vector<std::string> stat = words_of(std::ifstream(group / "memory.stat"));
  const auto inherited = [&](const char* key) {
    return limit_at(stat, std::ranges::find(stat, key) - stat.begin() + 1);
  };
  limits.memory = std::min({limits.memory, read("memory.max"), read("memory.limit_in_bytes"),
                            inherited("hierarchical_memory_limit")});
  limits.swap = std::min(limits.swap, read("memory.swap.max"));
  limits.memory_and_swap = std::min({limits.memory_and_swap, read("memory.memsw.limit_in_bytes"),
                                     inherited("hierarchical_memsw_limit")});
  // Such a group is killed at its limit even if the machine has swap.
  if (is_own && read("memory.swappiness") == 0) limits.swap = 0;
}

/// The kernel writes a space in a mount's path as \040.
std::filesystem::path unescaped_path(std::string text) {
  for (auto at = text.find('\\'); at != std::string::npos && at + 4 <= text.size();
       at = text.find('\\', at + 1)) {
    unsigned char letter = 0;
    std::from_chars(text.data() + at + 1, text.data() + at + 4, letter, 8);
    text.replace(at, 4, 1, static_cast<char>(letter));
  }
  return text;
}

struct GroupMount {
  /// The group that is mounted, which in a container is not the top one.
  std::filesystem::path group;
  std::filesystem::path point;
  /// Between commas. Empty for version 2.
  std::string controllers;
};

/// A line is "ID PARENT DEVICE GROUP POINT OPTIONS... - TYPE SOURCE OPTIONS".
std::vector<GroupMount> group_mounts(const std::filesystem::path& root) {
  std::vector<GroupMount> mounts;
  std::ifstream lines(root / "proc/self/mountinfo");
  for (std::string line; std::getline(lines, line);) {
    const bool unified = line.find(" - cgroup2 ") != std::string::npos;
    if (!unified && line.find(" - cgroup ") == std::string::npos) continue;
    const std::vector<std::string> words = words_of(std::istringstream(line));
    if (words.size() < 5) continue;
    mounts.push_back({unescaped_path(words[3]), root / unescaped_path(words[4]).relative_path(),
                      unified ? "" : "," + words.back() + ","});
  }
  return mounts;
}

}  // namespace

std::size_t GroupLimits::bytes_on(std::size_t machine_memory, std::size_t machine_swap) const {
  return std::min(memory_and_swap, std::min(memory, machine_memory) + std::min(swap, machine_swap));
}

GroupLimits control_group_limits(const std::filesystem::path& root) {
  GroupLimits limits;
  const std::vector<GroupMount> mounts = group_mounts(root);
  // A line is "ID:CONTROLLERS:GROUP".
  std::ifstream lines(root / "proc/self/cgroup");
  for (std::string id, controllers, group;
       std::getline(std::getline(std::getline(lines, id, ':'), controllers, ':'), group);) {
    for (const GroupMount& mount : mounts) {
      const bool matches = controllers.empty() ? mount.controllers.empty()
                                               : mount.controllers.find("," + controllers + ",") !=
                                                     std::string::npos;
      const std::filesystem::path below =
          std::filesystem::path(group).lexically_relative(mount.group);
      if (!matches || (!below.empty() && *below.begin() == "..")) continue;
      std::filesystem::path folder = mount.point;
      for (const std::filesystem::path& name : below) {
        apply_group(folder, /*is_own=*/false, limits);
        folder /= name;
      }
      apply_group(folder, /*is_own=*/true, limits);
    }
  }
  return limits;
}

}  // namespace rldecon
