#include "apps/cli/command.hpp"
#include "apps/cli/console.hpp"
#include "rldecon/version.hpp"
#include "src/base/stack_checks.hpp"
#include "src/formats/hyperstack.hpp"
#include "src/job/recording_benchmark.hpp"
#include "src/job/report.hpp"
#include "src/job/wording.hpp"
#include "src/verify/benchmark.hpp"

namespace rldecon::app {
namespace {

class BenchCommand : public Command {
 public:
  void declare(Flags& flags) override {
    constexpr int kMostIterations = 1'000'000;
    constexpr int kMostLenslets = 64;
    flags.value("--shape", "K,H,W", "The volume's size (default 41,2048,2048, or that of --psf)",
                [this](const std::string& text) { shape_ = parse_shape(text); });
    flags.text("--psf", "FILE", "Time your own PSF, and not a simulated one", psf_);
    flags.value("--psf-shape", "K,H,W", "The PSF's size (default: the volume's)",
                [this](const std::string& text) { job_.psf_shape = parse_shape(text); });
    flags.number("--lenslets", "N", "Lenslets along each side of the array (default 3)",
                 job_.lenslets, 1, kMostLenslets);
    flags.number("-n,--iterations", "N", "Warm iterations to time, after the first (default 10)",
                 job_.warm_iterations, 1, kMostIterations);
    flags.number("--frames", "N",
                 "Time a recording of N frames from its file to traces, with -n each", frames_, 2);
    flags.text("--scratch", "DIR", "Where its files go meanwhile (default: the temporary folder)",
               scratch_);
    flags.text("--read", "INPUT", "Time only the reading of your own recording, on --threads",
               recording_);
    flags.toggle("--json", "Print the results as JSON", json_);

    flags.group("What to time, as in 'rldecon run'");
    flags.options(
        {"model", "convention", "psf_background", "psf_trim", "background", "boundary", "support",
         "method", "accelerate", "tv", "device", "threads", "simd", "engine", "views", "batch"},
        run_);
  }

  ExitStatus run() override {
    if (!recording_.empty()) return time_reading();
    require(run_.side_images.empty(),
            "a benchmark takes a disc, Y,X,R, for --support and a level for --background");
    if (!psf_.empty()) {
      require(frames_ == 0 && !job_.psf_shape, "--psf cannot go with --frames or --psf-shape");
      job_.psf = io::open_hyperstack(psf_, io::Reading::stack, {}).planes();
      job_.volume = job_.psf->shape;
    }
    job_.volume = shape_.value_or(job_.volume);
    if (frames_ > 0) return time_recording();
    job_.options = run_.plan_options();
    job_.options.warn = warn;
    const verify::BenchmarkResult result = verify::benchmark(job_);
    say("device: " + describe(result.engine));
    if (json_) {
      print_json(report(result));
    } else {
      print(to_string(result));
    }
    return ExitStatus::done;
  }

 private:
  [[nodiscard]] ExitStatus time_reading() const {
    require(frames_ == 0 && psf_.empty() && !shape_,
            "--read cannot go with --frames, --psf or --shape");
    const double speed = job::time_reading(recording_, run_.options.threads, console_progress());
    if (json_) {
      print_json({{"version", version()}, {"frames_per_second", speed}});
    } else {
      print(fmt::format("frames a second  {:.4g}\n", speed));
    }
    return ExitStatus::done;
  }

  ExitStatus time_recording() {
    const Progress progress = console_progress();
    run_.run.iterations = job_.warm_iterations;
    const verify::Scene scene{.volume = job_.volume,
                              .model = run_.options.psf.model,
                              .psf_shape = job_.psf_shape,
                              .lenslets = job_.lenslets,
                              .frames = frames_};
    const job::Outcome outcome = job::time_recording(run_, scene, scratch_, progress);
    if (json_) {
      print_json({{"version", version()},
                  {"frames", frames_},
                  {"iterations", run_.run.iterations},
                  {"setup_seconds", outcome.setup_seconds},
                  {"total_seconds", outcome.total_seconds},
                  {"frames_per_second", outcome.frames_per_second},
                  {"device_busy", outcome.device_busy}});
    } else {
      print(fmt::format("set-up           {}\nframes a second  {:.3g}\ndevice busy      {:.1f}%\n",
                        describe_seconds(outcome.setup_seconds), outcome.frames_per_second,
                        100 * outcome.device_busy));
    }
    return outcome.status == "done" ? ExitStatus::done : ExitStatus::failed;
  }

  [[nodiscard]] Json report(const verify::BenchmarkResult& result) const {
    const Options& options = job_.options;
    const auto* disc = std::get_if<Disc>(&options.support);
    return {{"version", version()},
            {"psf_shape", json_of(result.psf)},
            {"frame_shape", json_of(result.frame)},
            {"volume_shape", json_of(result.outline.volume)},
            {"grid", json_of(result.outline.grid)},
            {"views", result.outline.views},
            {"batch", result.outline.batch},
            {"model", to_string(options.psf.model)},
            {"convention", to_string(options.psf.convention)},
            {"boundary", to_string(result.outline.boundary)},
            {"support", disc != nullptr ? Json{disc->y, disc->x, disc->radius} : Json()},
            {"method", to_string(method_of(options))},
            {"accelerate", method_of(options) == Method::momentum},
            {"tv", options.tv_weight},
            {"engine", json_of(result.engine)},
            {"plan_seconds", result.plan_seconds},
            {"start_seconds", result.start_seconds},
            {"first_iteration_seconds", result.first_iteration_seconds},
            {"warm_iteration_seconds", json_of(result.warm)},
            {"each_warm_iteration_seconds", result.warm_seconds},
            {"least_traffic_bytes", result.least_traffic_bytes},
            {"bytes_per_second", result.bytes_per_second()},
            {"peak_resident_bytes", result.peak_resident_bytes}};
  }

  verify::BenchmarkJob job_;
  job::Job run_;
  std::optional<Shape> shape_;
  std::string psf_;
  std::string recording_;
  int frames_ = 0;
  std::string scratch_;
  bool json_ = false;
};

const CommandEntry kBenchEntry("bench",
                               "Time the iterations, or a whole recording, on a simulated job",
                               make_command<BenchCommand>);

}  // namespace
}  // namespace rldecon::app
