#include "src/verify/selftest.hpp"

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
    Json checks = Json::array();
    int failed = 0;
    const auto report = [&](const verify::Check& check) {
      if (!json_) print(to_string(check) + "\n");
      if (!check.passed()) ++failed;
      checks.push_back({{"name", check.name},
                        {"engine", check.engine},
                        {"passed", check.passed()},
                        {"error", check.error},
                        {"tolerance", check.tolerance},
                        {"failure", check.failure.empty() ? Json() : Json(check.failure)}});
    };
    verify::selftest(hardware, quick_ ? verify::SelftestScope::quick : verify::SelftestScope::full,
                     report);
    if (json_) {
      print_json({{"version", version()},
                  {"device", to_string(choice.device)},
                  {"device_name", choice.name},
                  {"passed", failed == 0},
                  {"checks", checks}});
    } else {
      print(fmt::format("{} passed, {} failed\n", checks.size() - failed, failed));
    }
    return failed == 0 ? ExitStatus::done : ExitStatus::failed;
  }

 private:
  job::Job job_;
  bool quick_ = false;
  bool json_ = false;
};

const CommandEntry kSelftestEntry("selftest", "Check this machine against a float64 reference",
                                  make_command<SelftestCommand>);

}  // namespace
}  // namespace rldecon::app
