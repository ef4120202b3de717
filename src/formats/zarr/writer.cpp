// A store needs neither a journal nor a lock. It takes its name, with its arrays' metadata, in one
// rename, and so does each volume. The image's own zarr.json comes last, from whichever writer
// finds every volume accounted for, so no program takes an unfinished store for an image.
#include "src/formats/zarr/writer.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <map>
#include <random>

#include "src/formats/atomic_file.hpp"
#include "src/formats/json.hpp"
#include "src/formats/limits.hpp"
#include "src/formats/text.hpp"
#include "src/formats/write/resume.hpp"
#include "src/formats/zarr/volume_shards.hpp"

namespace rldecon::io::zarr {
namespace {

// A volume's number follows each of these, and only the writer of that volume makes such a file.
constexpr std::string_view kPartial = ".partial-";
/// This tells the other shards not to wait for a volume that failed.
constexpr std::string_view kFailed = ".missing-";

std::optional<Provenance> record_in(const Store& store, const std::string& key) {
  const auto attributes = json_member(store.read_json(key), "attributes", nlohmann::json());
  return parse_provenance(dump_json(json_member(attributes, "rldecon", nlohmann::json())));
}

bool has_volume(const Store& store, const OutputLayout& layout, Index volume) {
  return store.find(Level(layout.dimensions.volume, 0).key_of(layout, layout.slot_of(volume)))
      .has_value();
}

class StoreDestination final : public Destination {
 public:
  StoreDestination(const std::filesystem::path& path, const OutputLayout& layout,
                   const WriteOptions& options, Provenance provenance)
      : layout_(layout),
        options_(options),
        provenance_(std::move(provenance)),
        target_(resolve_target(path, options.overwrite || options.resume || options.shard)),
        begin_(options.shard ? options.shard->begin * layout.dimensions.channels : 0),
        end_(options.shard ? options.shard->end * layout.dimensions.channels
                           : layout.dimensions.volume_count()),
        workspace_(hidden_name(target_, fmt::format("{}.store", begin_))),
        token_(std::random_device()()),
        earlier_(layout.dimensions.volume_count()) {
    remove_workspace();
    if (!(options.resume || options.shard) || !is_store(target_)) {
      begin_store();
      if (!options.shard || install()) return;
      remove_workspace();  // Another shard was first.
    }
    earlier_ = finished_volumes(target_, layout, options);
    store_.emplace(target_, target_);
    installed_ = true;
    for (const std::string_view kind : {kPartial, kFailed}) {
      for (const auto& [volume, name] : marked(kind)) {
        if (volume >= begin_ && volume < end_) store_->remove(name);
      }
    }
  }

  ~StoreDestination() override {
    unfinished_.clear();
    if (!installed_ && store_->is_at(workspace_ / "new")) remove_workspace();
  }

  [[nodiscard]] const std::vector<bool>& finished_earlier() const override { return earlier_; }

  Index write_box(Slot slot, Point corner, StackView box, double scale) override {
    const Index volume = layout_.volume_index(slot);
    return unfinished_.try_emplace(volume, *store_, layout_, temporary(volume), options_.threads)
        .first->second.write_box(corner, box, scale);
  }

  [[nodiscard]] bool is_covered(Slot slot) const override {
    return unfinished_.at(layout_.volume_index(slot)).is_covered();
  }

  void abandon(Slot slot) override { unfinished_.erase(layout_.volume_index(slot)); }

  void finish(Slot slot) override {
    unfinished_.at(layout_.volume_index(slot)).commit(slot);
    abandon(slot);
    has_finished_volume_ = true;
    if (options_.recording || options_.resume) require_installed();
  }

  void publish() override {
    unfinished_.clear();
    if (!installed_ && !has_finished_volume_) return;
    naming_errors(target_, [&] {
      for (Index volume = begin_; options_.shard && volume < end_; ++volume) {
        if (!has_volume(*store_, layout_, volume)) put(fmt::format("{}{}", kFailed, volume), {});
      }
      // Another shard may end meanwhile, and its list must not be replaced by an older one.
      std::optional<std::vector<Slot>> written;
      for (auto missing = find_missing(); missing && missing != written; missing = find_missing()) {
        provenance_.missing = *missing;
        put("zarr.json", group_metadata(layout_, provenance_));
        written = missing;
      }
      if (!written) return;
      for (const auto& [volume, name] : marked(kFailed)) store_->remove(name);
    });
    require_installed();
  }

 private:
  [[nodiscard]] std::string temporary(Index volume) const {
    return fmt::format("{}{}-{:x}-", kPartial, volume, token_);
  }

  /// The files of one kind, by their volumes.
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

  /// The volumes that failed, or nothing while another shard has some still to do.
  [[nodiscard]] std::optional<std::vector<Slot>> find_missing() const {
    const std::multimap<Index, std::string> failed = marked(kFailed);
    const bool all_tried = !options_.shard || record_in(*store_, "zarr.json");
    std::vector<Slot> missing;
    for (Index volume = 0; volume < layout_.dimensions.volume_count(); ++volume) {
      if (has_volume(*store_, layout_, volume)) continue;
      if (!all_tried && !failed.contains(volume)) return std::nullopt;
      missing.push_back(layout_.slot_of(volume));
    }
    return missing;
  }

  void remove_workspace() const {
    std::error_code ignored;
    std::filesystem::remove_all(workspace_, ignored);
  }

  void begin_store() {
    std::error_code error;
    std::filesystem::create_directory(workspace_, error);
    if (!error) std::filesystem::create_directory(workspace_ / "new", error);
    if (error) throw_write_error(target_, error.value());
    try {
      store_.emplace(workspace_ / "new", target_);
      for (const Level& level : levels_of(layout_.dimensions.volume)) {
        nlohmann::json array = array_metadata(layout_, level, options_.missing_value);
        array["attributes"] = nlohmann::json::object();
        if (level.number == 0)
          array["attributes"]["rldecon"] = parse_json_object(to_json(provenance_));
        put(fmt::format("{}/zarr.json", level.number), array);
      }
    } catch (...) {
      remove_workspace();
      throw;
    }
  }

  /// Gives the new store its name. False if another has it, and may not be replaced.
  bool install() {
    if (!store_->is_at(workspace_ / "new")) return false;
    std::error_code error;
    if (options_.overwrite) {
      std::filesystem::rename(resolve_target(target_, true), workspace_ / "old", error);
    }
    std::filesystem::rename(workspace_ / "new", target_, error);
    if (error == std::errc::directory_not_empty || error == std::errc::file_exists) return false;
    if (error) throw_write_error(target_, error.value());
    installed_ = true;
    remove_workspace();
    return true;
  }

  void require_installed() {
    if (installed_ || install()) return;
    throw StorageError(target_.string() + ": another process has begun to write it meanwhile");
  }

  const OutputLayout& layout_;
  const WriteOptions& options_;
  Provenance provenance_;
  std::filesystem::path target_;
  /// This writer's volumes.
  Index begin_;
  Index end_;
  /// A hidden folder for the new store until it holds a volume, and for the one that it replaces.
  std::filesystem::path workspace_;
  /// This keeps its files apart from those of an earlier run that is still dying.
  unsigned token_;
  std::vector<bool> earlier_;
  std::optional<Store> store_;
  bool installed_ = false;
  bool has_finished_volume_ = false;
  std::map<Index, VolumeShards> unfinished_;
};

}  // namespace

std::unique_ptr<Destination> open_destination(const std::filesystem::path& path,
                                              const OutputLayout& layout,
                                              const WriteOptions& options, Provenance provenance) {
  return std::make_unique<StoreDestination>(path, layout, options, std::move(provenance));
}

std::optional<Provenance> read_provenance(const std::filesystem::path& path) {
  const Store store(path, path);
  return naming_errors(path, [&] {
    const std::optional<Provenance> published = record_in(store, "zarr.json");
    return published ? published : record_in(store, "0/zarr.json");
  });
}

std::vector<bool> finished_volumes(const std::filesystem::path& path, const OutputLayout& layout,
                                   const WriteOptions& options) {
  std::vector<bool> finished(layout.dimensions.volume_count());
  if (!is_store(path)) return finished;
  const std::optional<Provenance> earlier = read_provenance(path);
  if (!earlier) refuse_resume(path, "rldecon did not write it");
  if (earlier->fingerprint != options.fingerprint || earlier->scale != options.scale) {
    refuse_resume(path, "the PSF or the parameters have changed");
  }
  const Store store(path, path);
  naming_errors(path, [&] {
    for (const Level& level : levels_of(layout.dimensions.volume)) {
      const nlohmann::json stored = store.read_json(fmt::format("{}/zarr.json", level.number));
      const nlohmann::json wanted = array_metadata(layout, level, options.missing_value);
      for (const auto& [key, value] : wanted.items()) {
        if (stored.contains(key) && stored[key] == value) continue;
        refuse_resume(path, fmt::format("its array {} has another {} than this run makes",
                                        level.number, key));
      }
    }
    for (Index volume = 0; volume < std::ssize(finished); ++volume) {
      finished[volume] = has_volume(store, layout, volume);
    }
  });
  return finished;
}

std::size_t writer_bytes(const Dimensions& dimensions, const WriteOptions& options) {
  return VolumeShards::bytes(dimensions.volume, options.threads) + dimensions.volume_count();
}

}  // namespace rldecon::io::zarr
