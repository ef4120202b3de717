#pragma once

#include <cfloat>
#include "src/convolve/cpu/engine.hpp"
#include "src/solver/geometry.hpp"
#include "src/solver/kernel_loading.hpp"
#include "src/solver/kernel_part.hpp"
#include "src/solver/solver.hpp"
#include "tests/core/scenes.hpp"

namespace rldecon::test {

constexpr int kEngineIterations = 2;

/// What a Plan does, on kernels of the caller's choice.
inline Stack solve_with(const kernels::cpu::KernelSet& kernel_set, const Sample& sample,
                        const Options& options, int iterations = kEngineIterations) {
  const Box whole = whole_kernel(sample.psf.shape(), options.psf);
  PsfKernels psf(planes_of(sample.psf), whole, options);
  const Geometry geometry(sample.psf.shape(), whole, psf.origin(), sample.frame.shape(), options);
  const auto engine = cpu::make_engine(Solver::workload(geometry, options, /*on_host=*/true),
                                       kernel_set, options.threads);
  Solver solver(engine, geometry, options,
                load_kernels(*engine.convolver, geometry, psf, psf.origin(), options.psf));
  solver.start(sample.frame, {});
  solver.iterate(iterations, /*last=*/true);
  Stack volume(geometry.volume_shape());
  solver.read_planes(0, volume.shape().depth, volume.mutable_view().data);
  return volume;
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
  check({.volume = {12, 40, 50}, .model = Model::volume}, {.psf = {.model = Model::volume}});
}

}  // namespace rldecon::test
