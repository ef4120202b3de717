// The caller's own GPU memory: its order with the caller's work, and what is refused.
#include <cmath>

#include "kernels/pointwise/fit.hpp"
#include "rldecon/rldecon.hpp"
#include "src/base/box.hpp"
#include "src/device/any_stack.hpp"
#include "src/device/cuda/backend.hpp"
#include "src/verify/compare.hpp"
#include "tests/cuda/gpu/engine_rig.hpp"
#include "tests/cuda/on_double/fresh_double.hpp"

namespace rldecon {
namespace {

struct SmallJob {
  cuda_double::FreshDouble fresh{{.gpus = 2}};
  Stack psf = gpu_checks::random_stack({3, 12, 20}, 1, 0, 1);
  Stack frame = gpu_checks::random_stack({1, 12, 20}, 2, 1, 9);
  Plan plan{psf, frame.shape(), {.device = {DeviceKind::cuda, 1}}};
};

TEST_CASE_METHOD(SmallJob, "A plan waits for what the caller queued on the default stream") {
  plan.run(frame, {.iterations = 2});
  const Stack expected = plan.volume();

  CardStack on_gpu(1, frame.shape());
  cudaMemcpyAsync(on_gpu.mutable_view().data, frame.view().data,
                  frame.view().samples().size_bytes(), cudaMemcpyHostToDevice, nullptr);
  plan.run(on_gpu, {.iterations = 2});

  CardStack volume(1, plan.volume_shape());
  cudaMemsetAsync(volume.mutable_view().data, 0, expected.view().samples().size_bytes(), nullptr);
  plan.read_volume(volume.mutable_view());
  CHECK(verify::same_bits(read_all(planes_of(volume.view())), expected));
}

TEST_CASE_METHOD(SmallJob, "Work on a stream of the caller's is seen only once it is waited for") {
  CardStack on_gpu(1, frame.shape());
  const cuda::Stream stream = cuda::make_stream(1);
  cudaMemcpyAsync(on_gpu.mutable_view().data, frame.view().data,
                  frame.view().samples().size_bytes(), cudaMemcpyHostToDevice, stream.get());
  CHECK_FALSE(verify::same_bits(read_all(planes_of(on_gpu.view())), frame));
  cuda::finish_all_work(1);
  CHECK(verify::same_bits(read_all(planes_of(on_gpu.view())), frame));
}

TEST_CASE_METHOD(SmallJob, "The caller may overwrite a starting volume once the plan has started") {
  plan.start(frame, psf.view());
  const Stack expected = plan.volume();
  CardStack start(1, psf);
  plan.start(frame, start.view());
  cudaMemsetAsync(start.mutable_view().data, 0, psf.view().samples().size_bytes(), nullptr);
  cudaStreamSynchronize(nullptr);
  CHECK(verify::same_bits(plan.volume(), expected));
}

TEST_CASE_METHOD(SmallJob,
                 "Calls and deleters leave the caller's GPU selected, and open no other") {
  CHECK(cuda_double::counters().claimed_gpus == std::set{1});
  std::optional<CardStack> stack;
  std::optional<Plan> other;
  Stack pinned;
  const std::vector<std::function<void()>> calls{
      [&] {
        other.emplace(psf, frame.shape(), Options{.device = {DeviceKind::cuda, 1}});
      },
      [&] { other.reset(); },
      [&] { stack.emplace(1, psf); },
      [&] { (void)fingerprint(stack->view()); },
      [&] { read_all(planes_of(stack->view())); },
      [&] { plan.run(frame, {.iterations = 1}); },
      [&] { CHECK_THROWS_AS(plan.run(stack->view()), InputError); },
      [&] { plan.start(frame); },
      [&] { plan.iterate(); },
      [&] { plan.synchronize(); },
      [&] { plan.read_volume(stack->mutable_view()); },
      [&] { read_all(plan.volume_planes()); },
      [&] { pinned = plan.host_stack(psf.shape()); },
      [&] { plan.read_volume_async(pinned.mutable_view())(); },
      [&] { pinned = {}; },
      [&] { (void)plan.project(plan.volume()); },
      [&] { (void)plan.back_project(frame); },
      [&] { stack.reset(); }};
  cuda::select_gpu(0);
  for (std::size_t call = 0; call < calls.size(); ++call) {
    calls[call]();
    int selected = -1;
    cudaGetDevice(&selected);
    CAPTURE(call);
    REQUIRE(selected == 0);
  }
}

TEST_CASE_METHOD(SmallJob, "A frame, a start and a result on the GPU never cross to the host") {
  const CardStack on_gpu(1, frame);
  CardStack volume(1, psf);
  const std::int64_t before = cuda_double::counters().bytes_across;
  plan.run(on_gpu, {.iterations = 3, .start = volume.view()});
  plan.read_volume(volume.mutable_view());
  const std::int64_t crossed = cuda_double::counters().bytes_across - before;
  // Only scalars cross: all of them at the start, and all but the frame's totals at the end.
  constexpr std::int64_t kScalars = offsetof(kernels::FitState, history);
  CHECK(crossed == 2 * kScalars - std::int64_t{sizeof(kernels::FrameTotals)});
}

TEST_CASE_METHOD(SmallJob, "Memory that is not where its view says is refused before any kernel") {
  const CardStack right(1, frame);
  const CardStack other(0, frame);
  const Stack pinned = plan.host_stack(frame.shape());
  const Shape shape = frame.shape();
  const auto* bytes = reinterpret_cast<const char*>(right.view().data);
  using Case = std::pair<CardStackView, std::string>;
  for (const auto& [view, complaint] :
       {Case{other, "is on cuda:0, but the plan is on cuda:1"},
        Case{{1, other.view().data, shape}, "not in the memory of cuda:1"},
        Case{{1, frame.view().data, shape}, "not in the memory of cuda:1"},
        Case{{1, pinned.view().data, shape}, "not in the memory of cuda:1"},
        Case{{1, nullptr, shape}, "not in the memory of cuda:1"},
        Case{{1, right.view().data + 1, shape}, "runs past its memory"},
        Case{{1, reinterpret_cast<const float*>(bytes + 2), {1, 2, 2}}, "multiple of 4 bytes"},
        Case{{1, right.view().data, {1, 6, 20}}, "the plan was made for"}}) {
    CHECK_THROWS_WITH(plan.run(view), ContainsSubstring(complaint));
  }
  CHECK(plan.run(right, {.iterations = 1}).iterations == 1);
  CHECK(cuda_double::violation().empty());

  Plan on_cpu(psf, shape, {.device = {DeviceKind::cpu}});
  CHECK_THROWS_WITH(on_cpu.run(right), ContainsSubstring("but the plan is on cpu"));
}

TEST_CASE_METHOD(SmallJob, "Bad samples on a GPU are named as the host's are") {
  const CardStack good(1, frame);
  const CardStack dark(1, Stack(psf.shape()));
  CHECK_THROWS_WITH(plan.run(good, {.start = dark.view()}), ContainsSubstring("no voxel above 0"));
  CHECK_THROWS_WITH(plan.run(good, {.start = good.view()}), ContainsSubstring("result will be"));
  psf.mutable_view()(2, 3, 4) = INFINITY;
  CHECK_THROWS_WITH(plan.run(good, {.start = CardStack(1, psf).view()}),
                    ContainsSubstring("Inf at plane 2, row 3, column 4"));
  frame.mutable_view()(0, 5, 7) = NAN;
  CHECK_THROWS_WITH(plan.run(CardStack(1, frame)),
                    ContainsSubstring("NaN at plane 0, row 5, column 7"));
}

TEST_CASE_METHOD(SmallJob, "Integers become floats without leaving their GPU") {
  const auto expect_converted = [&]<class Integer>(Integer /*type*/) {
    // Stored as [x][z][y], with the rows in reverse.
    constexpr Shape kShape{2, 4, 300};
    std::vector<Integer> stored(kShape.size());
    for (std::uint64_t bits = 1; Integer & value : stored)
      value = static_cast<Integer>((bits *= 6364136223846793005U) >> (64 - 8 * sizeof(Integer)));
    CardStack memory(1, Shape{1, 1, kShape.size() * Index{sizeof(Integer)} / 4});
    cuda::copy_to_gpu(1, memory.mutable_view().data, stored.data(),
                      stored.size() * sizeof(Integer));
    cuda::IntegerStack source{reinterpret_cast<const Integer*>(memory.view().data) + 3,
                              kShape,
                              {4, -1, 8},
                              sizeof(Integer),
                              std::is_signed_v<Integer>};
    const std::int64_t before = cuda_double::counters().bytes_across;
    const CardStack floats = floats_of(1, source);
    CHECK(cuda_double::counters().bytes_across == before);
    const auto expected = [&](Point at) {
      return static_cast<float>(stored[3 + 4 * at.z - at.y + 8 * at.x]);
    };
    CHECK(verify::same_bits(read_all(planes_of(floats.view())), stack_of({{}, kShape}, expected)));
    source.shape.width += 1;
    CHECK_THROWS_WITH(floats_of(1, source), ContainsSubstring("not in the memory of cuda:1"));
  };
  std::apply([&](auto... type) { (expect_converted(type), ...); },
             std::tuple<std::uint8_t, std::int8_t, std::uint16_t, std::int16_t, std::uint32_t,
                        std::int32_t, std::uint64_t, std::int64_t>());
}

TEST_CASE_METHOD(SmallJob, "Gpus are listed with identities, and a full one says so") {
  const std::vector<CardInfo> gpus = usable_cards();
  REQUIRE(gpus.size() == 2);
  CHECK(gpus[1].index == 1);
  CHECK(gpus[0].uuid != gpus[1].uuid);
  CHECK_THROWS_AS(CardStack(0, Shape{2048, 2048, 2048}), OutOfMemory);
  CHECK_THROWS_AS(CardStack(2, Shape{}), DeviceError);
}

}  // namespace
}  // namespace rldecon
