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
/// Whether `rldecon psf` wrote it.
bool is_made_psf(const io::DatasetInfo& info);
SpectrumCache cache_in(const std::string& folder);

/// Those that --frames picks. Throws InputError.
std::vector<Frame> select_frames(const Job& job, std::vector<Frame> frames);

/// With the voxel size that the job gives, in place of the file's.
Input with_given_sizes(Input input, const Job& job);

/// Brings the PSFs to the frames' voxel size, if the job says so.
void resample_psfs(const Job& job, Inputs& inputs, Monitor& monitor);

/// Checks `input` against the PSFs and the images that go with it. Throws InputError.
PlanOutline fitted_outline(const Job& job, const Inputs& inputs, const Input& input,
                           const Device& device, Monitor& monitor);
/// Throws InputError unless the images that go with volumes suit those of `input`.
void require_volumes_fit(const PlanSpec& spec, const Input& input, const PlanOutline& outline);
/// Where such an image begins, from the output's corner. It may cover the output, whole frames, or
/// the box of any other run with this --box. Throws InputError if it does none of these.
Point corner_in_volume(const PlanSpec& spec, const std::string& option, Shape frame,
                       const PlanOutline& outline);

/// In micrometres, for the volumes of this frame's input.
io::VoxelSize voxel_size(const Job& job, const Inputs& inputs, const Frame& frame);
/// The seconds from one frame of the inputs to the next, if that is known.
inline std::optional<double> frame_interval(const Job& job, const Inputs& inputs) {
  return job.frame_interval ? job.frame_interval : inputs.usual.frame_interval;
}

}  // namespace rldecon::job
