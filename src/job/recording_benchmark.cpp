#include "src/job/recording_benchmark.hpp"

#include "src/base/clock.hpp"
#include "src/job/planner/psf.hpp"
#include "src/job/read_ahead.hpp"
#include "src/job/temporary_folder.hpp"

namespace rldecon::job {

Outcome time_recording(Job job, const verify::Scene& scene, const std::filesystem::path& scratch,
                       const Progress& progress) {
  // Simulating a frame takes longer than a GPU needs to solve it, so a few are repeated.
  constexpr int kDistinctFrames = 4;
  const TemporaryFolder folder(scratch);
  job.images = {folder / "frames.tif"};
  job.psfs = {folder / "psf.tif"};
  job.side_images["labels"] = folder / "labels.tif";
  job.traces = folder / "traces.csv";
  job.given.insert("model");
  job.automatic = false;
  job.options.fails_on_disagreement = true;

  Monitor monitor(progress);
  const verify::Simulation simulation(scene);
  const io::WriteOptions counts{.type = io::OutputType::uint16};
  io::write_stack(job.psfs.front(), polling(simulation.psf(), monitor));
  const PlanOutline outline =
      outline_plan(simulation.psf().shape, simulation.frame_shape(), job.plan_options());
  io::write_stack(job.side_images["labels"], simulation.labels({outline.corner, outline.volume}),
                  counts);
  io::VolumeWriter writer(job.images.front(), {scene.frames, 1, simulation.frame_shape()}, counts);
  for (int first = 0; first < std::min(kDistinctFrames, scene.frames); ++first) {
    const Stack frame = simulation.frame(first);
    for (int time = first; time < scene.frames; time += kDistinctFrames) {
      monitor.poll();
      writer.write_box({time}, {}, frame);
    }
  }
  writer.publish();
  return run(std::move(job), progress);
}

double time_reading(const std::string& input, int threads, const Progress& progress) {
  Monitor monitor(progress);
  Recording recording({.names = {input},
                       .selection = {.channel = 0},
                       .read_ahead = read_ahead_of({.options = {.threads = threads}})},
                      monitor);
  const std::vector<Frame>& frames = recording.frames();
  const Schedule schedule{.frame = recording.usual_input(frames).dimensions.volume,
                          .overlapped = true,
                          .readers = recording.useful_readers()};
  recording.require_shape(schedule.frame);
  std::vector<FrameRecord> records(frames.size());
  std::vector<FrameRecord*> wanted;
  for (FrameRecord& record : records) {
    record.position = std::ssize(wanted);
    wanted.push_back(&record);
  }
  Steps steps(wanted, frames, /*warm_start=*/false);
  std::vector<ReadAhead::Buffers> buffers(schedule.frames_in_flight());
  for (ReadAhead::Buffers& channels : buffers) channels.emplace_back(schedule.frame);

  const auto read = [](const Step& step, ReadAhead::Buffers channels, FrameReader& reader) {
    Task task{.step = step, .frames = std::move(channels)};
    task.read_frames(reader);
    return task;
  };
  return static_cast<double>(frames.size()) / seconds_taken([&] {
           ReadAhead reading(recording, steps, schedule.readers, std::move(buffers), read);
           while (std::optional<Task> task = reading.next()) {
             reading.recycle(*task);
             monitor.poll();
           }
         });
}

}  // namespace rldecon::job
