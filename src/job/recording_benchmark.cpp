#include "src/job/recording_benchmark.hpp"

#include "src/job/planner/psf.hpp"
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

}  // namespace rldecon::job
