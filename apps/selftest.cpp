#include "src/verify/selftest.hpp"

#include <algorithm>

#include "apps/cli/command.hpp"
#include "apps/cli/console.hpp"
#include "rldecon/version.hpp"

namespace rldecon::app {
namespace {

class SelftestCommand : public Command {
 public:
  void declare(Flags& flags) override {
    flags.options({"device", "threads", "simd", "engine"}, job_);
    flags.toggle("--quick", "Leave out the sizes above 256 x 256", quick_);
    flags.toggle("--json", "Print the results as JSON", json_);
    flags.footer("On a GPU, --engine auto checks both engines. Exits with 1 if a check fails.");
  }

  ExitStatus run() override {
    job_.options.warn = warn;
    const Options hardware = job_.plan_options();
    const DeviceChoice choice = choose_device(hardware.device);
    say("checking " + to_string(choice.device) + " (" + choice.name + "): " + choice.reason);
    const std::vector<verify::Check> checks = verify::selftest(
        hardware, quick_ ? verify::SelftestScope::quick : verify::SelftestScope::full,
        [this](const verify::Check& check) {
          if (!json_) print(to_string(check) + "\n");
        });
    const auto passed = std::ranges::count_if(checks, &verify::Check::passed);
    const auto failed = std::ssize(checks) - passed;
    if (json_) {
      print_json({{"version", version()},
                  {"device", to_string(choice.device)},
                  {"device_name", choice.name},
                  {"passed", failed == 0},
                  {"checks", json_of_checks(checks)}});
    } else {
      print(std::to_string(passed) + " passed, " + std::to_string(failed) + " failed\n");
    }
    return failed == 0 ? ExitStatus::done : ExitStatus::failed;
  }

 private:
  static Json json_of_checks(const std::vector<verify::Check>& checks) {
    Json list = Json::array();
    for (const verify::Check& check : checks) {
      list.push_back({{"name", check.name},
                      {"engine", check.engine},
                      {"passed", check.passed()},
                      {"error", check.error},
                      {"tolerance", check.tolerance},
                      {"failure", check.failure.empty() ? Json() : Json(check.failure)}});
    }
    return list;
  }

  job::Job job_;
  bool quick_ = false;
  bool json_ = false;
};

const CommandEntry kSelftestEntry("selftest", "Check this machine against a float64 reference",
                                  make_command<SelftestCommand>);

}  // namespace
}  // namespace rldecon::app
