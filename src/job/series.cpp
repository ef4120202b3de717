#include "src/job/series.hpp"

#include "src/job/optics.hpp"
#include "src/job/output_names.hpp"

namespace rldecon::job {
namespace {

using Group = std::vector<Frame>;

std::vector<Group> group_by_optics(const Recording& recording, const Job& job) {
  std::vector<Group> groups;
  Group unusable;
  std::map<std::string, std::string> outputs;
  for (const Frame& frame : recording.frames()) {
    const Input& input = recording.input_of(frame);
    const auto group = std::ranges::find_if(groups, [&](const Group& other) {
      return have_same_optics(recording.input_of(other.front()), input, job);
    });
    (!input.problem.empty()  ? unusable
     : group != groups.end() ? *group
                             : groups.emplace_back())
        .push_back(frame);
    // A group knows only of its own names.
    const auto [other, is_new] =
        outputs.try_emplace(output_name(input, frame.index, job.format), input.name);
    if (!is_new && groups.size() > 1) {
      throw InputError(other->second + " and " + input.name +
                       " would be written to the same file.\nRename one, or give them separate "
                       "output folders.");
    }
  }
  Group& first = groups.front();
  first.insert(first.end(), unusable.begin(), unusable.end());
  std::ranges::sort(first, {}, &Frame::number);
  return groups;
}

/// The report of a group that was refused.
Json failed_report(const Group& group, const Recording& recording, const std::string& error,
                   const Progress& progress) {
  Json report{{"status", "error"}, {"error", error}, {"counts", {{"failed", group.size()}}}};
  for (const Frame& frame : group) {
    const std::string& input = recording.input_of(frame).name;
    report["frames"].push_back({{"frame", report["frames"].size()},
                                {"input", input},
                                {"index", frame.index},
                                {"output", nullptr},
                                {"status", "failed"},
                                {"error", error}});
    if (progress.name_files) progress.name_files(input, "");
  }
  return report;
}

/// That of the first group that ran, with the frames and counts of all, and the rest of each.
Json joined_report(std::vector<Json> reports, const std::vector<Group>& groups, bool has_failed) {
  Json whole =
      *std::ranges::find_if(reports, [](const Json& one) { return one.contains("format"); });
  whole["frames"] = Json::array();
  for (Json& count : whole["counts"]) count = 0;
  for (std::size_t i = 0; i < reports.size(); ++i) {
    for (Json& frame : reports[i]["frames"]) {
      frame["frame"] = groups[i][frame["frame"].get<Index>()].number;
      frame["group"] = i;
      whole["frames"].push_back(frame);
    }
    for (const auto& [status, count] : reports[i]["counts"].items())
      whole["counts"][status] = whole["counts"][status].get<Index>() + count.get<Index>();
    reports[i].erase("frames");
  }
  if (has_failed && whole["status"] == "done") whole["status"] = "failed";
  whole["groups"] = reports;
  return whole;
}

}  // namespace

Outcome run_by_optics(const Job& job, const Progress& progress, const RunPart& run_part) {
  if (!job.psfs.empty() || !writes_only_frame_files(job) || !job.frames.empty() ||
      !job.report.empty() || !job.expected_parameters.empty())
    return run_part(job, progress);
  std::vector<std::string> notes;
  const Recording recording = survey_inputs(job, progress, notes);
  const std::vector<Group> groups = group_by_optics(recording, job);
  if (groups.size() == 1) return run_part(job, progress);

  Outcome outcome;
  std::vector<Json> reports;
  Job part = job;
  bool has_run = false;
  for (const Group& group : groups) {
    part.only_inputs.clear();
    for (const Frame& frame : group) part.only_inputs.insert(recording.input_of(frame).name);
    // Otherwise the same shard would get every group of one frame.
    part.shard.index = (job.shard.index + (&group - groups.data())) % job.shard.count;
    std::string report;
    Progress own = progress;
    if (job.json) own.print = [&](std::string_view piece) { report += piece; };
    try {
      if (run_part(part, own).status != "done") outcome.status = "failed";
      if (job.json) reports.push_back(Json::parse(report));
      has_run = true;
      part.preview.clear();
    } catch (const InputError& error) {
      if (!has_run && &group == &groups.back()) throw;
      progress.message(Severity::error, error.what());
      outcome.status = "failed";
      if (job.json) reports.push_back(failed_report(group, recording, error.what(), progress));
    }
  }
  if (job.json)
    progress.print(json_text(joined_report(reports, groups, outcome.status != "done")) + "\n");
  return outcome;
}

}  // namespace rldecon::job
