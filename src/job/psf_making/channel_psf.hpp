#pragma once

#include "src/job/psf_making/make.hpp"
#include "src/psf/beads.hpp"
#include "src/psf/diffraction.hpp"

// The ways to make the PSF of one channel.
namespace rldecon::job {

struct ChannelPsf {
  /// They add up to 1.
  PlaneSource planes;
  /// What is recorded besides the options.
  Json measured = Json::object();
  /// For people: its widths, say.
  std::string summary;
  /// These may be too many for a file's description.
  Json listed_beads;
};

/// Widths in micrometres, or in voxels if the voxel size is not known.
class WidthUnits {
 public:
  WidthUnits(const io::VoxelSize& voxel, bool flat)
      : voxel_(voxel), calibrated_(voxel.x && (voxel.z || flat)) {}

  [[nodiscard]] bool calibrated() const { return calibrated_; }
  [[nodiscard]] std::string key() const { return calibrated_ ? "fwhm_um" : "fwhm_voxels"; }
  /// These two take voxels. A width of 0 is unknown.
  [[nodiscard]] Json json(const psf::Lengths& widths) const;
  /// "FWHM z 1.2, y 0.3, x 0.3 um".
  [[nodiscard]] std::string text(const psf::Lengths& widths,
                                 const psf::Lengths& deviations = {}) const;

 private:
  [[nodiscard]] double unit(int axis) const;

  io::VoxelSize voxel_;
  bool calibrated_;
};

/// With its widths through the voxel that lies `shift` from its middle.
ChannelPsf measured_psf(Stack samples, const WidthUnits& units, Point shift = {});

/// Serves `psf` cropped or padded with zeros to `shape`, with the middles on each other.
PlaneSource in_shape(PlaneSource psf, Shape shape);

psf::Objective objective_of(const PsfRequest& request);

/// For a z-stack and for a light field. `like` may be null. Both throw InputError.
ChannelPsf psf_from_optics(const PsfRequest& request, const io::Hyperstack* like, Monitor& monitor);
ChannelPsf psf_from_lenslets(const PsfRequest& request, const io::Hyperstack* like,
                             Monitor& monitor);

/// Makes PSFs from the channels of a file of beads, each in its place against the first.
class BeadChannels {
 public:
  /// `stack` is a reading of `file`. All must outlive this.
  BeadChannels(const io::Dataset& file, const io::Hyperstack& stack, const PsfRequest& request,
               Monitor& monitor);
  /// Throws InputError.
  ChannelPsf make(Index channel);

 private:
  /// Nothing unless `scan` is a light field's.
  std::optional<ChannelPsf> through_lenslets(const PlaneSource& scan);
  ChannelPsf averaged(const PlaneSource& field);

  const io::Hyperstack& stack_;
  const PsfRequest& request_;
  Monitor& monitor_;
  WidthUnits units_;
  std::optional<float> saturation_;
  /// What the first channel showed.
  std::optional<bool> is_light_field_;
  std::vector<psf::Bead> first_beads_;
};

}  // namespace rldecon::job
