// Written against the first release. It must build and print the same in every later one, so do
// not edit it to follow a change.
#include <algorithm>
#include <cstdio>
#include <rldecon/card_stack.hpp>
#include <rldecon/device.hpp>
#include <rldecon/error.hpp>
#include <rldecon/names.hpp>
#include <rldecon/options.hpp>
#include <rldecon/plan.hpp>
#include <rldecon/rldecon.hpp>
#include <rldecon/spectrum.hpp>
#include <rldecon/stack.hpp>
#include <rldecon/version.hpp>
#include <type_traits>

namespace rl = rldecon;

namespace {

constexpr rl::Shape kVolume{3, 12, 16};
constexpr rl::Shape kFrame{.depth = 1, .height = 12, .width = 16};

static_assert(std::is_base_of_v<std::runtime_error, rl::Error>);
static_assert(std::is_base_of_v<rl::DeviceError, rl::OutOfMemory>);
static_assert(std::is_base_of_v<rl::Error, rl::StorageError>);
static_assert(rl::bins_of(kFrame) == rl::Shape{1, 12, 9});

rl::Stack made(rl::Shape shape, int (*value)(int)) {
  rl::Stack stack(shape);
  int i = 0;
  for (float& sample : stack.mutable_view().samples()) sample = static_cast<float>(value(i++));
  return stack;
}

int light(int i) { return 10 + i * i % 97 + (i % 23 == 0 ? 400 : 0); }

struct Data {
  rl::Stack psf = made(kVolume, [](int i) { return i * 37 % 41 == 0 ? 40 + i % 13 : 1; });
  rl::Stack stack = made(kVolume, light);
  rl::Stack frame = made(kFrame, light);
  rl::Stack mask = made(kFrame, [](int i) { return i % 11 != 0 ? 1 : 0; });
};

/// The shape, and sums that change with any voxel's value or place.
void print(const char* name, rl::StackView volume) {
  double sums[3] = {};
  for (rl::Index i = 0; i < volume.shape.size(); ++i) {
    sums[0] += volume.data[i];
    sums[1] += volume.data[i] * static_cast<double>(i % 7);
    sums[2] += volume.data[i] * volume.data[i];
  }
  std::printf("%s: %s %.7e %.7e %.7e\n", name, rl::to_string(volume.shape).c_str(), sums[0],
              sums[1], sums[2]);
}

void say(const char* name, const std::string& text) { std::printf("%s: %s\n", name, text.c_str()); }
void claim(const char* name, bool holds) { say(name, holds ? "yes" : "no"); }

template <class Failure, class Call>
bool throws(const Call& call) {
  try {
    call();
  } catch (const Failure& failure) {
    return failure.what()[0] != '\0';
  }
  return false;
}

void try_options(const Data& data) {
  const auto solve = [&](const char* name, rl::Options options) {
    options.device = {.kind = rl::DeviceKind::cpu, .index = 0};
    const rl::Stack& image = options.psf.model == rl::Model::volume ? data.stack : data.frame;
    print(name, rl::deconvolve(image, data.psf, options, {.iterations = 4}));
  };
  print("default", rl::deconvolve(data.frame, data.psf));
  solve("tf", {.psf = {.model = rl::Model::light_field, .convention = rl::Convention::tf}});
  solve("padded", {.psf = {.normalize = rl::Normalize::stack}, .boundary = rl::Boundary::pad});
  solve("z-stack", {.psf = {.model = rl::Model::volume}});
  solve("planes", {.psf = {.background = 1.0F, .origin = rl::Point{0, 5, 9}, .planes = {2, 0}}});
  solve("estimated", {.psf = {.background = rl::Automatic{}, .origin = rl::Automatic{}},
                      .background = rl::Automatic{}});
  solve("images", {.background = data.mask.view(), .support = data.mask.view()});
  solve("every member", {.psf = {},
                         .boundary = rl::Boundary::wrap,
                         .background = 7.3F,
                         .mask = data.mask.view(),
                         .saturation = 300.0F,
                         .support = rl::Disc{.y = 6, .x = 8, .radius = 5.5},
                         .crop = rl::Box{.corner = {.z = 0, .y = 2, .x = 4}, .shape = {1, 7, 9}},
                         .accelerate = false,
                         .tv_weight = 0.01F,
                         .track_divergence = true,
                         .device = {},
                         .threads = 1,
                         .simd = rl::Simd::portable,
                         .cuda_engine = rl::CudaEngine::automatic,
                         .overlap_transfers = true,
                         .warn = [](const std::string& /*warning*/) {}});
}

void try_runs(const Data& data) {
  rl::Options options{.background = 3.0F, .saturation = 450.0F, .track_divergence = true};
  options.device = rl::parse_device("cpu");
  rl::Plan plan(data.psf.view(), kFrame, options);
  const rl::RunResult result = plan.run(data.frame, {10});
  std::printf("result: %d %zu %.7e %.7e %d\n", result.iterations, result.divergence.size(),
              result.divergence[1], result.background, static_cast<int>(result.saturated_pixels));
  options.accelerate = true;
  rl::Plan fast(rl::planes_of(data.psf, "the PSF"), kFrame, options);
  claim("accelerated", fast.run(data.frame, {10}).divergence.back() < result.divergence.back());

  const std::pair<const char*, rl::Start> starts[] = {{"warm", rl::WarmStart{}},
                                                      {"level", 2.5F},
                                                      {"view", data.stack.view()},
                                                      {"source", rl::planes_of(data.stack)}};
  for (const auto& [name, start] : starts) {
    plan.run(data.frame, {.iterations = 1, .start = start});
    print(name, plan.volume());
  }
  say("stopped", std::to_string(plan.run(data.frame, {99, {}, 0.9}).iterations));
  const rl::RunOptions impatient{.stop_tolerance = 0,
                                 .progress = [](int done, int total) { return done < total / 2; }};
  claim("cancelled", throws<rl::Cancelled>([&] { plan.run(data.frame, impatient); }));
  claim("wrong shape", throws<rl::InputError>([&] { plan.run(data.stack); }));

  fast = std::move(plan);
  fast.start(data.frame);
  fast.iterate();
  fast.iterate(2);
  fast.synchronize();
  rl::Stack volume = fast.host_stack(fast.volume_shape());
  fast.read_volume(volume.mutable_view());
  print("in steps", volume);
  fast.read_plane(2, volume.mutable_view().plane(0));
  print("plane", volume);
  fast.read_volume_async(volume.mutable_view())();
  print("later", volume);
  print("served", rl::read_all(fast.volume_planes()));
  print("projected", fast.project(data.stack));
  print("back-projected", fast.back_project(data.frame));

  const rl::EngineInfo engine = fast.engine();
  say("engine", rl::to_string(engine.device.device));
  claim("described", !(engine.name + engine.reason + engine.device.name).empty() &&
                         !engine.device.reason.empty() && engine.threads > 0 && engine.bytes > 0);
  claim("origin", fast.psf_origin() == rl::Point{0, 6, 8} && fast.outline().volume == kVolume);
}

void try_spectra(const Data& data) {
  const rl::Options options{.support = rl::Disc{6, 8, 4}, .device = {rl::DeviceKind::cpu}};
  const rl::PlanOutline outline = rl::outline_plan(kVolume, kFrame, options);
  say("outline", rl::to_string(outline.volume) + " " + rl::to_string(outline.boundary));
  claim("placed",
        outline.corner == rl::Point{0, 2, 4} && outline.grid.size() > 0 && outline.bytes > 0);

  const rl::PlaneSource psf{.shape = kVolume,
                            .read =
                                [&](rl::Index z, std::span<float> plane) {
                                  std::ranges::copy(data.psf.view().plane(z), plane.begin());
                                },
                            .name = "mine"};
  const rl::SpectrumSource spectrum = rl::transform_psf(psf, {}, kFrame);
  std::vector<std::complex<float>> bins(spectrum.bins_shape().size());
  spectrum.read(1, bins);
  std::printf("spectrum: %s %s %s %d %d %.7e %.7e\n", rl::to_string(spectrum.grid).c_str(),
              rl::to_string(spectrum.psf_shape).c_str(),
              rl::to_string(spectrum.options.normalize).c_str(),
              static_cast<int>(spectrum.origin.x), static_cast<int>(spectrum.kernel_count()),
              spectrum.kernel_sums[1], 1 + bins[1].imag());
  rl::Plan plan(spectrum, kFrame, options);
  plan.run(data.frame);
  print("from the spectrum", plan.volume());
}

/// This must compile and link everywhere, and runs only where there is a card.
bool cards_agree(const Data& data) {
  const std::vector<rl::CardInfo> cards = rl::usable_cards();
  return std::ranges::all_of(cards, [&](const rl::CardInfo& card) {
    const rl::CardStack frame(card.index, data.frame.view());
    rl::CardStack volume(card.index, kVolume);
    rl::Plan plan(data.psf.view(), kFrame, {.device = {rl::DeviceKind::cuda, card.index}});
    plan.start(frame.view());
    plan.run(frame.view());
    const rl::MutableCardStackView target = volume.mutable_view();
    plan.read_volume(target);
    const rl::Stack copy = rl::read_all(rl::planes_of(rl::CardStackView(volume), card.name));
    return !card.uuid.empty() && copy.view()(1, 2, 3) == plan.volume().view()(1, 2, 3);
  });
}

template <rl::NamedChoice Choice>
void print_choices(const char* name, std::initializer_list<Choice> choices) {
  std::string words;
  for (const Choice choice : choices) {
    words += rl::to_string(rl::parse_choice<Choice>(rl::to_string(choice))) + " ";
  }
  say(name, words + std::string(rl::names_of(Choice{}).front().first));
}

}  // namespace

int main() try {
  const Data data;
  try_options(data);
  try_runs(data);
  try_spectra(data);
  claim("cards", cards_agree(data));
  print_choices("conventions", {rl::Convention::centered, rl::Convention::flfm});
  print_choices("norms", {rl::Normalize::automatic, rl::Normalize::plane, rl::Normalize::none});
  print_choices("simd", {rl::Simd::automatic, rl::Simd::avx2, rl::Simd::avx512});
  print_choices("engines", {rl::CudaEngine::cufft, rl::CudaEngine::fused});
  const rl::DeviceChoice choice = rl::choose_device({rl::DeviceKind::cpu});
  say("chosen", rl::to_string(choice.device) + " " + rl::to_string(rl::parse_device("cuda:1")));
  claim("automatic", rl::parse_device("auto") == rl::Device{rl::DeviceKind::automatic});
  claim("memory", rl::OutOfMemory("too large", 5).bytes_needed() == 5);
  claim("numbered", std::ranges::count(rl::version(), '.') == 2);
} catch (const std::exception& failure) {
  std::printf("failed: %s\n", failure.what());
  return 1;
}
