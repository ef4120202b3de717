#include "src/job/sinks/state_sink.hpp"

#include "rldecon/version.hpp"
#include "src/formats/atomic_file.hpp"
#include "src/job/sinks/reduced_output.hpp"

namespace rldecon::job {

StateSink::StateSink(Batch& batch, std::filesystem::path path, const Json& own)
    : batch_(batch),
      path_(std::move(path)),
      record_(batch, true, own),
      finished_(batch.records.size()) {
  batch.claim_output(path_);
  batch.claim_output(state_path(path_));
}

StateHeader StateSink::header_for(Shape shape, const Json& remarks) const {
  const io::WriteOptions options = record_.options_for(batch_.records.front());
  Json parameters = Json::parse(options.parameters);
  parameters.update(remarks);
  parameters.update(Json{{"frame_count", batch_.records.size()},
                         {"channels", batch_.spec.channels()},
                         {"shape", json_of(shape)}});
  StateHeader header{{.version = std::string(version()),
                      .parameters = json_text(parameters, -1),
                      .fingerprint = options.fingerprint,
                      .voxel_size = options.voxel_size}};
  for (const FrameRecord& record : batch_.records) header.frames.push_back(record.frame.number);
  return header;
}

void StateSink::adopt(State& state) {
  const io::WriteOptions& write = batch_.job.write;
  const std::filesystem::path stored = state_path(path_);
  state_ = &state;
  if (!write.resume) {
    if (!write.overwrite && !is_present(path_) && is_present(stored)) {
      throw InputError(path_.string() + ": unfinished work is in " + stored.filename().string() +
                       "; pass --resume to go on with it, or --overwrite to start again");
    }
    (void)io::resolve_target(path_, write.overwrite);
  } else if (is_present(stored)) {
    const io::Provenance earlier = StateHeader::read(io::File::open(stored)).record;
    record_.require_same_run(path_, earlier);
    state.load();
    for (std::size_t row = 0; row < finished_.size(); ++row) finished_[row] = state.has(row);
    record_.require_same_inputs(path_, earlier, finished_);
  } else if (is_present(path_)) {
    const io::Provenance earlier =
        is_csv(path_) ? io::Provenance{} : record_.require_same_run(path_);
    if (is_csv(path_) || !Json::parse(earlier.parameters)["missing_frames"].empty()) {
      throw InputError("cannot resume " + path_.string() + " without " + stored.string() +
                       ".\nWrite somewhere else, or use --overwrite in place of --resume.");
    }
    finished_.flip();
    record_.require_same_inputs(path_, earlier, finished_);
    state_ = nullptr;
  }
  if (write.resume) warn_of_newer_input(batch_, *this, path_, stored);
}

void StateSink::prepare() {
  if (state_ == nullptr) return;
  io::check_writable(path_, batch_.job.replaces_extras());
  io::check_free_space(path_, disk_bytes());
  state_->open_for_writing();
}

void StateSink::publish() {
  if (state_ != nullptr) state_->publish(batch_.job.write, batch_.job.replaces_extras());
}

}  // namespace rldecon::job
