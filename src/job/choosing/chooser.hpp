#pragma once

#include "src/job/choosing/choices.hpp"
#include "src/job/choosing/samples.hpp"
#include "src/job/schedule.hpp"
#include "src/measure/noise.hpp"

namespace rldecon::job {

/// Makes the choices in turn. Each goes into the job at once, since later ones build on it.
class Chooser {
 public:
  Chooser(Job& job, Inputs& inputs, const Resources& resources, Monitor& monitor);
  Choices run() &&;

 private:
  struct Channel {
    FrameSample sample;
    measure::Noise noise;
    measure::Floor floor;
  };

  /// Whether the option is `auto`, or is left to --auto.
  [[nodiscard]] bool wants(const std::string& option) const;
  /// What an earlier run of the job chose for it, or null.
  [[nodiscard]] const std::string* earlier(const std::string& option) const;
  void settle(Choice choice);
  [[nodiscard]] const Channel& lead() const { return channels_[lead_]; }
  [[nodiscard]] float offset_level() const;

  void choose_method();
  void choose_psf_background();
  void choose_hot_pixels();
  void choose_saturation();
  void find_floors();
  void choose_camera();
  void choose_psf_trim();
  void choose_boundary();
  void choose_support();
  void keep_evidence();
  // trial_run.cpp.
  void choose_iterations();
  [[nodiscard]] std::optional<Box> trial_region(PlanSpec& spec) const;

  Job& job_;
  Inputs& inputs_;
  const Resources& resources_;
  Monitor& monitor_;
  Shape frame_;
  std::vector<Channel> channels_;
  /// The channel with most light, which decides what all must share, and its PSF.
  Index lead_ = 0;
  PsfSample psf_;
  Choices choices_;
};

}  // namespace rldecon::job
