#include "src/formats/volume_writer.hpp"

#include <sys/resource.h>

#include <algorithm>
#include <cmath>
#include <csignal>

#include "src/formats/hyperstack.hpp"
#include "src/formats/json.hpp"
#include "src/formats/write/journal.hpp"
#include "src/verify/compare.hpp"
#include "src/verify/random.hpp"
#include "tests/support/catch.hpp"
#include "tests/support/scratch_folder.hpp"

namespace rldecon::io {
namespace {

Stack read_stack(const std::string& input) {
  return read_all(open_hyperstack(input, Reading::stack).planes());
}

using test::ScratchFolder;
using Names = std::set<std::string>;

constexpr Dimensions kRecording{3, 2, {3, 9, 14}};

struct Output {
  std::string name;
  Compression compression;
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

/// A resumable recording, which goes on with the frames that its journal has.
class Recording {
 public:
  Recording(const std::filesystem::path& path, Compression compression,
            std::chrono::seconds sync_interval = std::chrono::hours(1))
      : finished_(journalled_frames(path)),
        writer_(path, kRecording,
                {.compression = compression, .frame_hashes = finished_hashes(), .recording = true},
                Resumable{.claim = &claim_,
                          .keeps_partial = std::filesystem::exists(Journal::path_for(path)),
                          .finished = finished_,
                          .sync_interval = sync_interval}) {}

  static std::vector<bool> journalled_frames(const std::filesystem::path& path) {
    std::vector<bool> frames(kRecording.frames);
    if (!std::filesystem::exists(Journal::path_for(path))) return frames;
    const Journal journal = Journal::read(path).value();
    for (Index frame = 0; frame < kRecording.frames; ++frame) {
      frames[frame] = journal.end_offsets[frame * kRecording.channels] != 0;
      CHECK(journal.recording.record.frame_hashes[frame] ==
            static_cast<FrameHash>(frames[frame] ? 100 + frame : 0));
    }
    return frames;
  }

  void write(Index frame, bool commits = true) {
    for (Index index = 2 * frame; index < 2 * frame + 2; ++index)
      writer_.write_box(slot_at(index), {}, numbered_volume(index));
    if (commits) writer_.commit_frame(frame, 100 + frame);
  }

  void finish() {
    for (Index frame = 0; frame < kRecording.frames; ++frame) {
      if (!finished_[frame]) write(frame);
    }
    writer_.publish();
  }

  VolumeWriter& writer() { return writer_; }

 private:
  [[nodiscard]] std::vector<FrameHash> finished_hashes() const {
    std::vector<FrameHash> hashes;
    for (const bool finished : finished_) hashes.push_back(finished ? 100 + hashes.size() : 0);
    return hashes;
  }

  File claim_;
  std::vector<bool> finished_;
  VolumeWriter writer_;
};

/// For each volume: 'v' if it is the numbered one, 'n' if it is NaN, else '?'.
std::string recorded_volumes(const std::filesystem::path& path) {
  const Hyperstack stack = open_hyperstack(path, Reading::volumes, {.all_channels = true});
  REQUIRE(stack.dimensions() == kRecording);
  std::string found;
  for (Index index = 0; index < kRecording.volume_count(); ++index) {
    const Stack volume = read_all(stack.planes(slot_at(index)));
    found += verify::same_bits(volume, numbered_volume(index)) ? 'v'
             : std::ranges::all_of(volume.view().samples(),
                                   [](float voxel) { return std::isnan(voxel); })
                 ? 'n'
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
    Stack tile(box.shape);
    for (Index z = 0; z < box.shape.depth; ++z) {
      for (Index y = 0; y < box.shape.height; ++y) {
        std::copy_n(&volume.view()(box.corner.z + z, box.corner.y + y, box.corner.x),
                    box.shape.width, &tile.mutable_view()(z, y, 0));
      }
    }
    writer.write_box({}, box.corner, tile);
  }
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
    if (rows == 0) writer.write_box({}, {}, whole);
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
    CHECK_THROWS_AS(writer.write_box({}, {}, volume), StorageError);
  }
  writer.write_box({}, {}, volume);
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

TEST_CASE("an interrupted recording looks unfinished, and keeps the frames that were committed") {
  const Output output = each_output();
  CAPTURE(output.name, output.compression);
  const ScratchFolder folder;
  const std::filesystem::path path = folder / output.name;
  {
    Recording interrupted(path, output.compression);
    interrupted.write(2);
    interrupted.write(0, false);
  }
  CHECK(folder.names() == Names{output.name + ".journal", output.name + ".partial"});
  CHECK_THROWS_WITH(open_dataset(path.string() + ".partial"), ContainsSubstring("--resume"));
  CHECK(Recording::journalled_frames(path) == std::vector<bool>{false, false, true});
}

TEST_CASE("a frame that awaits its sync counts only if the file has all of its bytes") {
  const Output output = each_output();
  CAPTURE(output.name, output.compression);
  const ScratchFolder folder;
  const std::filesystem::path path = folder / output.name;
  const std::string journal = Journal::path_for(path);
  Recording(path, output.compression, std::chrono::seconds(0)).write(0);
  const std::size_t line = std::filesystem::file_size(journal);
  Recording(path, output.compression).write(2);
  const std::string bytes = File::open(journal).read_text(0, std::filesystem::file_size(journal));
  REQUIRE(bytes.find(R"({"ends")") == line);
  REQUIRE(Recording::journalled_frames(path) == std::vector<bool>{true, false, true});

  // A power cut may have lost any write, or the end of the line.
  const std::string partial = partial_path(path);
  const auto flip = [&](std::uint64_t offset) {
    const std::string byte(1, static_cast<char>(~File::open(partial).read_text(offset, 1)[0]));
    File::claim(partial, partial).value().write(offset, byte);
  };
  for (const auto& write : nlohmann::json::parse(bytes.substr(line))["writes"]
                               .get<std::vector<std::array<std::uint64_t, 3>>>()) {
    flip(write[0] + write[1] - 1);
    CHECK(Recording::journalled_frames(path) == std::vector<bool>{true, false, false});
    flip(write[0] + write[1] - 1);
  }
  std::filesystem::resize_file(journal, bytes.size() - 2);
  CHECK(Recording::journalled_frames(path) == std::vector<bool>{true, false, false});
  Recording(path, output.compression).finish();
  CHECK(recorded_volumes(path) == "vvvvvv");
}

TEST_CASE("a frame that is dropped is NaN in every channel, and is listed") {
  const Output output = each_output();
  CAPTURE(output.name, output.compression);
  const ScratchFolder folder;
  const std::filesystem::path path = folder / output.name;
  Recording recording(path, output.compression);
  recording.write(0);
  recording.write(1, false);
  recording.writer().drop_frame(1);
  recording.write(2);
  recording.writer().publish();
  CHECK(recorded_volumes(path) == "vvnnvv");
  CHECK(read_provenance(path).value().missing == std::vector{slot_at(2), slot_at(3)});
  CHECK(read_provenance(path).value().frame_hashes == std::vector<FrameHash>{100, 0, 102});
  CHECK(folder.names() == Names{output.name});
}

TEST_CASE("wherever the disk fills, nothing looks finished and no volume is lost") {
  const Output output = each_output();
  const ScratchFolder whole;
  Recording(whole / output.name, output.compression).finish();
  const std::uintmax_t size = std::filesystem::file_size(whole / output.name);

  // The last of these fail only as the structure is added.
  for (const std::uintmax_t limit :
       {std::uintmax_t{100}, size / 3, size / 2, size * 3 / 4, size - 200, size - 1}) {
    CAPTURE(output.name, output.compression, limit);
    const ScratchFolder folder;
    const std::filesystem::path path = folder / output.name;
    std::vector<bool> finished(kRecording.frames);
    const auto run_until_full = [&] {
      const FileSizeLimit full(limit);
      Recording recording(path, output.compression);
      for (Index frame = 0; frame < kRecording.frames; ++frame) {
        recording.write(frame);
        finished[frame] = true;
      }
      recording.writer().publish();
    };
    CHECK_THROWS_AS(run_until_full(), StorageError);
    CHECK_FALSE(std::filesystem::exists(path));
    CHECK(Recording::journalled_frames(path) == finished);
    Recording(path, output.compression).finish();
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
  CHECK_THROWS_AS(writer.write_box({3, 0}, {}, numbered_volume(0)), InputError);
  writer.publish();
  CHECK(folder.names().empty());
}

}  // namespace
}  // namespace rldecon::io
