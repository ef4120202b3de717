#pragma once

#include "src/job/planner/plan_spec.hpp"
#include "src/job/recording.hpp"

namespace rldecon::job {

/// All that a job reads, open.
struct Inputs {
  /// What it reads besides the frames.
  output::FileSet other_files;
  PlanSpec spec;
  Recording recording;
  /// The labels, whose numbers floats might not hold.
  std::optional<io::Hyperstack> labels;
  /// What the readers of the side images hold.
  std::size_t side_reader_bytes = 0;
  /// The frames that --frames picks, of all shards.
  std::vector<Frame> selected;
  /// The input whose shape most of them have.
  Input usual;
};

/// What dark frames tell of the camera goes into the job. Throws InputError.
Inputs open_inputs(Job& job, Monitor& monitor);

/// One for each channel of `input` that the job keeps. Adds what it reads to `files`.
std::vector<Psf> open_psfs(const std::string& input, const Job& job, output::FileSet& files,
                           Monitor& monitor);
SpectrumCache cache_in(const std::string& folder);

/// Brings the PSFs to the frames' voxel size, if the job says so.
void resample_psfs(const Job& job, Inputs& inputs, Monitor& monitor);

/// Checks `input` against the PSFs and the images that go with it. Throws InputError.
PlanOutline fitted_outline(const Job& job, const Inputs& inputs, const Input& input,
                           const Device& device, Monitor& monitor);
/// Throws InputError unless the images that go with volumes suit those of `input`.
void require_volumes_fit(const PlanSpec& spec, const Input& input, Shape volume);

/// In micrometres, for the volumes of this frame's input.
io::VoxelSize voxel_size(const Job& job, const Inputs& inputs, const Frame& frame);
/// The seconds from one frame of the inputs to the next, if that is known.
inline std::optional<double> frame_interval(const Job& job, const Inputs& inputs) {
  return job.frame_interval ? job.frame_interval : inputs.usual.frame_interval;
}

}  // namespace rldecon::job
