#pragma once

#include <climits>
#include <cstddef>
#include <cstdint>
#include <filesystem>

namespace rldecon {

/// What Slurm, Docker or systemd allow this process, through Linux's control groups.
struct GroupLimits {
  std::size_t memory = SIZE_MAX;
  /// Version 2 limits swap by itself, and version 1 its sum with memory.
  std::size_t swap = SIZE_MAX;
  std::size_t memory_and_swap = SIZE_MAX;
  /// The quota of processor time, rounded up.
  int cores = INT_MAX;

  /// The most that the process could hold on a machine with this much memory and swap.
  [[nodiscard]] std::size_t bytes_on(std::size_t machine_memory, std::size_t machine_swap) const;
};

/// The lowest limits of the process's groups and their parents, in both versions. /proc and the
/// mount points are looked for under `root`.
GroupLimits control_group_limits(const std::filesystem::path& root = "/");

}  // namespace rldecon
