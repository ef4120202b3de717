#pragma once

#include <cfloat>
#include <deque>
#include "src/convolve/cpu/engine.hpp"
#include "src/solver/geometry.hpp"
#include "src/solver/kernel_loading.hpp"
#include "src/solver/plan_internals.hpp"
#include "src/solver/solver.hpp"
#include "tests/core/scenes.hpp"

namespace rldecon::test {

constexpr int kEngineIterations = 2;

/// A whole block of frames in the products, and a short one.
constexpr int kCopies = 7;

/// What a Plan does, on kernels of the caller's choice. On views, it solves a batch of copies.
inline Stack solve_with(const kernels::cpu::KernelSet& kernel_set, const Sample& sample,
                        const Options& options, int iterations = kEngineIterations) {
  const KernelSurvey survey =
      PlanInternals::survey(planes_of(sample.psf), sample.frame.shape(), on_cpu(options));
  PsfKernels psf(planes_of(sample.psf), survey.part, options);
  const PlanDesign design(survey, psf.origin(), sample.frame.shape(), on_cpu(options));
  const Geometry& geometry = design.geometry;
  const Engine engine = cpu::make_engine(workload_of(geometry, options, /*on_host=*/true, kCopies),
                                         kernel_set, options.threads);
  SolverSetup setup(
      engine, geometry, options,
      design.patches
          ? load_kernels(*engine.convolver, geometry, *survey.sparse, *design.patches, options.psf)
          : load_kernels(*engine.convolver, geometry, psf, psf.origin(), options.psf));
  std::deque<Solver> solvers;
  std::vector<Solver*> batch;
  while (std::ssize(batch) < (design.patches ? kCopies : 1)) {
    batch.push_back(&solvers.emplace_back(setup));
    batch.back()->load(sample.frame.view(), {}, std::nullopt);
    batch.back()->measure_frame();
    batch.back()->fetch_totals();
    batch.back()->start(sample.frame.view(), {});
  }
  Solver::iterate(batch, iterations, /*last=*/true);
  std::vector<Stack> volumes;
  for (Solver& solver : solvers) {
    Stack& volume = volumes.emplace_back(geometry.volume_shape());
    solver.read_planes(0, volume.shape().depth, volume.mutable_view().data);
    CHECK(verify::same_bits(volume, volumes.front()));
  }
  return std::move(volumes.front());
}

inline void check_kernel_set(const kernels::cpu::KernelSet& kernel_set) {
  const auto check = [&](const Scene& scene, const Options& options) {
    CAPTURE(to_string(scene.volume));
    const Sample sample(scene);
    CHECK(relative_l2(solve_with(kernel_set, sample, options),
                      verify::reference_deconvolve(sample.frame, sample.psf, options,
                                                   {kEngineIterations})) < kFloat64Tolerance);
  };
  // Between them these have every radix in every place, whole and partial tiles, and one pixel.
  const Index sides[] = {1,  2,  3,  4,  5,  6,  7,  8,  9,  14, 16,
                         27, 30, 32, 35, 49, 64, 72, 81, 96, 160};
  for (const Index side : sides) {
    check({.volume = {2, side, 36}}, {});
    check({.volume = {1, 20, side}}, {});
  }
  check({.volume = {2, 2048, 6}}, {});
  check({.volume = {2, 6, 2304}}, {});
  check({.volume = {3, 256, 40}, .fill_frame = true}, {.support = Disc{100, 20, 14}});
  check({.volume = {1, 100, 40}, .fill_frame = true}, {.support = Disc{50, 20, 12}});
  check({.volume = {2, 32, 64}}, {.method = Method::fast});
  check({.volume = {2, 36, 50}}, {.support = Disc{18, 25, 9}, .method = Method::fast});
  // These leave every remainder of a block of views or planes.
  for (const auto& [planes, lenslets] : {std::pair(1, 2), std::pair(5, 3), std::pair(6, 2)}) {
    check({.volume = {planes, 96, 110}, .lenslets = lenslets},
          {.support = Disc{48, 55, 17}, .views = Views::on});
  }
  check({.volume = {12, 40, 50}, .model = Model::volume}, {.psf = {.model = Model::volume}});
}

}  // namespace rldecon::test
