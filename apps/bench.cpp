#include "apps/cli/command.hpp"
#include "apps/cli/json.hpp"
#include "apps/cli/shared_flags.hpp"
#include "apps/cli/summary_json.hpp"
#include "rldecon/version.hpp"
#include "src/verify/benchmark.hpp"

namespace rldecon::app {
namespace {

class BenchCommand : public Command {
 public:
  void declare(Flags& flags) override {
    constexpr int kMostIterations = 1'000'000;
    Options& options = job_.options;
    flags.value("--shape", "K,H,W", "The volume's size (default 41,2048,2048)",
                [this](const std::string& text) { job_.volume = parse_shape(text); });
    flags.value("--psf-shape", "K,H,W", "The PSF's size (default: the volume's)",
                [this](const std::string& text) { job_.psf_shape = parse_shape(text); });
    flags.number("-n,--iterations", "N", "Warm iterations to time, after the first (default 10)",
                 job_.warm_iterations, 1, kMostIterations);
    flags.toggle("--json", "Print the results as JSON", json_);

    flags.group("What to time, as in 'rldecon run'");
    flags.choice("--model", "A 2D frame, or a z-stack with a 3D PSF", options.psf.model);
    flags.choice("--convention", "Whose numbers to reproduce", options.psf.convention);
    add_boundary_flag(flags, options.boundary);
    flags.value("--support", "Y,X,R", "Confine the volume to a disc",
                [&options](const std::string& text) { options.support = parse_disc(text); });
    flags.toggle("--accelerate", "Add momentum", options.accelerate);
    flags.number("--tv", "WEIGHT", "Add total-variation regularisation", options.tv_weight, 0);
    add_device_flags(flags, options);
  }

  ExitStatus run() override {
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
  [[nodiscard]] Json report(const verify::BenchmarkResult& result) const {
    const Options& options = job_.options;
    const auto* disc = std::get_if<Disc>(&options.support);
    return {{"version", version()},
            {"psf_shape", json_of(result.psf)},
            {"frame_shape", json_of(result.frame)},
            {"volume_shape", json_of(result.outline.volume)},
            {"grid", json_of(result.outline.grid)},
            {"model", to_string(options.psf.model)},
            {"convention", to_string(options.psf.convention)},
            {"boundary", to_string(result.outline.boundary)},
            {"support", disc != nullptr ? Json{disc->y, disc->x, disc->radius} : Json()},
            {"accelerate", options.accelerate},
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
  bool json_ = false;
};

const CommandEntry kBenchEntry("bench", "Time the iterations on a simulated job",
                               make_command<BenchCommand>);

}  // namespace
}  // namespace rldecon::app
