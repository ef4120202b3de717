#pragma once

#include <string>

#include "src/job/recording.hpp"

namespace rldecon::job {

bool is_output_format(const std::filesystem::path& file);

/// Whether -o names a folder for a file a frame.
bool is_folder_name(const std::string& output);

/// Whether each frame gets a file of its own, and nothing else joins the frames.
inline bool writes_only_frame_files(const Job& job) {
  return is_folder_name(job.output) && job.projections.empty() && job.summary.empty() &&
         job.traces.empty();
}

/// "_2" for the image 2 of a file with these `images`. The first has none, and so the outputs'
/// names that the file alone has.
std::string position_suffix(const std::vector<std::string>& images, const std::string& image);

/// What a frame's volume is called in an output folder: "f7.tif" for "raw/f7.tif", and
/// "movie_0007.tif" for frame 7 of "movie.tif". Without an `extension` the input's is kept, or
/// ".tif" used if that format cannot be written.
std::string output_name(const Input& input, Index index, const std::string& extension);

}  // namespace rldecon::job
