#pragma once

#include <filesystem>
#include <functional>
#include <map>
#include <nlohmann/json.hpp>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "rldecon/error.hpp"
#include "src/formats/volume_writer.hpp"

// The one place that decides what a run keeps of what is on disk, what it replaces, and when it
// must refuse.
namespace rldecon::output {

using io::FrameHash;

enum class Mode { create, overwrite, resume };

struct StoredFrame {
  Index number = 0;
  FrameHash hash = 0;
};

/// What a run reads. Frames go by their numbers, counted through all inputs.
struct Source {
  /// 0 if the frame cannot be read.
  std::function<FrameHash(Index)> hash;
  /// "movie.tif, frame 7", and the name of its input.
  std::function<std::string(Index)> describe;
  std::function<std::string(Index)> input;
  /// The hashes of the same few frames for every shard, but for those that are sure to fail.
  std::function<std::vector<StoredFrame>()> sample;
  /// Whether some voxels send under 1% of their light to pixels in the fit.
  std::function<bool()> has_faint_voxels;
  /// Whether a mask leaves some voxel that is solved for under a tenth of its light.
  std::function<bool()> has_damped_voxels;
  std::function<bool()> crop_exceeds_support;
  Index depth = 1;
  /// How many frames of other shards are worth reading, to see that they are of this recording.
  Index sample_size = 0;
  /// Whether an input is an array that may lie in any file.
  bool has_unknown_file = false;
};

/// An output as a run would write it.
struct Wanted {
  std::filesystem::path path;
  Mode mode = Mode::create;
  /// With its record's parameters and fingerprint.
  io::WriteOptions write;
  /// The parameters that the fingerprint is made of, and the value of each that a record omits.
  nlohmann::json decisive;
  nlohmann::json defaults;
  /// The frames that it holds, in rising order, and those of them that this run writes.
  std::vector<Index> frames;
  std::vector<Index> own_frames;
  Source source;
};

/// A file or a store that is in an output's place.
struct Stored {
  std::filesystem::path path;
  /// Nothing unless rldecon wrote it.
  std::optional<io::Provenance> record;
  /// Those that it has whole. Of other runs' frames, a sample.
  std::vector<StoredFrame> frames;
  /// Why no run could go on with it, or nothing.
  std::string obstacle;
  /// Whether the obstacle is its shape.
  bool has_other_shape = false;
  /// Something that another program has put into it, or nothing.
  std::string addition;
  /// Whether the user gave this very name, and it is a file.
  bool is_named = false;
  bool is_unfinished = false;
  /// Whether it is a volume in a folder.
  bool is_one_frame = false;
  /// Whether it was begun to replace those that are listed after it.
  bool supersedes = false;
  /// Whether an interrupted --overwrite of this run was to replace it.
  bool is_superseded = false;
};

struct Resumption {
  /// By the path of each that is stored: whether it stays, and otherwise the run replaces it.
  std::map<std::string, bool> kept;
  /// For each of the run's own frames: whether it is done, and then what it was made from.
  std::vector<bool> done;
  std::vector<FrameHash> hashes;
  /// Whether anything of worth is replaced.
  bool replaces = false;
  /// Frames that are done, but whose output has no hash to compare.
  std::vector<Index> unverified;
  /// Why frames that were done are done again, or nothing.
  std::string redone_because;
};

/// A refusal to resume a run of other parameters. If only its choices differ, it can be resumed
/// with those.
struct OtherParameters : InputError {
  OtherParameters(const std::string& message, std::string its_parameters)
      : InputError(message), parameters(std::move(its_parameters)) {}
  std::string parameters;
};

/// Is shown what is stored, with unfinished work first. A folder's records would not fit in memory
/// all at once.
using Visit = std::function<void(Stored)>;

/// Throws InputError, and changes nothing.
Resumption plan_resume(const std::function<void(const Visit&)>& stored, const Wanted& wanted);

/// "--iterations was 10 and is now 20", or nothing if the two agree.
std::string first_change(const nlohmann::json& before, const nlohmann::json& now,
                         const nlohmann::json& defaults);

/// Whether this is the record of a run's output, and not of a PSF, a copy or a simulation.
bool is_result(const io::Provenance& record);

}  // namespace rldecon::output
