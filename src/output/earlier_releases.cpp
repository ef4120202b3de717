#include "src/output/earlier_releases.hpp"

#include <fmt/format.h>

#include "src/formats/hash.hpp"
#include "src/formats/json.hpp"
#include "src/formats/text.hpp"

namespace rldecon::output {
namespace {

using nlohmann::json;

FrameHash hash_from(const json& text) {
  const bool is_known = text.is_string() && !text.get_ref<const std::string&>().empty();
  return is_known ? io::short_hash(text.get<std::string>()) : 0;
}

std::string image_of(const io::Provenance& record) {
  return io::json_member<std::string>(io::parse_json_object(record.parameters)["files"], "image",
                                      "");
}

}  // namespace

bool is_made_from(const std::filesystem::path& file, const std::string& image) try {
  const std::optional<io::Provenance> record = io::read_provenance(file);
  return record && std::filesystem::path(image_of(*record)).filename() == image;
} catch (const InputError&) {
  return false;
}

bool has_flipped_rows(const Stored& piece, const Wanted& wanted) {
  if (!piece.record || !is_earlier(*piece.record) || piece.frames.empty()) return false;
  const auto file_of = [](const std::string& input) {
    const std::filesystem::path name = std::filesystem::path(input).filename();
    return std::filesystem::path(name.string().substr(0, name.string().rfind(':')));
  };
  const std::filesystem::path file = file_of(wanted.source.input(piece.frames.front().number));
  const std::string extension = io::lower_case(file.extension().string());
  return (extension == ".dv" || extension == ".r3d") && file == file_of(image_of(*piece.record));
}

std::string changed_numbers(const Stored& piece, const Wanted& wanted) {
  if (!piece.record || !is_earlier(*piece.record)) return {};
  if (piece.frames.empty() && !piece.has_other_shape) return {};
  if (has_flipped_rows(piece, wanted)) return "rldecon 0.1.0 read DeltaVision files upside down";
  if (has_shrunken_crop(*piece.record, wanted))
    return "rldecon 0.1.0 shrank the crop to the support";
  if (wanted.source.has_damped_voxels())
    return "rldecon 0.1.0 let voxels that a mask or hot pixels nearly hide grow into spikes";
  // Without one of these signs of the second release, the record may be the first's.
  const json parameters = io::parse_json_object(piece.record->parameters);
  for (const char* key : {"input_hashes", "choices", "method", "offset", "psf_resample"}) {
    if (parameters.contains(key)) return {};
  }
  if (io::lower_case(piece.path.extension().string()) == ".zarr" ||
      !wanted.source.has_faint_voxels())
    return {};
  return "rldecon 0.1.0 may have dropped voxels that padding, a mask or saturation nearly hides";
}

std::optional<json> from_dask_record(const io::Provenance& stored, const Wanted& wanted) {
  json record = io::parse_json_object(stored.parameters);
  if (record.value("written_by", json()) != "rldecon.dask") return std::nullopt;
  json now = wanted.decisive;
  if (record["planes"] == json::array()) record["planes"] = nullptr;
  if (record["init"].is_number() && now["init"].is_number() &&
      record["init"].get<float>() == now["init"].get<float>()) {
    record["init"] = now["init"];
  }
  if (const json box = record["crop"]; box.is_array() && box.size() == 6) {
    record["crop"] = {{"corner", {box[0], box[1], box[2]}}, {"shape", {box[3], box[4], box[5]}}};
    const bool keeps_depth = box[0] == 0 && box[3] == wanted.source.depth;
    if (keeps_depth && now["crop"].is_object() && now["crop"]["corner"].size() == 2) {
      for (json& triple : record["crop"]) triple.erase(0);
    }
  }
  return record;
}

std::vector<FrameHash> hashes_in(const io::Provenance& record, std::span<const Index> frames) {
  std::vector<FrameHash> hashes = record.frame_hashes;
  hashes.resize(frames.size());
  const json parameters = io::parse_json_object(record.parameters);
  const json some = io::json_member(parameters, "input_hashes", json());
  std::vector<FrameHash> earlier(frames.size());
  if (!frames.empty()) earlier.front() = hash_from(parameters.value("input_hash", json()));
  for (std::size_t row = 0; some.is_object() && row < frames.size(); ++row)
    earlier[row] = hash_from(some.value(std::to_string(frames[row]), json()));
  // Those were taken at the start, so a frame that then failed may have been mended since.
  for (const io::Slot& slot : record.missing) {
    if (slot.frame >= 0 && slot.frame < std::ssize(frames)) earlier[slot.frame] = 0;
  }
  for (std::size_t row = 0; row < frames.size(); ++row) {
    if (hashes[row] == 0) hashes[row] = earlier[row];
  }
  return hashes;
}

std::map<Index, FrameHash> earlier_sample(const json& shard) {
  const json hashes = io::json_member(shard, "input_hashes", json());
  if (!hashes.is_array() || hashes.size() != 3) return {};
  const auto total = io::json_member<Index>(shard, "total", 0);
  return {{0, hash_from(hashes[0])},
          {total / 2, hash_from(hashes[1])},
          {total - 1, hash_from(hashes[2])}};
}

std::string with_scale_respelled(std::string layout) {
  constexpr std::string_view kAtScale = " at scale ";
  const std::size_t words = layout.find(kAtScale);
  if (words == std::string::npos) return layout;
  const std::size_t start = words + kAtScale.size();
  const std::size_t length = layout.find(',', start) - start;
  const std::optional<double> scale = io::parse_number<double>(layout.substr(start, length));
  return scale ? layout.replace(start, length, fmt::to_string(*scale)) : layout;
}

std::filesystem::path earlier_marker(const Wanted& wanted, const std::string& selection) {
  return wanted.path / (".overwriting-" + wanted.write.fingerprint + selection);
}

std::filesystem::path earlier_channel_file(const std::filesystem::path& state, Index channel) {
  return state.string() + (channel == 0 ? "" : std::to_string(channel));
}

void remove_earlier_files(const std::filesystem::path& output, Index channels) {
  std::error_code ignored;
  for (Index channel = 1; channel < channels; ++channel)
    std::filesystem::remove(earlier_channel_file(output.string() + ".state", channel), ignored);
  const std::filesystem::path lock = output.string() + ".lock";
  if (std::filesystem::is_empty(lock, ignored)) std::filesystem::remove(lock, ignored);
}

}  // namespace rldecon::output
