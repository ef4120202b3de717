#include "apps/cli/shared_flags.hpp"

#include <algorithm>

#include "apps/cli/console.hpp"

namespace rldecon::app {

void add_device_flags(Flags& flags, Options& options) {
  flags.value("--device", "auto|cpu|cuda|cuda:I",
              "Where to compute; auto is the first usable card, or else the CPU",
              [&options](const std::string& given) { options.device = parse_device(given); });
  add_engine_flags(flags, options);
  options.warn = warn;
}

void add_engine_flags(Flags& flags, Options& options) {
  // More than any machine has cores, and few enough for the system to start.
  constexpr int kMostThreads = 4096;
  flags.number("--threads", "N", "CPU threads (default: every core that the process may use)",
               options.threads, 0, kMostThreads);
  flags.choice("--simd", "The CPU's instruction set", options.simd);
  flags.choice("--engine", "The CUDA engine", options.cuda_engine);
}

std::string describe(const EngineInfo& engine) {
  std::string detail = engine.device.name + "; " + engine.name;
  if (engine.device.device.kind == DeviceKind::cpu) {
    detail +=
        ", " + std::to_string(engine.threads) + (engine.threads == 1 ? " thread" : " threads");
  } else if (!engine.reason.empty()) {
    detail += ", " + engine.reason;
  }
  return to_string(engine.device.device) + " (" + detail + "): " + engine.device.reason;
}

void PsfFlags::declare(Flags& flags) {
  const auto remember = [this](Flag& flag) {
    flag.take = [this, take = flag.take, name = flag.names](const std::string& text) {
      take(text);
      given_.push_back(name);
    };
  };
  remember(flags.choice("--model",
                        "A 2D frame with a PSF for each depth, or a z-stack with a 3D PSF",
                        options_.model));
  remember(flags.choice("--convention", "tf and flfm reproduce those programs' numbers",
                        options_.convention));
  remember(flags.choice("--normalize", "What sums to 1; auto is plane, but none for tf and flfm",
                        options_.normalize));
  remember(flags.value("--psf-background", "VALUE|auto",
                       "Take the camera offset and the noise floor off a measured PSF",
                       [this](const std::string& text) {
                         options_.background = Automatic{};
                         if (text != "auto") options_.background = parse_number<float>(text, 0);
                       }));
  remember(flags.value("--psf-origin", "[Z,]Y,X|auto",
                       "The PSF pixel that a point maps to (default: the middle one)",
                       [this](const std::string& text) {
                         options_.origin = Automatic{};
                         if (text != "auto") options_.origin = parse_point(text);
                       }));
  remember(flags.value("--planes", "RANGE", "The PSF's depths to use, from 0: 5:36, ::2 or 3,7,9",
                       [this](const std::string& text) { planes_ = parse_ranges(text); }));
}

PsfOptions PsfFlags::options(Index depth) const {
  PsfOptions options = options_;
  try {
    options.planes = expand_ranges(planes_, depth);
  } catch (const InputError& error) {
    throw InputError(std::string("--planes: plane ") + error.what());
  }
  return options;
}

bool PsfFlags::given(const std::string& name) const {
  return std::ranges::find(given_, name) != given_.end();
}

void add_boundary_flag(Flags& flags, Boundary& boundary) {
  flags.choice("--boundary", "auto is wrap when the PSF has the frame's size, else pad", boundary);
}

}  // namespace rldecon::app
