// A store needs no journal. It takes its name, with its arrays' metadata, in one rename, and so
// does each volume. The image's own zarr.json comes last, from whichever writer finds every frame
// accounted for, so no program takes an unfinished store for an image.
#include "src/formats/zarr/writer.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <map>
#include <random>

#include "src/formats/atomic_file.hpp"
#include "src/formats/json.hpp"
#include "src/formats/limits.hpp"
#include "src/formats/text.hpp"
#include "src/formats/zarr/omero.hpp"
#include "src/formats/zarr/volume_shards.hpp"

namespace rldecon::io::zarr {
namespace {

// A frame's number follows each of these, and only the writer of that frame makes such a file.
constexpr std::string_view kPartial = ".partial-";
/// This tells the other shards not to wait for a frame that failed.
constexpr std::string_view kFailed = ".missing-";

std::optional<Provenance> record_in(const Store& store, const std::string& key) {
  const auto attributes = json_member(store.read_json(key), "attributes", nlohmann::json());
  return parse_provenance(dump_json(json_member(attributes, "rldecon", nlohmann::json())));
}

/// Nothing unless the store has every channel of the frame. The last one's shard has the hash.
std::optional<FrameHash> find_frame(const Store& store, const OutputLayout& layout, Index frame) {
  std::optional<File> shard;
  for (Index channel = 0; channel < layout.dimensions.channels; ++channel) {
    shard = store.find(Level(layout.dimensions.volume, 0).key_of(layout, {frame, channel}));
    if (!shard) return std::nullopt;
  }
  return VolumeShards::hash_in(*shard);  // NOLINT(bugprone-unchecked-optional-access)
}

class StoreDestination final : public Destination {
 public:
  explicit StoreDestination(const WriteRequest& request)
      : request_(request),
        layout_(request.layout),
        provenance_(request.provenance),
        target_(resolve_target(request.path, request.options.overwrite || request.resumable)),
        workspace_(hidden_name(target_, "0.store")),
        begin_(request.resumable ? request.resumable->begin : 0),
        end_(request.resumable ? begin_ + std::ssize(request.resumable->finished)
                               : layout_.dimensions.frames),
        token_(std::random_device()()) {
    const std::optional<Resumable>& resumable = request.resumable;
    const bool in_place = resumable && !resumable->keeps_partial &&
                          (resumable->keeps_published || !is_store(target_));
    home_ = !resumable ? workspace_ / "new" : in_place ? target_ : partial_path(target_);
    has_frame_ = resumable && (resumable->keeps_partial || resumable->keeps_published);
    remove_workspace();
    try {
      if (has_frame_) {
        store_.emplace(home_, target_);
      } else {
        std::filesystem::create_directories(workspace_ / "new");
        store_.emplace(workspace_ / "new", target_);
      }
      describe_arrays();
      if (!resumable) return;
      if (home_ == target_) set_aside(partial_path(target_));
      if (!has_frame_) replace(workspace_ / "new", home_);
    } catch (const std::filesystem::filesystem_error& error) {
      remove_workspace();
      throw_write_error(target_, error.code().value());
    } catch (...) {
      remove_workspace();
      throw;
    }
    for (const std::string_view kind : {kPartial, kFailed}) {
      for (const auto& [frame, name] : marked(kind)) {
        if (frame >= begin_ && frame < end_) store_->remove(name);
      }
    }
  }

  ~StoreDestination() override {
    unfinished_.clear();
    if (!request_.resumable) {
      remove_workspace();
    } else if (!has_frame_ && !is_shared() && request_.resumable->claim->is_ours()) {
      set_aside(home_);
    }
  }

  Index write_box(Slot slot, Point corner, StackView box, double scale) override {
    const std::string prefix = fmt::format("{}{}-", temporary(slot.frame), slot.channel);
    VolumeShards& shards = unfinished_
                               .try_emplace(layout_.volume_index(slot), *store_, layout_, prefix,
                                            request_.options.threads)
                               .first->second;
    const Index clipped = shards.write_box(corner, box, scale);
    // Holding back the last channel keeps the frame from counting before it is committed.
    const bool waits = request_.resumable && slot.channel + 1 == layout_.dimensions.channels;
    if (shards.is_covered() && !waits) finish(slot, 0);
    return clipped;
  }

  void commit_frame(Index frame, FrameHash hash) override {
    provenance_.frame_hashes.resize(layout_.dimensions.frames);
    provenance_.frame_hashes[frame] = hash;
    if (request_.resumable) finish({frame, layout_.dimensions.channels - 1}, hash);
  }

  void drop_frame(Index frame) override {
    for (Slot slot{frame}; slot.channel < layout_.dimensions.channels; ++slot.channel) {
      unfinished_.erase(layout_.volume_index(slot));
      for (const Level& level : levels_of(layout_.dimensions.volume))
        store_->remove_key(level.key_of(layout_, slot));
    }
  }

  void publish() override {
    unfinished_.clear();
    if (!has_frame_ && !is_shared()) return;
    if (!naming_errors(target_, [&] { return account_for_frames(); })) return;
    const nlohmann::json omero = naming_errors(target_, [&] {
      // Another shard may have given the store its name.
      return describe_omero({store_->is_at(home_) ? home_ : target_, target_}, layout_,
                            provenance_);
    });
    put("zarr.json", group_metadata(layout_, provenance_, omero));
    for (const auto& [frame, name] : marked(kFailed)) store_->remove(name);
    if (home_ == target_ || !store_->is_at(home_)) return;
    replace(home_, resolve_target(target_, request_.options.overwrite || request_.resumable));
  }

 private:
  [[nodiscard]] bool is_shared() const { return end_ - begin_ < layout_.dimensions.frames; }

  [[nodiscard]] std::string temporary(Index frame) const {
    return fmt::format("{}{}-{:x}-", kPartial, frame, token_);
  }

  /// The files of one kind, by their frames.
  [[nodiscard]] std::multimap<Index, std::string> marked(std::string_view kind) const {
    std::multimap<Index, std::string> files;
    for (const std::string& name : store_->list("", std::filesystem::file_type::regular)) {
      if (!name.starts_with(kind)) continue;
      const std::string rest = name.substr(kind.size());
      files.emplace(parse_number<Index>(rest.substr(0, rest.find('-'))).value_or(-1), name);
    }
    return files;
  }

  void put(const std::string& key, const nlohmann::json& content) const {
    const std::string name = temporary(begin_) + "json";
    const File file = store_->create(name);
    file.write(0, content.dump(2) + "\n");
    file.sync();
    store_->move(name, key);
  }

  void describe_arrays() const {
    Provenance begun = provenance_;
    begun.frame_hashes.clear();
    for (const Level& level : levels_of(layout_.dimensions.volume)) {
      nlohmann::json array = array_metadata(layout_, level);
      array["attributes"] = nlohmann::json::object();
      if (level.number == 0) array["attributes"]["rldecon"] = parse_json_object(to_json(begun));
      put(fmt::format("{}/zarr.json", level.number), array);
    }
  }

  void finish(Slot slot, FrameHash hash) {
    unfinished_.at(layout_.volume_index(slot)).commit(slot, hash);
    unfinished_.erase(layout_.volume_index(slot));
    has_frame_ = has_frame_ || slot.channel + 1 == layout_.dimensions.channels;
  }

  /// Completes the record. False while another shard has frames still to do.
  bool account_for_frames() {
    const Dimensions& size = layout_.dimensions;
    for (Index frame = begin_; frame < end_; ++frame) {
      if (find_frame(*store_, layout_, frame)) continue;
      drop_frame(frame);
      if (is_shared()) put(fmt::format("{}{}", kFailed, frame), {});
    }
    const std::multimap<Index, std::string> failed = marked(kFailed);
    const std::optional<Provenance> published = record_in(*store_, "zarr.json");
    std::vector<FrameHash>& hashes = provenance_.frame_hashes;
    for (Index frame = 0; frame < size.frames; ++frame) {
      const std::optional<FrameHash> hash = find_frame(*store_, layout_, frame);
      if (!hash && is_shared() && !published && !failed.contains(frame)) return false;
      for (Index channel = 0; !hash && channel < size.channels; ++channel)
        provenance_.missing.push_back({frame, channel});
      if (hash.value_or(0) == 0) continue;
      hashes.resize(size.frames);
      hashes[frame] = *hash;
    }
    return true;
  }

  void remove_workspace() const {
    std::error_code ignored;
    std::filesystem::remove_all(workspace_, ignored);
  }

  /// Removes a store, which is gone from under its name in one step.
  void set_aside(const std::filesystem::path& store, bool removes = true) const {
    std::error_code ignored;
    if (!std::filesystem::exists(store, ignored)) return;
    std::filesystem::create_directory(workspace_, ignored);
    std::filesystem::rename(store, workspace_ / "old", ignored);
    if (removes) std::filesystem::remove_all(workspace_ / "old", ignored);
    std::filesystem::remove(workspace_, ignored);
  }

  /// If that fails, the old store is put back.
  void replace(const std::filesystem::path& source, const std::filesystem::path& target) const {
    set_aside(target, false);
    std::error_code error;
    std::error_code ignored;
    std::filesystem::rename(source, target, error);
    if (error) std::filesystem::rename(workspace_ / "old", target, ignored);
    remove_workspace();
    if (error) throw_write_error(target_, error.value());
  }

  const WriteRequest& request_;
  const OutputLayout& layout_;
  Provenance provenance_;
  std::filesystem::path target_;
  /// A hidden folder for a store that is being made or removed.
  std::filesystem::path workspace_;
  /// Where the store grows.
  std::filesystem::path home_;
  /// This writer's frames.
  Index begin_;
  Index end_;
  /// This keeps its files apart from those of an earlier run that is still dying.
  unsigned token_;
  std::optional<Store> store_;
  bool has_frame_ = false;
  std::map<Index, VolumeShards> unfinished_;
};

}  // namespace

std::unique_ptr<Destination> open_destination(const WriteRequest& request) {
  return std::make_unique<StoreDestination>(request);
}

std::optional<Provenance> read_provenance(const std::filesystem::path& path) {
  const Store store(path, path);
  return naming_errors(path, [&] {
    const std::optional<Provenance> published = record_in(store, "zarr.json");
    return published ? published : record_in(store, "0/zarr.json");
  });
}

StoredRecording read_recording(const std::filesystem::path& path, const OutputLayout& layout) {
  const Store store(path, path);
  const Dimensions& size = layout.dimensions;
  StoredRecording stored{read_provenance(path).value_or(Provenance{})};
  stored.layout = describe_layout(size, layout.type, stored.record.scale);
  stored.record.frame_hashes.resize(size.frames);
  naming_errors(path, [&] {
    const nlohmann::json array = store.read_json("0/zarr.json");
    const nlohmann::json wanted = array_metadata(layout, {size.volume, 0});
    for (const auto& [key, value] : wanted.items()) {
      if (key != "fill_value" && json_member(array, key.c_str(), nlohmann::json()) != value)
        stored.layout = "an array with another " + key;
    }
    for (Index frame = 0; frame < size.frames; ++frame) {
      const std::optional<FrameHash> hash = find_frame(store, layout, frame);
      stored.volumes.insert(stored.volumes.end(), size.channels, hash.has_value());
      if (hash.value_or(0) != 0) stored.record.frame_hashes[frame] = *hash;
    }
  });
  return stored;
}

std::string find_addition(const std::filesystem::path& path) {
  for (const auto& entry : std::filesystem::directory_iterator(path)) {
    std::string name = entry.path().filename();
    // File managers leave thumbnails and hidden files wherever they have been.
    if (name != "zarr.json" && name != "Thumbs.db" && !name.starts_with('.') &&
        !parse_number<int>(name))
      return name;
  }
  return {};
}

std::size_t writer_bytes(const Dimensions& dimensions, const WriteOptions& options) {
  return VolumeShards::bytes(dimensions.volume, options.threads) + dimensions.volume_count();
}

}  // namespace rldecon::io::zarr
