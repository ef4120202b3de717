#include "src/formats/volume_writer.hpp"

#include <sys/resource.h>

#include <algorithm>
#include <cmath>
#include <csignal>

#include "src/formats/hyperstack.hpp"
#include "src/verify/compare.hpp"
#include "src/verify/random.hpp"
#include "tests/support/catch.hpp"
#include "tests/support/scratch_folder.hpp"

namespace rldecon::io {
namespace {

using test::ScratchFolder;
using Names = std::set<std::string>;

constexpr Dimensions kRecording{3, 2, {3, 9, 14}};

struct Output {
  std::string name;
  Compression compression;

  [[nodiscard]] WriteOptions recording() const {
    return {.compression = compression, .fingerprint = "f", .recording = true};
  }
  [[nodiscard]] WriteOptions resuming() const {
    WriteOptions options = recording();
    options.resume = true;
    return options;
  }
};

Output each_output() {
  const int index = GENERATE(range(0, 7));
  const std::vector<std::string> names{"v.tif", "v.ome.tif", "v.h5", "v.npy"};
  return {names[index % 4], index < 4 ? Compression::none : Compression::deflate};
}

/// Whole numbers, so that uint16 holds them too.
Stack numbered_volume(Index index, Shape shape = kRecording.volume) {
  Stack volume(shape);
  verify::Random random{static_cast<std::uint64_t>(index)};
  for (float& voxel : volume.mutable_view().samples())
    voxel = static_cast<float>(random.below(60000));
  return volume;
}

Slot slot_at(Index index) { return {index / kRecording.channels, index % kRecording.channels}; }

void write_numbered(VolumeWriter& writer, const std::vector<Index>& indices) {
  for (const Index index : indices) writer.write_volume(slot_at(index), numbered_volume(index));
}

void write_the_rest(VolumeWriter& writer) {
  for (Index index = 0; index < kRecording.volume_count(); ++index) {
    if (!writer.has(slot_at(index))) write_numbered(writer, {index});
  }
  writer.publish();
}

/// For each volume: 'v' if it is the numbered one, '0' if it is dark, else '?'.
std::string recorded_volumes(const std::filesystem::path& path) {
  const Hyperstack stack = open_hyperstack(path, Reading::volumes, {.all_channels = true});
  REQUIRE(stack.dimensions() == kRecording);
  std::string found;
  for (Index index = 0; index < kRecording.volume_count(); ++index) {
    const Stack volume = read_all(stack.planes(slot_at(index)));
    found += verify::same_bits(volume, numbered_volume(index)) ? 'v'
             : verify::total(volume) == 0                      ? '0'
                                                               : '?';
  }
  return found;
}

/// While this lives, no file can grow past `bytes`, as on a full disk.
class FileSizeLimit {
 public:
  explicit FileSizeLimit(rlim_t bytes) : handler_(std::signal(SIGXFSZ, SIG_IGN)) {
    getrlimit(RLIMIT_FSIZE, &before_);
    const rlimit limit{bytes, before_.rlim_max};
    setrlimit(RLIMIT_FSIZE, &limit);
  }
  ~FileSizeLimit() {
    setrlimit(RLIMIT_FSIZE, &before_);
    static_cast<void>(std::signal(SIGXFSZ, handler_));
  }

 private:
  void (*handler_)(int);
  rlimit before_{};
};

TEST_CASE("tiles in any order make a volume") {
  const Output output = each_output();
  const OutputType type = GENERATE(OutputType::float32, OutputType::uint16);
  CAPTURE(output.name, output.compression, type);
  const ScratchFolder folder;
  const Stack volume = numbered_volume(0);
  VolumeWriter writer(folder / output.name, {.volume = volume.shape()},
                      {.type = type, .compression = output.compression});
  for (const Box& box : std::vector<Box>{{{1, 4, 5}, {2, 5, 9}},
                                         {{0, 0, 0}, {1, 9, 14}},
                                         {{1, 4, 0}, {2, 5, 5}},
                                         {{1, 0, 0}, {2, 4, 14}}}) {
    CHECK_FALSE(writer.has({}));
    Stack tile(box.shape);
    for (Index z = 0; z < box.shape.depth; ++z) {
      for (Index y = 0; y < box.shape.height; ++y) {
        std::copy_n(&volume.view()(box.corner.z + z, box.corner.y + y, box.corner.x),
                    box.shape.width, &tile.mutable_view()(z, y, 0));
      }
    }
    writer.write_box({}, box.corner, tile);
  }
  CHECK(writer.has({}));
  CHECK_FALSE(std::filesystem::exists(folder / output.name));
  writer.publish();
  CHECK(verify::same_bits(read_stack(folder / output.name), volume));
  CHECK(folder.names() == Names{output.name});
}

TEST_CASE("the file depends neither on the threads nor on how the volume is cut into boxes") {
  const Output output = each_output();
  const OutputType type = GENERATE(OutputType::float32, OutputType::uint16);
  CAPTURE(output.name, output.compression, type);
  // A plane is several pieces or strips, and ends in the middle of a page.
  static const Stack volume = numbered_volume(0, {2, 1031, 1021});
  const StackView whole = volume;
  const ScratchFolder folder;
  const auto written = [&](int threads, Index rows) {
    VolumeWriter writer(
        folder / output.name, {.volume = whole.shape},
        {.type = type, .compression = output.compression, .threads = threads, .overwrite = true});
    if (rows == 0) writer.write_volume({}, whole);
    for (Index z = 0; rows > 0 && z < whole.shape.depth; ++z) {
      for (Index y = 0; y < whole.shape.height; y += rows) {
        const Shape band{1, std::min(rows, whole.shape.height - y), whole.shape.width};
        writer.write_box({}, {z, y, 0}, {&whole(z, y, 0), band});
      }
    }
    writer.publish();
    return test::file_contents(folder / output.name);
  };
  const std::string serial = written(1, 0);
  CHECK(verify::same_bits(read_stack(folder / output.name), volume));
  for (const Index rows : {0, 700, 1031}) CHECK(bool{written(5, rows) == serial});
}

TEST_CASE("uint16 rounds to the nearest, and counts what every thread clips") {
  const Compression compression = GENERATE(Compression::none, Compression::deflate);
  const std::vector<float> given{NAN,   -INFINITY, -0.3F,     -0.25F, 0.24F,
                                 0.25F, 32767.7F,  32767.75F, 1e30F};
  const std::vector<float> stored{0, 0, 0, 0, 0, 1, 65535, 65535, 65535};
  constexpr Index kClippedInPlane = 5;
  Stack volume(Shape{4, 1024, 512});
  Stack expected(volume.shape());
  for (Index z = 0; z < volume.shape().depth; ++z) {
    std::ranges::copy(given, &volume.mutable_view()(z, 300 * z, 0));
    std::ranges::copy(stored, &expected.mutable_view()(z, 300 * z, 0));
  }
  const ScratchFolder folder;
  CHECK(write_stack(
            folder / "v.h5", volume.view(),
            {.type = OutputType::uint16, .scale = 2, .compression = compression, .threads = 3}) ==
        volume.shape().depth * kClippedInPlane);
  CHECK(verify::same_bits(read_stack(folder / "v.h5"), expected));
}

TEST_CASE("a disk that fills under several threads is reported, and the box can be written again") {
  const Compression compression = GENERATE(Compression::none, Compression::deflate);
  const Stack volume = numbered_volume(0, {6, 520, 520});
  const ScratchFolder folder;
  VolumeWriter writer(folder / "v.tif", {.volume = volume.shape()},
                      {.compression = compression, .threads = 4});
  {
    const FileSizeLimit full(1'500'000);
    CHECK_THROWS_AS(writer.write_volume({}, volume), StorageError);
  }
  CHECK_FALSE(writer.has({}));
  writer.write_volume({}, volume);
  writer.publish();
  CHECK(verify::same_bits(read_stack(folder / "v.tif"), volume));
}

TEST_CASE("a writer's memory is small for small planes, and does not grow with large ones") {
  const Compression compression = GENERATE(Compression::none, Compression::deflate);
  const auto bytes = [&](Shape volume, int threads) {
    return writer_bytes({.volume = volume}, {.compression = compression, .threads = threads});
  };
  CHECK(bytes({5, 32, 32}, 128) < 300'000);
  CHECK(bytes({41, 2048, 2048}, 8) > 4 * bytes({41, 2048, 2048}, 1));
  CHECK(bytes({41, 8192, 8192}, 8) < 8 * 2'500'000);
}

TEST_CASE("an interrupted recording looks unfinished and resumes where it stopped") {
  const Output output = each_output();
  CAPTURE(output.name, output.compression);
  const ScratchFolder folder;
  const std::filesystem::path path = folder / output.name;
  {
    VolumeWriter writer(path, kRecording, output.recording());
    write_numbered(writer, {4, 1});
    writer.write_box(slot_at(2), {}, numbered_volume(9, {1, 9, 14}));
    CHECK_THROWS_WITH(VolumeWriter(path, kRecording, output.resuming()),
                      ContainsSubstring("another process"));
  }
  CHECK(folder.names() == Names{output.name + ".journal", output.name + ".partial"});
  CHECK_THROWS_WITH(open_dataset(path.string() + ".partial"), ContainsSubstring("--resume"));
  CHECK_THROWS_WITH(VolumeWriter(path, kRecording, output.recording()),
                    ContainsSubstring("--resume"));

  WriteOptions changed = output.resuming();
  changed.fingerprint = "g";
  CHECK_THROWS_WITH(VolumeWriter(path, kRecording, changed), ContainsSubstring("have changed"));
  CHECK_THROWS_WITH(VolumeWriter(path, {4, 2, kRecording.volume}, output.resuming()),
                    ContainsSubstring("4 x 2 volumes"));

  CHECK(finished_volumes(path, kRecording, output.resuming()) ==
        std::vector<bool>{false, true, false, false, true, false});
  VolumeWriter writer(path, kRecording, output.resuming());
  write_the_rest(writer);
  CHECK(recorded_volumes(path) == "vvvvvv");
  CHECK(folder.names() == Names{output.name});
  CHECK_THROWS_WITH(VolumeWriter(path, kRecording, changed), ContainsSubstring("have changed"));
  CHECK(folder.names() == Names{output.name});
}

TEST_CASE("volumes that failed are dark, listed, and supplied by a later run") {
  const Output output = each_output();
  CAPTURE(output.name, output.compression);
  const ScratchFolder folder;
  const std::filesystem::path path = folder / output.name;
  VolumeWriter first(path, kRecording, output.recording());
  write_numbered(first, {0, 1, 3, 4});
  first.write_box(slot_at(2), {}, numbered_volume(9, {1, 9, 14}));
  first.publish();
  CHECK(recorded_volumes(path) == "vv0vv0");
  CHECK(read_provenance(path).value().missing == std::vector{slot_at(2), slot_at(5)});

  {
    VolumeWriter interrupted(path, kRecording, output.resuming());
    write_numbered(interrupted, {5});
  }
  CHECK(recorded_volumes(path) == "vv0vv0");
  CHECK(finished_volumes(path, kRecording, output.resuming()) ==
        std::vector<bool>{true, true, false, true, true, true});
  VolumeWriter last(path, kRecording, output.resuming());
  write_the_rest(last);
  CHECK(recorded_volumes(path) == "vvvvvv");
  CHECK(read_provenance(path).value().missing.empty());

  const auto written = std::filesystem::last_write_time(path);
  VolumeWriter(path, kRecording, output.resuming()).publish();
  const bool untouched = std::filesystem::last_write_time(path) == written;
  CHECK(untouched);
  CHECK(folder.names() == Names{output.name});
}

TEST_CASE("resuming a replacement takes nothing from the file that it replaces") {
  const ScratchFolder folder;
  const Output output{"v.h5", Compression::none};
  const std::filesystem::path path = folder / output.name;
  VolumeWriter old(path, kRecording, output.recording());
  write_the_rest(old);
  WriteOptions replacing = output.recording();
  replacing.overwrite = true;
  {
    VolumeWriter interrupted(path, kRecording, replacing);
    write_numbered(interrupted, {0});
  }
  VolumeWriter(path, kRecording, output.resuming()).publish();
  CHECK(recorded_volumes(path) == "v00000");
}

TEST_CASE("wherever the disk fills, nothing looks finished and no volume is lost") {
  const Output output = each_output();
  const ScratchFolder whole;
  VolumeWriter unbroken(whole / output.name, kRecording, output.recording());
  write_the_rest(unbroken);
  const std::uintmax_t size = std::filesystem::file_size(whole / output.name);

  // The last of these fail only as the structure is added.
  for (const std::uintmax_t limit :
       {std::uintmax_t{100}, size / 3, size / 2, size * 3 / 4, size - 200, size - 1}) {
    CAPTURE(output.name, output.compression, limit);
    const ScratchFolder folder;
    const std::filesystem::path path = folder / output.name;
    std::vector<bool> finished(kRecording.volume_count());
    const auto run_until_full = [&] {
      const FileSizeLimit full(limit);
      VolumeWriter writer(path, kRecording, output.recording());
      for (Index index = 0; index < kRecording.volume_count(); ++index) {
        write_numbered(writer, {index});
        finished[index] = true;
      }
      writer.publish();
    };
    CHECK_THROWS_AS(run_until_full(), StorageError);
    CHECK_FALSE(std::filesystem::exists(path));
    CHECK(finished_volumes(path, kRecording, output.resuming()) == finished);
    VolumeWriter writer(path, kRecording, output.resuming());
    write_the_rest(writer);
    CHECK(recorded_volumes(path) == "vvvvvv");
    CHECK(folder.names() == Names{output.name});
  }
}

TEST_CASE("a writer refuses what does not fit, and leaves nothing if it gets nothing") {
  const ScratchFolder folder;
  CHECK_THROWS_WITH(VolumeWriter(folder / "v.png", kRecording, {}), ContainsSubstring(".ome.tif"));
  CHECK_THROWS_WITH(
      VolumeWriter(folder / "v.npy", kRecording, {.compression = Compression::deflate}),
      ContainsSubstring("cannot be compressed"));
  CHECK_THROWS_WITH(VolumeWriter(folder / "v.tif", kRecording, {.scale = 2}),
                    ContainsSubstring("uint16"));
  VolumeWriter writer(folder / "v.tif", kRecording, {.recording = true});
  CHECK_THROWS_AS(writer.write_box({}, {1, 0, 0}, numbered_volume(0)), InputError);
  CHECK_THROWS_AS(writer.write_volume({3, 0}, numbered_volume(0)), InputError);
  writer.publish();
  CHECK(folder.names().empty());
}

}  // namespace
}  // namespace rldecon::io
