#include "src/job/read_ahead.hpp"

#include <latch>

#include "tests/support/catch.hpp"
#include "tests/support/scratch_folder.hpp"

namespace rldecon::job {
namespace {

struct NineFrames {
  NineFrames() {
    io::write_stack(folder / "frames.npy", Stack({9, 4, 4}));
    recording.emplace(RecordingRequest{.names = {folder / "frames.npy"}}, monitor);
    for (FrameRecord& record : records) {
      record.position = std::ssize(wanted);
      wanted.push_back(&record);
    }
    steps.emplace(wanted, recording->frames(), false);
  }

  test::ScratchFolder folder;
  Monitor monitor;
  std::optional<Recording> recording;
  std::vector<FrameRecord> records{9};
  std::vector<FrameRecord*> wanted;
  std::optional<Steps> steps;
};

TEST_CASE_METHOD(NineFrames, "frames are read side by side, and come in order") {
  // The first frame is not done until a reader has gone on to the fourth.
  std::latch overtaken(1);
  ReadAhead reading(*recording, *steps, 3, std::vector<ReadAhead::Buffers>(4),
                    [&](const Step& step, ReadAhead::Buffers frames, FrameReader& /*reader*/) {
                      if (step.frame.number == 0) overtaken.wait();
                      if (step.frame.number == 3) overtaken.count_down();
                      return Task{.step = step, .frames = std::move(frames)};
                    });
  std::vector<Index> numbers;
  while (std::optional<Task> task = reading.next()) {
    numbers.push_back(task->step.frame.number);
    reading.recycle(*task);
  }
  CHECK(numbers == std::vector<Index>{0, 1, 2, 3, 4, 5, 6, 7, 8});
}

TEST_CASE_METHOD(NineFrames, "a reader's error comes in its turn, and the others can be left") {
  std::atomic<int> begun = 0;
  {
    ReadAhead reading(*recording, *steps, 3, std::vector<ReadAhead::Buffers>(4),
                      [&](const Step& step, const ReadAhead::Buffers&, FrameReader&) {
                        ++begun;
                        if (step.frame.number == 1) throw Cancelled();
                        return Task{step};
                      });
    CHECK(reading.next().value().step.frame.number == 0);
    CHECK_THROWS_AS(reading.next(), Cancelled);
  }
  CHECK(begun <= 4);
}

}  // namespace
}  // namespace rldecon::job
