// The functions of job.h. Every exception ends in status_of.
#include <deque>
#include <filesystem>

#include "src/base/stack_checks.hpp"
#include "src/c_api/arguments.hpp"
#include "src/c_api/status.hpp"
#include "src/c_job/lent_array.hpp"
#include "src/job/run.hpp"
#include "src/options/option.hpp"

// NOLINTNEXTLINE(readability-identifier-naming): the C header names it
struct rldecon_job {
  rldecon::job::Job job;
  /// What the pointer in the last result leads into.
  std::string report;
};

namespace rldecon::c_api {
namespace {

using job::Option;

static_assert(RLDECON_NOTE == static_cast<int>(Severity::note) &&
              RLDECON_WARNING == static_cast<int>(Severity::warning) &&
              RLDECON_FRAME_ERROR == static_cast<int>(Severity::error));

bool takes_array(const Option& option) {
  return option.takes_image || option.type == Option::Type::inputs;
}

struct OptionList {
  OptionList() {
    for (const Option& option : job::option_table()) {
      if (option.group.empty()) continue;
      rows.push_back({option.name.c_str(), types.emplace_back(to_string(option.type)).c_str(),
                      option.value_name.c_str(), option.help.c_str(), option.group.c_str(),
                      static_cast<std::int32_t>(takes_array(option)),
                      static_cast<std::int32_t>(option.on_by_default)});
    }
  }

  std::deque<std::string> types;
  std::vector<rldecon_job_option> rows;
};

/// Calls give(option, job), and names the flag in its errors. A refusal leaves the job as it was.
template <class Give>
void give_option(rldecon_job* handle, const char* name, const Give& give) {
  job::Job changed = required(handle, "the job").job;
  const Option& option = job::option_named(&required(name, "the option's name"));
  with_context(option.flag(), [&] {
    require(option.type == Option::Type::inputs || !changed.given.contains(option.name),
            "it is given twice");
    give(option, changed);
  });
  handle->job = std::move(changed);
}

/// The toggle that a name such as "no_auto" turns off, or null.
const Option* negated_by(const std::string& name) {
  const auto found = std::ranges::find_if(job::option_table(), [&](const Option& option) {
    return option.on_by_default && name == "no_" + option.name;
  });
  return found == job::option_table().end() ? nullptr : &*found;
}

/// A job knows its inputs by name, so an array's must not be that of a file or of another array.
std::string unused_name(std::string name, const job::Job& job) {
  std::error_code ignored;
  while (job.arrays.contains(name) || std::filesystem::exists(name, ignored)) {
    name.insert(0, "<memory>/");
  }
  return name;
}

Progress progress_from(const rldecon_job_callbacks* given) {
  Progress progress;
  if (given == nullptr) return progress;
  check_version(given->version, "rldecon_job_callbacks");
  if (given->progress != nullptr) {
    progress.advance = [given](double done, Index total) {
      return given->progress(done, total, given->user) == 0;
    };
  }
  if (given->message != nullptr) {
    progress.message = [given](Severity severity, const std::string& line) {
      given->message(static_cast<rldecon_severity>(severity), line.c_str(), given->user);
    };
  }
  return progress;
}

/// Returns a line on the frames that failed, if any did.
std::string read_report(const Json& report, rldecon_job_result& result) {
  const Json& counts = report.at("counts");
  result.frames_done = counts.at("done");
  result.frames_skipped = counts.at("skipped");
  result.frames_failed = counts.at("failed");
  if (!report.at("plans").empty()) {
    const Json& corner = report.at("plans").front().at("corner");
    result.corner = {corner.at(0), corner.at(1), corner.at(2)};
  }
  for (const Json& frame : report.at("frames")) {
    if (!frame.contains("error")) continue;
    return fmt::format("{} of {} frames failed. The first: {}", result.frames_failed,
                       report.at("frames").size(), plain_text(frame.at("error")));
  }
  return {};
}

}  // namespace
}  // namespace rldecon::c_api

namespace c_api = rldecon::c_api;
using c_api::required;
using rldecon::InputError;
using rldecon::job::Job;
using rldecon::job::Option;

const char* rldecon_job_last_error(void) { return c_api::last_error.data(); }

const char* rldecon_job_version(void) { return RLDECON_VERSION; }

const rldecon_job_option* rldecon_job_option_at(int32_t index) try {
  static const c_api::OptionList kOptions;
  return index >= 0 && index < std::ssize(kOptions.rows) ? &kOptions.rows[index] : nullptr;
} catch (const std::bad_alloc&) {
  return nullptr;
}

rldecon_status rldecon_job_create(rldecon_job** job) {
  return c_api::status_of([&] {
    required(job, "the place for the job") = nullptr;
    *job = new rldecon_job;
  });
}

void rldecon_job_destroy(rldecon_job* job) { delete job; }

rldecon_status rldecon_job_set(rldecon_job* job, const char* option, const char* value) {
  return c_api::status_of([&] {
    const Option* negated = c_api::negated_by(&required(option, "the option's name"));
    const char* name = negated != nullptr ? negated->name.c_str() : option;
    c_api::give_option(job, name, [&](const Option& row, Job& changed) {
      const std::string text = &required(value, "the value");
      row.set(changed, text);
      if (negated != nullptr) row.set(changed, text == "true" ? "false" : "true");
    });
  });
}

rldecon_status rldecon_job_lend(rldecon_job* job, const char* option, const rldecon_array* array) {
  return c_api::status_of([&] {
    c_api::give_option(job, option, [&](const Option& row, Job& changed) {
      if (!c_api::takes_array(row)) throw InputError("it takes no image");
      const char* own = required(array, "the array").name;
      const std::string name =
          c_api::unused_name(own != nullptr && *own != '\0' ? own : row.name, changed);
      changed.arrays[name] = c_api::open_lent_array(*array, name);
      row.set_image(changed, name);
    });
  });
}

rldecon_status rldecon_job_run(rldecon_job* job, const rldecon_job_callbacks* callbacks,
                               rldecon_job_result* result) {
  std::string failures;
  const rldecon_status status = c_api::status_of([&] {
    Job asked = required(job, "the job").job;
    if (result != nullptr) c_api::check_version(result->version, "rldecon_job_result");
    const bool json = asked.json = asked.json || !asked.dry_run;
    rldecon::Progress progress = c_api::progress_from(callbacks);
    job->report.clear();
    progress.print = [&](std::string_view piece) { job->report += piece; };
    rldecon::job::run(std::move(asked), progress);

    rldecon_job_result made{.report = job->report.c_str()};
    if (json) failures = c_api::read_report(rldecon::Json::parse(job->report), made);
    if (result == nullptr) return;
    made.version = result->version;
    *result = made;
  });
  return failures.empty() ? status : c_api::finish(RLDECON_FRAMES_FAILED, failures);
}
