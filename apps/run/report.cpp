#include "apps/run/report.hpp"

#include <algorithm>
#include <array>
#include <utility>

#include "apps/cli/summary_json.hpp"
#include "apps/run/parameters.hpp"
#include "rldecon/version.hpp"
#include "src/core/host_memory.hpp"

namespace rldecon::app {
namespace {

using job::FrameRecord;
using job::FrameStatus;

/// Raised when a key changes its meaning or goes.
constexpr int kReportFormat = 1;

constexpr std::array<std::pair<const char*, double FrameRecord::*>, 3> kStages{
    {{"read", &FrameRecord::read_seconds},
     {"compute", &FrameRecord::compute_seconds},
     {"write", &FrameRecord::write_seconds}}};

const char* status_name(FrameStatus status) {
  if (status == FrameStatus::pending) return "pending";
  if (status == FrameStatus::done) return "done";
  return status == FrameStatus::skipped ? "skipped" : "failed";
}

Json json_of_schedule(const job::Schedule& schedule) {
  return {{"frame", json_of(schedule.frame)},
          {"volume", json_of(schedule.outline.volume)},
          {"corner", json_of(schedule.outline.corner)},
          {"grid", json_of(schedule.outline.grid)},
          {"boundary", to_string(schedule.outline.boundary)},
          {"overlapped", schedule.overlapped},
          {"tiles", schedule.tiles.size()},
          {"host_bytes", schedule.memory.host},
          {"card_bytes", schedule.memory.card}};
}

Json json_of_frame(const Assignment& assignment, const FrameRecord& record) {
  Json entry = {{"frame", record.frame.number},
                {"input", assignment.recording.input_of(record.frame).name},
                {"index", record.frame.index},
                {"output", record.output},
                {"status", status_name(record.status)}};
  if (record.status == FrameStatus::failed) entry["error"] = record.error;
  if (record.status != FrameStatus::done) return entry;
  entry["device"] = to_string(record.device);
  entry["warm_started"] = record.warm_started;
  entry["clipped"] = record.clipped;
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

Index clipped_samples(const std::vector<FrameRecord>& records) {
  Index clipped = 0;
  for (const FrameRecord& record : records) clipped += record.clipped;
  return clipped;
}

Json report_head(const Assignment& assignment) {
  Json counts;
  for (const FrameStatus status :
       {FrameStatus::done, FrameStatus::skipped, FrameStatus::failed, FrameStatus::pending}) {
    counts[status_name(status)] = assignment.count(status);
  }
  return {{"format", kReportFormat},
          {"version", std::string(version())},
          {"parameters", assignment.parameters},
          {"files", file_names(assignment.recipe)},
          {"counts", counts}};
}

/// Writes `head` with a last key, "frames", that has a line for each.
void write_with_frames(const Json& head, const Assignment& assignment,
                       const std::function<void(std::string_view)>& write) {
  const std::string text = json_text(head);
  write(text.substr(0, text.rfind('\n')) + ",\n  \"frames\": [");
  const char* separator = "\n    ";
  for (const FrameRecord& record : assignment.records) {
    write(std::exchange(separator, ",\n    ") + json_text(json_of_frame(assignment, record), -1));
  }
  write("\n  ]\n}\n");
}

job::Memory most_memory(const std::vector<FrameGroup>& groups) {
  job::Memory most;
  for (const FrameGroup& group : groups) {
    most = {std::max(most.host, group.schedule.memory.host),
            std::max(most.card, group.schedule.memory.card)};
  }
  return most;
}

void print_dry_run_json(const Assignment& assignment) {
  Json head = report_head(assignment);
  head["status"] = "dry-run";
  head["plans"] = Json::array();
  for (const FrameGroup& group : assignment.groups) {
    head["plans"].push_back(json_of_schedule(group.schedule));
  }
  head["host_bytes"] = most_memory(assignment.groups).host;
  head["card_bytes"] = most_memory(assignment.groups).card;
  head["disk_bytes"] = assignment.disk_bytes();
  write_with_frames(head, assignment, print);
}

}  // namespace

void write_report(const Assignment& assignment, const std::vector<PlanRecord>& plans,
                  const Outcome& outcome, const std::function<void(std::string_view)>& write) {
  Json head = report_head(assignment);
  head["status"] = outcome.status;
  if (!outcome.error.empty()) head["error"] = outcome.error;
  head["plans"] = Json::array();
  for (const PlanRecord& plan : plans) {
    Json entry = json_of_schedule(plan.schedule);
    entry["psf_origin"] = json_of(plan.psf_origin);
    for (const EngineInfo& engine : plan.engines) entry["devices"].push_back(json_of(engine));
    head["plans"].push_back(entry);
  }
  head["clipped"] = clipped_samples(assignment.records);
  head["peak_host_bytes"] = verify::peak_resident_bytes();
  head["seconds"] = {{"setup", outcome.setup_seconds}, {"total", outcome.total_seconds}};
  head["seconds"].update(stage_times(assignment.records));
  write_with_frames(head, assignment, write);
}

void tell_outcome(const Assignment& assignment, const Outcome& outcome) {
  if (const Index clipped = clipped_samples(assignment.records); clipped > 0) {
    warn("uint16 clipped " + counted(clipped, "voxel") + " at 65535. Lower --scale.");
  }
  const std::string time = describe_seconds(outcome.total_seconds);
  if (assignment.records.size() == 1 && assignment.count(FrameStatus::done) == 1) {
    const FrameRecord& record = assignment.records.front();
    say("wrote " + record.output + ": " +
        to_string(assignment.groups.front().schedule.outline.volume) + ", " +
        counted(record.results.front().iterations, "iteration") + ", " + time);
    return;
  }
  std::string line = assignment.settings.output + ": " +
                     counted(assignment.count(FrameStatus::done), "frame") + " done in " + time;
  const auto add = [&](FrameStatus status, const std::string& words) {
    const Index frames = assignment.count(status);
    if (frames > 0) line += ", " + std::to_string(frames) + " " + words;
  };
  add(FrameStatus::skipped, "done before");
  add(FrameStatus::failed, "failed");
  add(FrameStatus::pending, "left for --resume");
  say(line);
}

void print_dry_run(const Assignment& assignment) {
  if (assignment.settings.json) {
    print_dry_run_json(assignment);
    return;
  }
  for (const FrameRecord& record : assignment.records) {
    const std::string& problem = assignment.recording.input_of(record.frame).problem;
    print(assignment.recording.describe(record.frame) + " -> " + record.output +
          (record.status == FrameStatus::skipped ? " (done before)\n" : "\n"));
    if (!problem.empty()) warn(problem);
  }
  for (const DeviceChoice& choice : assignment.devices) {
    print("device: " + to_string(choice.device) + " (" + choice.name + "): " + choice.reason +
          "\n");
  }
  for (const FrameGroup& group : assignment.groups) {
    const job::Schedule& schedule = group.schedule;
    print("to do: " + counted(std::ssize(group.records), "frame") + " of " +
          to_string(schedule.frame) + ", to volumes of " + to_string(schedule.outline.volume) +
          (schedule.tiles.empty() ? "" : ", in " + describe_tiles(schedule)) + "\n");
  }
  const job::Memory memory = most_memory(assignment.groups);
  print("memory: " + describe_bytes(memory.host) +
        (memory.card > 0 ? ", and on each card " + describe_bytes(memory.card) : "") + "\n");
  const bool compressed = assignment.settings.write.compression != io::Compression::none;
  print("disk: " + describe_bytes(assignment.disk_bytes()) +
        (compressed ? " before compression\n" : "\n"));
}

}  // namespace rldecon::app
