// The C interface, against the C++ one that it wraps.
#include <algorithm>
#include <cmath>
#include <functional>
#include <memory>
#include <thread>

#include "rldecon/rldecon.h"
#include "rldecon/rldecon.hpp"
#include "src/verify/compare.hpp"
#include "src/verify/simulation.hpp"
#include "tests/support/catch.hpp"

namespace rldecon {
namespace {

constexpr int kIterations = 6;

rldecon_shape c_shape(Shape shape) { return {shape.depth, shape.height, shape.width}; }
rldecon_stack c_stack(StackView stack) { return {stack.data, c_shape(stack.shape), RLDECON_HOST}; }
rldecon_stack c_stack(CardStackView stack) {
  return {stack.data, c_shape(stack.shape), RLDECON_CARD};
}

/// One job, stated for both interfaces.
struct BothWays {
  verify::Simulation simulation{{.volume = {3, 24, 30}}};
  Stack psf = read_all(simulation.psf());
  Stack frame = simulation.frame();
  rldecon_stack c_psf = c_stack(psf);
  rldecon_stack c_frame = c_stack(frame);
  Options options{.device = {DeviceKind::cpu}};
  RunOptions run{.iterations = kIterations};
  rldecon_options c_options{.version = RLDECON_API_VERSION, .device = "cpu"};
  rldecon_run_options c_run{.version = RLDECON_API_VERSION};
  rldecon_result result{.version = RLDECON_API_VERSION};
  std::unique_ptr<rldecon_plan, void (*)(rldecon_plan*)> plan{nullptr, rldecon_plan_destroy};

  rldecon_status create() {
    rldecon_plan* made = nullptr;
    const rldecon_status status = rldecon_plan_create(&c_psf, &c_frame.shape, &c_options, &made);
    plan.reset(made);
    return status;
  }
  rldecon_status deconvolve() {
    return rldecon_plan_run(plan.get(), &c_frame, run.iterations, &c_run, &result);
  }
  [[nodiscard]] rldecon_plan_info info() const {
    rldecon_plan_info found{.version = RLDECON_API_VERSION};
    REQUIRE(rldecon_plan_get_info(plan.get(), &found) == RLDECON_OK);
    return found;
  }
  [[nodiscard]] Stack volume() const {
    const auto [depth, height, width] = info().volume;
    Stack read(Shape{depth, height, width});
    REQUIRE(rldecon_plan_read_volume(plan.get(), read.mutable_view().data, read.shape().size(),
                                     RLDECON_HOST) == RLDECON_OK);
    return read;
  }
};

void expect_failure(rldecon_status status, rldecon_status expected, const std::string& words) {
  CHECK(status == expected);
  CHECK_THAT(rldecon_last_error(), ContainsSubstring(words));
}

TEST_CASE_METHOD(BothWays, "A C batch gives each frame the bits of a run, or its own error") {
  c_options.views = "on";
  c_options.batch = 3;
  c_options.psf_trim = options.psf.trim = 0.05F;
  options.views = Views::on;
  REQUIRE(create() == RLDECON_OK);
  CHECK(info().views > 0);
  CHECK(info().batch == 3);
  Stack bad(frame.view());
  bad.mutable_view().data[1] = NAN;
  const rldecon_stack frames[] = {c_frame, c_stack(bad), c_frame, c_frame};
  expect_failure(rldecon_plan_run_batch(plan.get(), frames, 4, kIterations, nullptr),
                 RLDECON_INPUT_ERROR, "at most 3");
  expect_failure(rldecon_plan_run_batch(plan.get(), frames, 3, kIterations, nullptr),
                 RLDECON_FRAMES_FAILED, "frame 1: the frame has NaN");

  const Stack expected = rldecon::deconvolve(frame, psf, options, run);
  Stack read(expected.shape());
  const auto read_frame = [&](int index) {
    return rldecon_plan_read_frame(plan.get(), index, &result, read.mutable_view().data,
                                   read.shape().size(), RLDECON_HOST);
  };
  expect_failure(read_frame(1), RLDECON_INPUT_ERROR, "NaN");
  expect_failure(read_frame(3), RLDECON_INPUT_ERROR, "no frame 3");
  REQUIRE(read_frame(2) == RLDECON_OK);
  CHECK(result.iterations == kIterations);
  CHECK(verify::same_bits(read, expected));
}

TEST_CASE_METHOD(BothWays, "The members of version 3 are left alone for an older caller") {
  c_options.version = 2;
  c_options.views = "not a word";
  REQUIRE(create() == RLDECON_OK);
  rldecon_plan_info found{.version = 2, .views = -7, .batch = -7};
  REQUIRE(rldecon_plan_get_info(plan.get(), &found) == RLDECON_OK);
  CHECK(found.engine != nullptr);
  CHECK(found.views == -7);
  CHECK(found.batch == -7);
}

TEST_CASE_METHOD(BothWays, "Every C option gives the bits of its C++ twin") {
  // An offset and a shift, for the automatic options to find.
  const std::span<float> samples = psf.mutable_view().samples();
  for (float& value : samples) value += 1e-4F;
  std::rotate(samples.begin(), samples.begin() + 2, samples.end());
  const Stack plain = rldecon::deconvolve(frame, psf, options, run);
  Stack image(frame.shape());
  std::ranges::fill(image.mutable_view().samples().first(500), 3.0F);
  const rldecon_stack c_image = c_stack(image);
  const float offset = 1e-4F;
  const rldecon_point origin{0, 11, 17};
  const std::int64_t planes[] = {2, 0};
  const rldecon_disc disc{11, 14, 6};
  const rldecon_box crop{{0, 2, 3}, {1, 7, 9}};
  const float level = std::ranges::max(frame.view().samples()) / 2;

  // clang-format off
  SECTION("convention") { c_options.convention = "tf"; options.psf.convention = Convention::tf; }
  SECTION("model") { c_options.model = "volume"; options.psf.model = Model::volume; }
  SECTION("normalize") { c_options.normalize = "none"; options.psf.normalize = Normalize::none; }
  SECTION("boundary") { c_options.boundary = "pad"; options.boundary = Boundary::pad; }
  SECTION("psf_background") { c_options.psf_background = &offset; options.psf.background = offset; }
  SECTION("psf_background_auto") { c_options.psf_background_auto = 1; options.psf.background = Automatic{}; }
  SECTION("psf_origin") { c_options.psf_origin = &origin; options.psf.origin = Point{0, 11, 17}; }
  SECTION("psf_origin_auto") { c_options.psf_origin_auto = 1; options.psf.origin = Automatic{}; }
  SECTION("planes") { c_options.planes = planes; c_options.plane_count = 2; options.psf.planes = {2, 0}; }
  const rldecon_point hot[] = {{0, 9, 4}, {0, 2, 5}};
  SECTION("offset") { c_options.offset = 2; options.camera.offset = 2.0F; }
  SECTION("offset_image") { c_options.offset_image = &c_image; options.camera.offset = image.view(); }
  SECTION("noise") { c_options.gain = options.camera.gain = 2; c_options.read_noise = options.camera.read_noise = 3; }
  SECTION("hot_pixels") { c_options.hot_pixels = hot; c_options.hot_pixel_count = 2; options.camera.hot_pixels = {{0, 2, 5}, {0, 9, 4}}; }
  SECTION("background") { c_options.background = 4; options.background = 4.0F; }
  SECTION("background_auto") { c_options.background_auto = 1; options.background = Automatic{}; }
  SECTION("background_image") { c_options.background_image = &c_image; options.background = image.view(); }
  SECTION("mask") { c_options.mask = &c_image; options.mask = image.view(); }
  SECTION("support_disc") { c_options.support_disc = &disc; options.support = Disc{11, 14, 6}; }
  SECTION("support_image") { c_options.support_image = &c_image; options.support = image.view(); }
  SECTION("crop") { c_options.crop = &crop; options.crop = Box{{0, 2, 3}, {1, 7, 9}}; }
  SECTION("saturation") { c_options.saturation = level; options.saturation = level; }
  SECTION("tv") { c_options.tv = 0.01F; options.tv_weight = 0.01F; }
  SECTION("method") { c_options.method = "fast"; options.method = Method::fast; }
  SECTION("accelerate") { c_options.accelerate = 1; options.accelerate = true; }
  SECTION("init") { c_run.init = 3; run.start = 3.0F; }
  SECTION("init_volume") { c_run.init_volume = &c_psf; run.start = planes_of(psf); }
  SECTION("warm_start") { c_run.warm_start = 1; run.start = WarmStart{}; }
  // clang-format on
  SECTION("stop") {
    c_options.track_divergence = 1;
    options.track_divergence = true;
    run.iterations = 500;
    c_run.stop = run.stop_tolerance = 0.02;
  }

  Plan twin(psf, frame.shape(), options);
  RunResult expected;
  REQUIRE(create() == RLDECON_OK);
  for (int repeat = 0; repeat < 2; ++repeat) {
    expected = twin.run(frame, run);
    REQUIRE(deconvolve() == RLDECON_OK);
  }
  const Stack actual = volume();
  CHECK(verify::same_bits(actual, twin.volume()));
  CHECK_FALSE(std::ranges::equal(actual.view().samples(), plain.view().samples()));
  CHECK(result.iterations == expected.iterations);
  CHECK(result.background == expected.background);
  CHECK(result.saturated_pixels == expected.saturated_pixels);
  CHECK(std::vector(result.divergence, result.divergence + result.divergence_count) ==
        expected.divergence);
  CHECK(info().corner.x == twin.outline().corner.x);
  CHECK(info().psf_origin.x == twin.psf_origin().x);
}

TEST_CASE_METHOD(BothWays, "What lies past the options of version 1 is not read") {
  c_options.version = 1;
  c_options.method = "left over from other data";
  CHECK(create() == RLDECON_OK);
}

TEST_CASE_METHOD(BothWays, "A C plan says what it runs on, and lends its volume") {
  c_options.threads = 3;
  c_options.simd = "portable";
  REQUIRE(create() == RLDECON_OK);
  CHECK(info().threads == 3);
  CHECK(std::string(info().device) + " " + info().engine == "cpu portable");
  CHECK(rldecon_version() == version());

  const float* fetched = nullptr;
  expect_failure(rldecon_plan_fetch_volume(plan.get(), &fetched), RLDECON_INPUT_ERROR,
                 "run or start");
  REQUIRE(rldecon_plan_run(plan.get(), &c_frame, 2, nullptr, nullptr) == RLDECON_OK);
  CHECK(std::string(rldecon_last_error()).empty());
  REQUIRE(rldecon_plan_fetch_volume(plan.get(), &fetched) == RLDECON_OK);
  CHECK(verify::same_bits({fetched, psf.shape()}, volume()));
}

TEST_CASE_METHOD(BothWays, "A wrong C argument gives a status and a message and no plan") {
  rldecon_status status = RLDECON_INPUT_ERROR;
  std::string words;
  // clang-format off
  SECTION("a method") { c_options.method = "quick"; words = "method: 'quick'"; }
  SECTION("no version") { c_options.version = 0; words = "RLDECON_API_VERSION"; }
  SECTION("a later version") { ++c_options.version; words = "Install a newer one"; }
  SECTION("a word") { c_options.boundary = "reflect"; words = "boundary: 'reflect' is not one of"; }
  SECTION("two backgrounds") { c_options.background = 1; c_options.background_auto = 1; words = "only one"; }
  SECTION("a count alone") { c_options.plane_count = 2; words = "planes needs both"; }
  SECTION("no samples") { c_psf.data = nullptr; words = "the PSF has no data"; }
  SECTION("a negative side") { c_psf.shape.height = -1; words = "the PSF is empty"; }
  SECTION("a huge side") { c_frame.shape.width = INT64_MAX; words = "too large"; }
  SECTION("a memory kind") { c_psf.memory = 7; words = "neither"; }
  SECTION("host memory as a GPU's") { c_psf.memory = RLDECON_CARD; words = "no GPU holds it"; }
  SECTION("a missing GPU") { c_options.device = "cuda:99"; status = RLDECON_DEVICE_ERROR; words = "cuda:99"; }
  SECTION("too little memory") { c_frame.shape = {1, 500'000, 500'000}; status = RLDECON_OUT_OF_MEMORY; words = "needs"; }
  // clang-format on
  expect_failure(create(), status, words);
  CHECK(plan == nullptr);
}

TEST_CASE_METHOD(BothWays, "A C plan outlives null pointers, a short buffer and a bad frame") {
  REQUIRE(create() == RLDECON_OK);
  const auto refused = [](rldecon_status status, const std::string& words) {
    expect_failure(status, RLDECON_INPUT_ERROR, words);
  };
  refused(rldecon_plan_create(&c_psf, &c_frame.shape, nullptr, nullptr), "null");
  refused(rldecon_plan_run(nullptr, &c_frame, 1, nullptr, nullptr), "the plan is null");
  refused(rldecon_plan_run(plan.get(), nullptr, 1, nullptr, nullptr), "the frame is null");
  refused(rldecon_plan_run(plan.get(), &c_frame, -1, nullptr, nullptr), "negative");
  refused(rldecon_plan_get_info(plan.get(), nullptr), "null");
  refused(rldecon_plan_read_volume(plan.get(), frame.mutable_view().data, 5, RLDECON_HOST),
          "holds 5 samples");
  rldecon_plan_destroy(nullptr);

  const float good = std::exchange(frame.mutable_view()(0, 2, 3), NAN);
  refused(deconvolve(), "NaN at plane 0, row 2, column 3");
  std::string elsewhere = "unset";
  std::thread([&] { elsewhere = rldecon_last_error(); }).join();
  CHECK(elsewhere.empty());
  frame.mutable_view()(0, 2, 3) = good;
  REQUIRE(deconvolve() == RLDECON_OK);
  CHECK(verify::same_bits(volume(), rldecon::deconvolve(frame, psf, options, run)));
}

TEST_CASE_METHOD(BothWays,
                 "C callbacks warn, follow and cancel, and their exceptions stay inside") {
  std::string warning;
  std::ranges::fill(psf.mutable_view().plane(1), 0.0F);
  c_options.user = &warning;
  c_options.warn = [](const char* text, void* user) { *static_cast<std::string*>(user) += text; };
  REQUIRE(create() == RLDECON_OK);
  CHECK_THAT(warning, ContainsSubstring("plane 1"));

  std::function<bool(int)> cancels;
  c_run.user = &cancels;
  c_run.progress = [](std::int32_t done, std::int32_t /*total*/, void* user) -> std::int32_t {
    return (*static_cast<decltype(cancels)*>(user))(done) ? 1 : 0;
  };
  cancels = [](int done) { return done == 2; };
  expect_failure(deconvolve(), RLDECON_CANCELLED, "cancelled");
  CHECK(verify::relative_l2(volume(), rldecon::deconvolve(frame, psf, options, {2})) < 1e-6);

  cancels = [](int /*done*/) -> bool {
    throw 7;
  };  // NOLINT(misc-throw-by-value-catch-by-reference)
  expect_failure(deconvolve(), RLDECON_UNEXPECTED_ERROR, "a callback threw");

  int calls = 0;
  cancels = [&](int done) {
    CHECK(done == ++calls);
    CHECK(volume().shape() == psf.shape());
    expect_failure(deconvolve(), RLDECON_INPUT_ERROR, "not change it");
    return false;
  };
  REQUIRE(deconvolve() == RLDECON_OK);
  CHECK(calls == kIterations);
  CHECK(verify::same_bits(volume(), rldecon::deconvolve(frame, psf, options, run)));
}

TEST_CASE_METHOD(BothWays, "C buffers on a GPU give the bits of host buffers") {
  if (usable_cards().empty()) SKIP(choose_device({}).reason);
  options.device = {DeviceKind::cuda, usable_cards().back().index};
  options.mask = frame.view();
  run.start = planes_of(psf);
  const CardStack gpu_psf(options.device.index, psf);
  const CardStack gpu_frame(options.device.index, frame);
  c_psf = c_stack(gpu_psf.view());
  c_frame = c_stack(gpu_frame.view());
  c_options = {.version = RLDECON_API_VERSION, .mask = &c_frame};
  c_run.init_volume = &c_psf;
  REQUIRE(create() == RLDECON_OK);
  CHECK(info().device == to_string(options.device));
  REQUIRE(deconvolve() == RLDECON_OK);

  CardStack result_on_gpu(options.device.index, psf.shape());
  REQUIRE(rldecon_plan_read_volume(plan.get(), result_on_gpu.mutable_view().data,
                                   psf.shape().size(), RLDECON_CARD) == RLDECON_OK);
  CHECK(verify::same_bits(read_all(planes_of(result_on_gpu.view())),
                          rldecon::deconvolve(frame, psf, options, run)));
}

}  // namespace
}  // namespace rldecon
