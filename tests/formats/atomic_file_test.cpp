#include "src/formats/atomic_file.hpp"

#include "rldecon/error.hpp"
#include "src/base/host_memory.hpp"
#include "tests/support/catch.hpp"
#include "tests/support/scratch_folder.hpp"

namespace rldecon::io {
namespace {

using test::file_contents;
using test::ScratchFolder;

TEST_CASE("a file that is not committed leaves the old one and nothing else") {
  const ScratchFolder folder;
  write_file(folder / "a", "old", false);
  AtomicFile(folder / "a", true).file().write(0, "new");
  CHECK(file_contents(folder / "a") == "old");
  CHECK(folder.names() == std::set<std::string>{"a"});
}

TEST_CASE("a file is replaced only with permission, even one that appears meanwhile") {
  const ScratchFolder folder;
  AtomicFile slow(folder / "a", false);
  slow.file().write(0, "slow");
  write_file(folder / "a", "quick", false);
  CHECK_THROWS_WITH(slow.commit(), ContainsSubstring("--overwrite"));
  CHECK_THROWS_AS(check_writable(folder / "a", false), InputError);
  CHECK(file_contents(folder / "a") == "quick");
  write_file(folder / "a", "new", true);
  CHECK(file_contents(folder / "a") == "new");
}

TEST_CASE("the temporary file of a killed run is reused") {
  const ScratchFolder folder;
  const std::filesystem::path temporary = AtomicFile(folder / "a", false).temporary_path();
  std::ofstream(temporary) << "a long remnant";
  write_file(folder / "a", "new", false);
  CHECK(file_contents(folder / "a") == "new");
  CHECK(folder.names() == std::set<std::string>{"a"});
}

TEST_CASE("a symbolic link is written through") {
  const ScratchFolder folder;
  write_file(folder / "real", "old", false);
  std::filesystem::create_symlink("real", folder / "link");
  write_file(folder / "link", "new", true);
  CHECK(std::filesystem::is_symlink(folder / "link"));
  CHECK(file_contents(folder / "real") == "new");
}

TEST_CASE("an output that cannot be written is found at once") {
  const ScratchFolder folder;
  std::filesystem::create_directory(folder / "d");
  CHECK_THROWS_WITH(check_writable(folder / "none/a", true),
                    ContainsSubstring("create its folder"));
  CHECK_THROWS_AS(check_writable(folder / "d", true), InputError);
  CHECK_THROWS_AS(check_writable(folder / std::string(300, 'x'), true), InputError);
  CHECK_NOTHROW(check_writable(folder / std::string(255, 'x'), true));
  CHECK_THROWS_AS(check_free_space(folder / "none/a", UINT64_MAX), StorageError);
  CHECK_NOTHROW(check_free_space(folder / "none/a", 1));
}

TEST_CASE("bulk writes land intact at any offset and from any address") {
  const ScratchFolder folder;
  const std::size_t offset = GENERATE(0, 100, 4096);
  const std::size_t skew = GENERATE(0, 4);
  const std::size_t length = (5 << 20) + 7;
  const auto memory = allocate_zeroed<char>(length + skew);
  const std::span<char> bytes(memory.get() + skew, length);
  for (std::size_t i = 0; i < length; i += 61) bytes[i] = static_cast<char>(i / 61 % 251);
  AtomicFile output(folder / "a", false);
  DirectWriter(output.file()).write(offset, std::as_bytes(bytes));
  output.commit();
  const bool same =
      file_contents(folder / "a") == std::string(offset, '\0') + std::string(bytes.data(), length);
  CHECK(same);
}

}  // namespace
}  // namespace rldecon::io
