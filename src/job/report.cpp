#include "src/job/report.hpp"

#include <algorithm>
#include <array>
#include <utility>

#include "rldecon/version.hpp"
#include "src/base/host_memory.hpp"
#include "src/formats/zarr/store.hpp"
#include "src/job/record.hpp"
#include "src/job/wording.hpp"

rldecon::Json rldecon::json_of(const verify::Summary& summary) {
  return {{"count", summary.count},     {"median", summary.median},
          {"mean", summary.mean},       {"deviation", summary.deviation},
          {"minimum", summary.minimum}, {"maximum", summary.maximum}};
}

namespace rldecon::job {
namespace {

/// Raised when a key changes its meaning or goes.
constexpr int kReportFormat = 1;

constexpr std::array<std::pair<const char*, double FrameRecord::*>, 3> kStages{
    {{"read", &FrameRecord::read_seconds},
     {"compute", &FrameRecord::compute_seconds},
     {"write", &FrameRecord::write_seconds}}};

/// In the order of FrameStatus.
constexpr std::array kStatusNames{"pending", "done", "skipped", "failed"};

const char* status_name(FrameStatus status) {
  return kStatusNames.at(static_cast<std::size_t>(status));
}

Json json_of_schedule(const Schedule& schedule) {
  return {{"frame", json_of(schedule.frame)},
          {"volume", json_of(schedule.outline.volume)},
          {"corner", json_of(schedule.outline.corner)},
          {"grid", json_of(schedule.outline.grid)},
          {"boundary", to_string(schedule.outline.boundary)},
          {"views", schedule.outline.views},
          {"batch", schedule.batch},
          {"overlapped", schedule.overlapped},
          {"readers", schedule.readers},
          {"tiles", schedule.tiles.size()},
          {"host_bytes", schedule.memory.host},
          {"card_bytes", schedule.memory.gpu}};
}

Json json_of_frame(const Work& work, const FrameRecord& record) {
  Json entry = {{"frame", record.frame.number},
                {"input", work.setup.inputs.recording.input_of(record.frame).name},
                {"index", record.frame.index},
                {"output", record.output.empty() ? Json() : Json(record.output)},
                {"status", status_name(record.status)}};
  for (const auto& plane : work.setup.inputs.recording.input_of(record.frame).planes) {
    entry["planes"].push_back(plane.string());
  }
  if (record.status == FrameStatus::failed) entry["error"] = record.error;
  if (record.status != FrameStatus::done) return entry;
  entry["device"] = to_string(record.device);
  entry["warm_started"] = record.warm_started;
  entry["clipped"] = 0;
  for (const auto& [stage, seconds] : kStages) entry["seconds"][stage] = record.*seconds;
  for (const RunResult& result : record.results) {
    entry["channels"].push_back({{"iterations", result.iterations},
                                 {"background", result.background},
                                 {"saturated_pixels", result.saturated_pixels},
                                 {"divergence", result.divergence}});
  }
  return entry;
}

Json stage_times(const std::vector<FrameRecord>& records) {
  Json stages;
  for (const auto& [stage, seconds] : kStages) {
    std::vector<double> times;
    for (const FrameRecord& record : records) {
      if (record.status == FrameStatus::done) times.push_back(record.*seconds);
    }
    stages[stage] = json_of(verify::summarize(times));
  }
  return stages;
}

Json report_head(const Work& work) {
  Json counts;
  for (const FrameStatus status :
       {FrameStatus::done, FrameStatus::skipped, FrameStatus::failed, FrameStatus::pending}) {
    counts[status_name(status)] = count(work, status);
  }
  Json outputs = Json::object();
  for (const std::unique_ptr<Sink>& sink : work.sinks) outputs.update(sink->describe());
  Json head{{"format", kReportFormat},
            {"version", std::string(version())},
            {"parameters", work.setup.parameters},
            {"files", file_names(work.setup.inputs.spec, std::identity())},
            {"outputs", outputs},
            {"counts", counts}};
  const io::VoxelSize voxel =
      voxel_size(work.setup.job, work.setup.inputs, work.setup.inputs.selected.front());
  head["voxel_size_um"] = {json_or_null(voxel.z), json_or_null(voxel.y), json_or_null(voxel.x)};
  if (work.setup.job.psfs.empty()) head["optics"] = psf_recipes(work.setup.inputs.spec);
  if (!work.setup.choices.made.empty())
    head["auto"] = json_of_choices(work.setup.choices, work.setup.job);
  return head;
}

/// Writes `head` with a last key, "frames", that has a line for each.
void write_with_frames(const Json& head, const Work& work,
                       const std::function<void(std::string_view)>& write) {
  const std::string text = json_text(head);
  write(text.substr(0, text.rfind('\n')) + ",\n  \"frames\": [");
  const auto& name_files = work.monitor.progress().name_files;
  const char* separator = "\n    ";
  for (const FrameRecord& record : work.records) {
    if (name_files)
      name_files(work.setup.inputs.recording.input_of(record.frame).name, record.output);
    write(std::exchange(separator, ",\n    ") + json_text(json_of_frame(work, record), -1));
  }
  write("\n  ]\n}\n");
}

Memory most_memory(const std::vector<FrameGroup>& groups) {
  Memory most;
  for (const FrameGroup& group : groups) {
    most = {std::max(most.host, group.schedule.memory.host),
            std::max(most.gpu, group.schedule.memory.gpu)};
  }
  return most;
}

std::uint64_t disk_bytes(const Work& work) {
  std::uint64_t bytes = 0;
  for (const std::unique_ptr<Sink>& sink : work.sinks) bytes += sink->disk_bytes();
  return bytes;
}

/// "12 tiles of [64, 200, 200]".
std::string describe_tiles(const Schedule& schedule) {
  return counted(std::ssize(schedule.tiles), "tile") + " of " +
         to_string(schedule.tiles.front().region.shape);
}

/// ", on 9 views, 8 at a time", or as much of that as holds.
std::string describe_views(const Schedule& schedule) {
  return (schedule.outline.views > 0 ? ", on " + counted(schedule.outline.views, "view") : "") +
         (schedule.batch > 1 ? fmt::format(", {} at a time", schedule.batch) : "");
}

/// Those that would hold this frame, or all frames, with commas between them.
std::string output_names(const Work& work, const FrameRecord* record = nullptr) {
  const Job& job = work.setup.job;
  std::string names = record != nullptr ? record->output : job.output;
  for (const std::string& name : {job.projections, job.summary, job.traces}) {
    if (!name.empty()) names += (names.empty() ? "" : ", ") + name;
  }
  return names;
}

void print_dry_run_json(const Work& work) {
  Json head = report_head(work);
  head["status"] = "dry-run";
  head["plans"] = Json::array();
  for (const FrameGroup& group : work.groups) {
    head["plans"].push_back(json_of_schedule(group.schedule));
  }
  head["host_bytes"] = most_memory(work.groups).host;
  head["card_bytes"] = most_memory(work.groups).gpu;
  head["disk_bytes"] = disk_bytes(work);
  head["selection"] = describe_selection(work.setup.inputs.recording, work.setup.inputs.selected);
  write_with_frames(head, work, work.monitor.progress().print);
}

}  // namespace

void write_report(const Work& work, const Outcome& outcome,
                  const std::function<void(std::string_view)>& write) {
  Json head = report_head(work);
  head["status"] = outcome.status;
  if (!outcome.error.empty()) head["error"] = outcome.error;
  head["plans"] = Json::array();
  for (const FrameGroup& plan : work.groups) {
    if (plan.engines.empty()) continue;
    Json entry = json_of_schedule(plan.schedule);
    entry["psf_origin"] = json_of(plan.psf_origin);
    for (const EngineInfo& engine : plan.engines) entry["devices"].push_back(json_of(engine));
    head["plans"].push_back(entry);
  }
  head["clipped"] = 0;  // A frame that would clip fails, but scripts read this key.
  head["peak_host_bytes"] = peak_resident_bytes();
  head["frames_per_second"] = outcome.frames_per_second;
  head["device_busy"] = outcome.device_busy;
  head["seconds"] = {{"setup", outcome.setup_seconds}, {"total", outcome.total_seconds}};
  head["seconds"].update(stage_times(work.records));
  write_with_frames(head, work, write);
}

void tell_plans(const Work& work, const FrameGroup& group) {
  Monitor& monitor = work.monitor;
  if (!work.ready) {
    for (const EngineInfo& engine : group.engines) {
      monitor.tell(Severity::info, "device: " + describe(engine));
    }
    if (std::holds_alternative<Automatic>(work.setup.inputs.spec.psfs.front().options.origin)) {
      monitor.note("the PSF's origin was found at z, y, x = " +
                   plain_text(json_of(group.psf_origin)));
    }
  }
  if (group.schedule.outline.views > 0) {
    monitor.tell(Severity::info, "solving " + counted(std::ssize(group.records), "frame") +
                                     describe_views(group.schedule));
  }
  if (group.schedule.forgoes_views) {
    monitor.note(
        "the lenslet views do not fit in memory, so the slower full grid is used. It rounds "
        "differently.");
  }
  if (group.schedule.tiles.empty()) return;
  monitor.note("to fit in memory, " + to_string(group.schedule.frame) + " is done in " +
               describe_tiles(group.schedule));
}

void tell_outcome(const Work& work, const Outcome& outcome) {
  const std::string time = describe_seconds(outcome.total_seconds);
  if (work.records.size() == 1 && count(work, FrameStatus::done) == 1) {
    const FrameRecord& record = work.records.front();
    work.monitor.tell(
        Severity::info,
        "wrote " + output_names(work, &record) + ": " +
            to_string(work.groups.front().schedule.outline.volume) + ", " +
            counted(std::ranges::max(record.results, {}, &RunResult::iterations).iterations,
                    "iteration") +
            ", " + time);
    return;
  }
  std::string line = output_names(work) + ": " + counted(count(work, FrameStatus::done), "frame") +
                     " done in " + time;
  const auto add = [&](FrameStatus status, const std::string& words) {
    const Index frames = count(work, status);
    if (frames > 0) line += ", " + std::to_string(frames) + " " + words;
  };
  add(FrameStatus::skipped, "done before");
  add(FrameStatus::failed, "failed");
  add(FrameStatus::pending, "left for --resume");
  work.monitor.tell(Severity::info, line);
}

void print_dry_run(const Work& work) {
  if (work.setup.job.json) {
    print_dry_run_json(work);
    return;
  }
  const auto& print = work.monitor.progress().print;
  for (const FrameRecord& record : work.records) {
    const std::string& problem = work.setup.inputs.recording.input_of(record.frame).problem;
    print(work.setup.inputs.recording.describe(record.frame) + " -> " +
          output_names(work, &record) +
          (record.status == FrameStatus::skipped ? " (done before)\n" : "\n"));
    for (Index z = 0;
         const auto& plane : work.setup.inputs.recording.input_of(record.frame).planes) {
      print(fmt::format("  plane {}: {}\n", z++, plane.string()));
    }
    if (!problem.empty()) work.monitor.warn(problem);
  }
  for (const DeviceChoice& choice : work.setup.devices) {
    print("device: " + to_string(choice.device) + " (" + choice.name + "): " + choice.reason +
          "\n");
  }
  for (const FrameGroup& group : work.groups) {
    const Schedule& schedule = group.schedule;
    print("to do: " + counted(std::ssize(group.records), "frame") + " of " +
          to_string(schedule.frame) + ", to volumes of " + to_string(schedule.outline.volume) +
          describe_views(schedule) +
          (schedule.tiles.empty() ? "" : ", in " + describe_tiles(schedule)) + "\n");
  }
  const Memory memory = most_memory(work.groups);
  print("memory: " + describe_bytes(memory.host) +
        (memory.gpu > 0 ? ", and on each GPU " + describe_bytes(memory.gpu) : "") + "\n");
  const bool compressed = work.setup.job.write.compression != io::Compression::none ||
                          io::zarr::has_store_name(work.setup.job.output);
  print("disk: " + describe_bytes(disk_bytes(work)) +
        (compressed ? " before compression\n" : "\n"));
}

}  // namespace rldecon::job
