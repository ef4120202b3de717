#pragma once

#include "src/job/choosing/choices.hpp"
#include "src/job/choosing/samples.hpp"
#include "src/job/schedule.hpp"
#include "src/measure/offset.hpp"

namespace rldecon::job {

/// A flag's value from each channel's, of which an empty one is `unset`. Empty if all are.
std::string for_channels(const std::vector<std::string>& values, const std::string& unset);

/// To the significant digits that the data can support.
std::string rounded(double value, int digits);
/// A level keeps a tenth of its noise, however high the level is.
std::string rounded_level(double level, double noise);

/// Makes the choices in turn. Each goes into the job at once, since later ones build on it.
class Chooser {
 public:
  Chooser(Job& job, Inputs& inputs, const Resources& resources, Choices& choices, Monitor& monitor)
      : job_(job),
        inputs_(inputs),
        resources_(resources),
        choices_(choices),
        monitor_(monitor),
        frame_(inputs.usual.dimensions.volume),
        offset_is_given_(!wants("offset")) {}
  void run();

 private:
  struct Channel {
    RankedFrames frames;
    FrameSample sample;
    measure::Noise noise;
    measure::Floor floor;
    measure::Offset offset;
  };

  [[nodiscard]] bool wants(const std::string& option) const { return is_to_choose(job_, option); }
  [[nodiscard]] bool is_copied(std::size_t channel) const {
    return inputs_.spec.psfs[channel].copies;
  }
  void take(Choice choice);
  /// One choice from each channel's, with the reason of the first that has a value.
  void take_each(const std::vector<Choice>& each, const std::string& unset);

  // chooser.cpp.
  void sample_frames();
  void choose_hot_pixels();
  void choose_saturation();
  void choose_boundary();
  void keep_evidence();

  // camera.cpp.
  void measure_offset(Index number);
  void share_offsets();
  void choose_camera();

  // psf.cpp.
  void prepare_psfs();
  void choose_psf_background();
  void choose_psf_origin();
  void choose_resampling();
  void choose_psf_trim();

  // field.cpp.
  void choose_field();
  [[nodiscard]] Stack light_of(const FrameSample& sample, Index channel) const;
  [[nodiscard]] double reach_of_labels(measure::Position centre) const;

  // iterations.cpp.
  void choose_iterations();
  [[nodiscard]] Choice count_for(Index number, const Frame& tried) const;

  Job& job_;
  Inputs& inputs_;
  const Resources& resources_;
  Choices& choices_;
  Monitor& monitor_;
  Shape frame_;
  bool offset_is_given_;
  std::vector<Channel> channels_;
  std::vector<PsfSample> psfs_;
  /// For each raw PSF, what its camera read in the dark.
  std::vector<measure::Offset> psf_floors_;
};

}  // namespace rldecon::job
