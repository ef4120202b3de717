#include "src/base/control_group.hpp"

#include <map>

#include "tests/support/catch.hpp"
#include "tests/support/scratch_folder.hpp"

namespace rldecon {
namespace {

GroupLimits limits_of_tree(const std::string& groups, const std::string& mounts,
                           std::map<std::string, std::string> files) {
  const test::ScratchFolder root;
  files["proc/self/cgroup"] = groups;
  files["proc/self/mountinfo"] = "20 1 8:1 / / rw - ext4 /dev/sda1 rw\n" + mounts;
  for (const auto& [name, text] : files) {
    std::filesystem::create_directories((root / name).parent_path());
    std::ofstream(root / name) << text << '\n';
  }
  return control_group_limits(root / "");
}

TEST_CASE("the limits of a parent group count in version 2") {
  const GroupLimits limits =
      limits_of_tree("0::/job/step:0", R"(30 20 0:26 / /c\040g rw shared:4 - cgroup2 cgroup2 rw)",
                     {{"c g/job/memory.max", "4000"},
                      {"c g/job/cpu.max", "250000 100000"},
                      {"c g/job/step:0/memory.max", "max"},
                      {"c g/job/step:0/memory.swap.max", "100"},
                      {"c g/job/step:0/cpu.max", "max 100000"},
                      {"c g/other/memory.max", "1"}});
  CHECK(limits.cores == 3);
  CHECK(limits.bytes_on(9000, 500) == 4100);
  CHECK(limits.bytes_on(3000, 0) == 3000);
}

TEST_CASE("the limits of a parent group count in version 1") {
  const std::string groups = "4:memory:/slurm/job\n2:cpu,cpuacct:/a/b\n1:cpuset:/c\n0::/";
  const std::string mounts =
      "31 20 0:27 / /m rw - cgroup cgroup rw,memory\n"
      "32 20 0:28 / /p rw - cgroup cgroup rw,cpu,cpuacct";
  std::map<std::string, std::string> files{
      {"m/slurm/memory.limit_in_bytes", "4000"},
      {"m/slurm/job/memory.limit_in_bytes", "9223372036854771712"},
      {"p/a/cpu.cfs_quota_us", "100000"},
      {"p/a/cpu.cfs_period_us", "50000"},
      {"p/a/b/cpu.cfs_quota_us", "-1"},
      {"p/a/b/cpu.cfs_period_us", "100000"},
      {"p/c/cpu.cfs_quota_us", "1000"},
      {"p/c/cpu.cfs_period_us", "100000"}};
  const auto bytes = [&] { return limits_of_tree(groups, mounts, files).bytes_on(9000, 500); };
  CHECK(limits_of_tree(groups, mounts, files).cores == 2);
  CHECK(bytes() == 4500);
  files["m/slurm/memory.memsw.limit_in_bytes"] = "4200";
  CHECK(bytes() == 4200);
  files["m/slurm/job/memory.swappiness"] = "0";
  CHECK(bytes() == 4000);
  files["m/slurm/memory.use_hierarchy"] = "0";
  CHECK(bytes() == 9000);
}

TEST_CASE("a container finds its group at the mount point") {
  const std::string mount = "31 20 0:27 /docker/abc /m ro - cgroup cgroup rw,memory";
  const std::map<std::string, std::string> files{
      {"m/memory.limit_in_bytes", "4000"},
      {"m/memory.stat", "rss 5\nhierarchical_memory_limit 3000"}};
  CHECK(limits_of_tree("4:memory:/docker/abc", mount, files).memory == 3000);
  CHECK(limits_of_tree("4:memory:/docker/abcd", mount, files).memory == SIZE_MAX);
  CHECK(
      limits_of_tree("0::/", "30 20 0:26 / /u ro - cgroup2 none rw", {{"u/cpu.max", "5000 100000"}})
          .cores == 1);
}

TEST_CASE("without control groups the machine is the limit") {
  const GroupLimits limits = limits_of_tree("", "", {});
  CHECK(limits.cores == INT_MAX);
  CHECK(limits.bytes_on(9000, 500) == 9500);
}

}  // namespace
}  // namespace rldecon
