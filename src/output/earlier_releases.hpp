#pragma once

#include <map>

#include "src/output/resume.hpp"

// All that only serves what earlier releases stored. Two of them called themselves 0.1.0.
namespace rldecon::output {

inline bool is_earlier(const io::Provenance& record) {
  return record.version.empty() || record.version == "0.1.0";
}

/// 0.1.0 wrote only the part of a crop that lay within the support's box.
inline bool has_shrunken_crop(const io::Provenance& record, const Wanted& wanted) {
  return is_earlier(record) && wanted.source.crop_exceeds_support();
}

/// 0.1.0 read a DeltaVision file's rows in the other order, so its frames had other hashes.
bool has_flipped_rows(const Stored& piece, const Wanted& wanted);

/// Whether `file` is a result whose record names this image.
bool is_made_from(const std::filesystem::path& file, const std::string& image);

/// What has changed since in the numbers for these parameters, or nothing.
std::string changed_numbers(const Stored& piece, const Wanted& wanted);

/// The parameters of a record that Dask wrote with a fingerprint and spellings of its own.
std::optional<nlohmann::json> from_dask_record(const io::Provenance& stored, const Wanted& wanted);

/// For each of `frames`, which the record's output holds: its hash, of which 0.1.0 had only some.
std::vector<FrameHash> hashes_in(const io::Provenance& record, std::span<const Index> frames);

/// By place among the frames of all shards, the three hashes that such a shard took of them.
std::map<Index, FrameHash> earlier_sample(const nlohmann::json& shard);

/// A journal may spell the same scale as 1e+05 or as 100000.
std::string with_scale_respelled(std::string layout);

/// While this file exists, such a run may replace what others left in the folder `wanted`.
/// `selection` is the hash of its own frames' list.
std::filesystem::path earlier_marker(const Wanted& wanted, const std::string& selection);

/// A summary's state had a file for each channel.
std::filesystem::path earlier_channel_file(const std::filesystem::path& state, Index channel);

/// Removes those files, and the lock that a kill left beside `output`.
void remove_earlier_files(const std::filesystem::path& output, Index channels);

}  // namespace rldecon::output
