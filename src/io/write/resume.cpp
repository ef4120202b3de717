#include "src/io/write/resume.hpp"

#include <algorithm>

#include "rldecon/error.hpp"
#include "src/io/atomic_file.hpp"
#include "src/io/json.hpp"
#include "src/io/text.hpp"

namespace rldecon::io {
namespace {

std::string describe_samples(const Extent& extent, SampleType type, double scale) {
  return std::to_string(extent.frames) + " x " + std::to_string(extent.channels) + " volumes of " +
         to_string(extent.volume) + " " + to_string(type) +
         (scale == 1 ? "" : " at scale " + format_number(scale));
}

[[noreturn]] void refuse_resume(const std::filesystem::path& target, const std::string& reason) {
  throw InputError(
      target.string() + ": cannot resume: " + reason +
      "; use the earlier command, or start again with --overwrite in place of --resume");
}

void check_same_work(const std::filesystem::path& target, const std::string& earlier_fingerprint,
                     const std::string& fingerprint, const std::string& earlier_layout,
                     const std::string& layout) {
  // Compared as they are stored, where bytes that are not UTF-8 have been replaced.
  if (dump_json(earlier_fingerprint) != dump_json(fingerprint))
    refuse_resume(target, "the PSF or the parameters have changed");
  if (earlier_layout != layout)
    refuse_resume(target, "it holds " + earlier_layout + ", but this run makes " + layout);
}

Hyperstack open_published(const std::filesystem::path& target, const OutputLayout& layout,
                          const WriteOptions& options) {
  const std::shared_ptr<const Dataset> dataset = open_dataset(target);
  const std::optional<Provenance>& provenance = dataset->info().provenance;
  if (!provenance) refuse_resume(target, "rldecon did not write it");
  Hyperstack published(dataset, Reading::volumes, {.all_channels = true});
  check_same_work(target, provenance->fingerprint, options.fingerprint,
                  describe_samples(published.extent(), dataset->info().type, provenance->scale),
                  describe_samples(layout.extent, layout.type, options.scale));
  return published;
}

}  // namespace

std::string describe_layout(const OutputLayout& layout, const WriteOptions& options) {
  return describe_samples(layout.extent, layout.type, options.scale) +
         (layout.compressed
              ? ", compressed in strips of " + std::to_string(layout.strip_height) + " rows"
              : "");
}

EarlierWork find_earlier_work(const std::filesystem::path& target, const OutputLayout& layout,
                              const WriteOptions& options) {
  const Index volumes = layout.extent.volume_count();
  EarlierWork work{.partial = Journal::read(target), .finished = std::vector<bool>(volumes)};
  if (work.partial) {
    check_same_work(target, work.partial->fingerprint, options.fingerprint, work.partial->layout,
                    describe_layout(layout, options));
    if (std::ssize(work.partial->receipts) != volumes ||
        File::open(Journal::partial_path_for(target)).size() <
            std::ranges::max(work.partial->receipts)) {
      refuse_resume(target, "its partial file is shorter than its journal says");
    }
  }

  std::error_code ignored;
  if (std::filesystem::exists(target, ignored) && (!work.partial || work.partial->inherits)) {
    work.published = open_published(target, layout, options);
    work.finished.flip();
    for (const Slot& slot : work.published->info().provenance.value_or(Provenance{}).missing) {
      if (slot.frame >= 0 && slot.frame < layout.extent.frames && slot.channel >= 0 &&
          slot.channel < layout.extent.channels) {
        work.finished[layout.volume_index(slot)] = false;
      }
    }
  }
  for (Index volume = 0; work.partial && volume < volumes; ++volume) {
    if (work.partial->receipts[volume] != 0) work.finished[volume] = true;
  }
  return work;
}

std::vector<bool> finished_volumes(const std::filesystem::path& path, const Extent& extent,
                                   const WriteOptions& options) {
  return find_earlier_work(resolve_target(path, true), OutputLayout(path, extent, options), options)
      .finished;
}

std::optional<Provenance> read_provenance(const std::filesystem::path& path) {
  return open_dataset(path)->info().provenance;
}

}  // namespace rldecon::io
