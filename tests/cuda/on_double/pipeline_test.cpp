// What a whole recording costs on the test double: waits, downloads and overlap.
#include "src/job/run.hpp"
#include "src/solver/plan_internals.hpp"
#include "src/verify/simulation.hpp"
#include "tests/cuda/gpu/view_job.hpp"
#include "tests/cuda/on_double/fresh_double.hpp"
#include "tests/support/scratch_folder.hpp"

namespace rldecon {
namespace {

constexpr Shape kRecordingVolume{7, 60, 64};

/// What each further frame of a traces-only batch adds to the test double's counts.
cuda_double::Counters cost_of_a_frame(job::Job job) {
  constexpr int kFew = 3;
  constexpr int kMany = 7;
  const cuda_double::FreshDouble fresh;
  const test::ScratchFolder folder;
  const verify::Simulation simulation({.volume = kRecordingVolume});
  job.psfs = {folder / "psf.npy"};
  job.images = std::vector<std::string>(kMany, folder / "frame.npy");
  job.side_images["labels"] = folder / "labels.npy";
  job.traces = folder / "traces.csv";
  job.automatic = false;
  job.write.overwrite = true;
  job.devices = {{DeviceKind::cuda}};
  io::write_stack(job.psfs.front(), simulation.psf());
  io::write_stack(job.images.front(), simulation.frame());
  io::write_stack(job.side_images["labels"], simulation.labels({{}, kRecordingVolume}),
                  {.type = io::OutputType::uint16});
  const auto counts_for = [&](Index frames) {
    job.frames = {{0, frames}};
    cuda_double::reset();
    CHECK(job::run(job, {}).status == "done");
    CHECK(cuda_double::violation().empty());
    return cuda_double::counters();
  };
  const cuda_double::Counters few = counts_for(kFew);
  const cuda_double::Counters many = counts_for(kMany);
  // A pool may or may not grow by a buffer, which is then freed with a wait.
  const auto each = [&](std::int64_t cuda_double::Counters::*count) {
    return (many.*count - few.*count) / (kMany - kFew);
  };
  return {.allocations = each(&cuda_double::Counters::allocations),
          .synchronizations = each(&cuda_double::Counters::synchronizations),
          .bytes_downloaded = each(&cuda_double::Counters::bytes_downloaded)};
}

TEST_CASE("A traces-only batch downloads under 1% of a volume and waits at most twice a frame") {
  const Options options = GENERATE(
      Options{}, Options{.background = Automatic{}, .saturation = 900.0F, .accelerate = true});
  const cuda_double::Counters cost = cost_of_a_frame({.options = options});
  CAPTURE(cost.synchronizations, cost.bytes_downloaded);
  CHECK(cost.allocations == 0);
  CHECK(cost.synchronizations >= 1);
  CHECK(cost.synchronizations <= 2);
  CHECK(cost.bytes_downloaded > 0);
  CHECK(100 * cost.bytes_downloaded < kRecordingVolume.size() * Index{sizeof(float)});
}

TEST_CASE("A run's time has all of its launches, and none of the GPU's waits for the host") {
  const cuda_double::FreshDouble fresh({.idle_ticks = 1000});
  const verify::Simulation simulation({.volume = {2, 20, 24}});
  Plan plan(simulation.psf(), simulation.frame_shape(), {.device = {DeviceKind::cuda}});
  plan.synchronize();
  const auto launches = [] {
    return cuda_double::counters().kernels + cuda_double::counters().transforms;
  };
  const std::int64_t before = launches();
  const RunOptions looking{.iterations = 11, .progress = [](int, int) { return true; }};
  const double seconds = PlanInternals::queue_run(plan, simulation.frame(), looking).seconds();
  CHECK(std::llround(1e3 * seconds) == launches() - before);
}

TEST_CASE("A run says which views it used, and warns if they failed their check") {
  const bool wrong = GENERATE(false, true);
  const cuda_double::FreshDouble fresh({.transform_noise = wrong ? 1e-5 : 3e-7});
  const test::ScratchFolder folder;
  const gpu_checks::ViewJob scene(2, 2, 2, 3, 1);
  job::Job job{.options = {.support = scene.options.support}};
  job.psfs = {folder / "psf.npy"};
  job.images = {folder / "frame.npy"};
  job.output = folder / "volume.npy";
  job.report = folder / "report.json";
  job.devices = {{DeviceKind::cuda}};
  job.run.iterations = 1;
  job.automatic = false;
  io::write_stack(job.psfs.front(), scene.psf);
  io::write_stack(job.images.front(), scene.images.front());
  std::string said;
  const Progress progress{.message = [&](Severity, const std::string& line) { said += line; }};
  CHECK(job::run(job, progress).status == "done");
  const std::string report = test::file_contents(job.report);
  CHECK_THAT(report, ContainsSubstring(wrong ? "\"views\": 0" : "\"views\": 4"));
  CHECK((said.find("differ from the full grid") != std::string::npos) == wrong);
}

TEST_CASE("A queued run has not begun its iterations, and a plain one waits twice") {
  const cuda_double::FreshDouble fresh;
  const verify::Simulation simulation({.volume = kRecordingVolume});
  Plan plan(simulation.psf(), simulation.frame_shape(),
            {.device = {DeviceKind::cuda}, .overlap_uploads = true});
  const Stack frame = simulation.frame();
  plan.synchronize();
  const cuda_double::Counters before = cuda_double::counters();
  const QueuedRun run = PlanInternals::queue_run(plan, frame, {.iterations = 3});
  CHECK(cuda_double::counters().synchronizations == before.synchronizations + 1);
  CHECK(cuda_double::counters().transforms == before.transforms);
  CHECK(run.result().iterations == 3);
  CHECK(cuda_double::counters().transforms > before.transforms);
  plan.run(frame, {.iterations = 7, .poll = [](int, int) { return true; }});
  CHECK(cuda_double::counters().synchronizations == before.synchronizations + 4);
}

}  // namespace
}  // namespace rldecon
