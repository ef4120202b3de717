#include "src/formats/write/resume.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "rldecon/error.hpp"
#include "src/formats/atomic_file.hpp"
#include "src/formats/json.hpp"
#include "src/formats/text.hpp"
#include "src/formats/zarr/store.hpp"
#include "src/formats/zarr/writer.hpp"

namespace rldecon::io {
namespace {

constexpr std::string_view kAtScale = " at scale ";

std::string describe_samples(const Dimensions& dimensions, SampleType type, double scale) {
  return std::to_string(dimensions.frames) + " x " + std::to_string(dimensions.channels) +
         " volumes of " + to_string(dimensions.volume) + " " + to_string(type) +
         (scale == 1 ? "" : std::string(kAtScale) + fmt::to_string(scale));
}

/// A journal may spell the same scale as 1e+05 or as 100000.
std::string with_scale_respelled(std::string layout) {
  const std::size_t words = layout.find(kAtScale);
  if (words == std::string::npos) return layout;
  const std::size_t start = words + kAtScale.size();
  const std::size_t length = layout.find(',', start) - start;
  const std::optional<double> scale = parse_number<double>(layout.substr(start, length));
  return scale ? layout.replace(start, length, fmt::to_string(*scale)) : layout;
}

void check_same_work(const std::filesystem::path& target, const std::string& earlier_fingerprint,
                     const std::string& fingerprint, const std::string& earlier_layout,
                     const std::string& layout) {
  // Compared as they are stored, where bytes that are not UTF-8 have been replaced.
  if (dump_json(earlier_fingerprint) != dump_json(fingerprint))
    refuse_resume(target, "the PSF or the parameters have changed");
  if (with_scale_respelled(earlier_layout) != layout)
    refuse_resume(target, "it holds " + earlier_layout + ", but this run makes " + layout);
}

Hyperstack open_published(const std::filesystem::path& target, const OutputLayout& layout,
                          const WriteOptions& options) {
  const std::shared_ptr<const Dataset> dataset = open_dataset(target);
  const std::optional<Provenance>& provenance = dataset->info().provenance;
  if (!provenance) refuse_resume(target, "rldecon did not write it");
  Hyperstack published(dataset, Reading::volumes, {.all_channels = true});
  check_same_work(target, provenance->fingerprint, options.fingerprint,
                  describe_samples(published.dimensions(), dataset->info().type, provenance->scale),
                  describe_samples(layout.dimensions, layout.type, options.scale));
  return published;
}

}  // namespace

void refuse_resume(const std::filesystem::path& target, const std::string& reason) {
  throw InputError(
      target.string() + ": cannot resume: " + reason +
      "; use the earlier command, or start again with --overwrite in place of --resume");
}

std::string describe_layout(const OutputLayout& layout, const WriteOptions& options) {
  return describe_samples(layout.dimensions, layout.type, options.scale) +
         (layout.compressed
              ? ", compressed in strips of " + std::to_string(layout.strip_height) + " rows"
              : "");
}

EarlierWork find_earlier_work(const std::filesystem::path& target, const OutputLayout& layout,
                              const WriteOptions& options) {
  const Index volumes = layout.dimensions.volume_count();
  EarlierWork work{.partial = Journal::read(target), .finished = std::vector<bool>(volumes)};
  if (work.partial) {
    check_same_work(target, work.partial->fingerprint, options.fingerprint, work.partial->layout,
                    describe_layout(layout, options));
    if (std::ssize(work.partial->end_offsets) != volumes ||
        File::open(Journal::partial_path_for(target)).size() <
            std::ranges::max(work.partial->end_offsets)) {
      refuse_resume(target, "its partial file is shorter than its journal says");
    }
  }

  std::error_code ignored;
  if (std::filesystem::exists(target, ignored) && (!work.partial || work.partial->inherits)) {
    work.published = open_published(target, layout, options);
    work.finished.flip();
    for (const Slot& slot : work.published->info().provenance.value_or(Provenance{}).missing) {
      if (slot.frame >= 0 && slot.frame < layout.dimensions.frames && slot.channel >= 0 &&
          slot.channel < layout.dimensions.channels) {
        work.finished[layout.volume_index(slot)] = false;
      }
    }
  }
  for (Index volume = 0; work.partial && volume < volumes; ++volume) {
    if (work.partial->end_offsets[volume] != 0) work.finished[volume] = true;
  }
  return work;
}

std::vector<bool> finished_volumes(const std::filesystem::path& path, const Dimensions& dimensions,
                                   const WriteOptions& options) {
  const std::filesystem::path target = resolve_target(path, true);
  const OutputLayout layout(path, dimensions, options);
  if (layout.format == OutputFormat::ome_zarr)
    return zarr::finished_volumes(target, layout, options);
  return find_earlier_work(target, layout, options).finished;
}

std::optional<Provenance> read_provenance(const std::filesystem::path& path) {
  return zarr::is_store(path) ? zarr::read_provenance(path) : open_dataset(path)->info().provenance;
}

}  // namespace rldecon::io
