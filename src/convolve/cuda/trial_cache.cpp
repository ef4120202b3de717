#include "src/convolve/cuda/trial_cache.hpp"

#include <unistd.h>

#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <optional>

#include "src/base/box.hpp"
#include "src/device/cuda/cufft_library.hpp"
#include "src/device/cuda/hexadecimal.hpp"
#include "src/device/cuda/loaded_code.hpp"
#include "src/device/cuda/runtime.hpp"

namespace rldecon::cuda {
namespace {

std::string environment_variable(const char* name) {
  const char* value = std::getenv(name);
  return value != nullptr ? value : "";
}

/// Empty if there is to be no cache. The XDG specification has relative paths ignored.
std::filesystem::path cache_folder() {
  if (!environment_variable("RLDECON_NO_TRIAL_CACHE").empty()) return {};
  const std::filesystem::path cache = environment_variable("XDG_CACHE_HOME");
  if (cache.is_absolute()) return cache / "rldecon";
  const std::filesystem::path home = environment_variable("HOME");
  return home.is_absolute() ? home / ".cache/rldecon" : "";
}

/// Everything that a verdict depends on, as lines of text. The driver's version number is only
/// that of its interface, and its library's name and build ID tell the release.
std::string trial_key(const Workload& job, const Gpu& gpu, const std::string& build_id) {
  int driver = 0;
  int cufft = 0;
  check(cudaDriverGetVersion(&driver), "asking about the driver");
  cufft_library().get_version(&cufft);
  std::string views;
  for (const auto& [corner, shape] : job.views) views += to_string(corner) + to_string(shape);
  return "gpu " + gpu.name + " " + gpu.uuid + "\ndriver " + std::to_string(driver) +
         describe_libraries("libcuda.so") + "\ncuFFT " + std::to_string(cufft) +
         describe_libraries("libcufft.so") + "\nbuild " + build_id + "\nkernels " +
         std::to_string(job.kernels) + " grid " + to_string(job.grid) + " box " +
         to_string(job.box) + " image " + to_string(job.image) + (job.wraps ? " wraps" : "") +
         "\nviews " + views + "\n";
}

std::string digest_of(const std::string& text) {
  const std::size_t hash = std::hash<std::string>{}(text);
  return hexadecimal(std::as_bytes(std::span(&hash, 1)));
}

/// A file holds the key, a line for the verdict, and a digest of both that shows damage.
std::string cache_entry(const std::string& key, const TrialVerdict& verdict) {
  const std::string text = key + (verdict.agrees ? "1 " : "0 ") +
                           (verdict.is_faster ? "1 " : "0 ") + verdict.summary + "\n";
  return text + digest_of(text) + "\n";
}

std::optional<TrialVerdict> read_verdict(const std::filesystem::path& file,
                                         const std::string& key) {
  std::error_code ignored;
  if (!std::filesystem::is_regular_file(file, ignored)) return std::nullopt;
  constexpr std::size_t kLongestVerdict = 1024;
  std::string text(key.size() + kLongestVerdict, '\0');
  text.resize(std::ifstream(file).read(text.data(), std::ssize(text)).gcount());
  const std::size_t summary = key.size() + 4;
  if (text.size() < summary) return std::nullopt;
  TrialVerdict verdict{text[key.size()] == '1', text[key.size() + 2] == '1',
                       text.substr(summary, text.find('\n', summary) - summary)};
  if (text != cache_entry(key, verdict)) return std::nullopt;
  return verdict;
}

/// Other processes see the old file or the new one, and never a part.
void replace_file(const std::filesystem::path& file, const std::string& text) {
  std::error_code error;
  std::filesystem::create_directories(file.parent_path(), error);
  std::string temporary = file.string() + ".XXXXXX";
  const int descriptor = ::mkstemp(temporary.data());
  if (descriptor < 0) return;
  const bool written = ::write(descriptor, text.data(), text.size()) == std::ssize(text);
  const bool whole = ::close(descriptor) == 0 && written;
  if (whole) std::filesystem::rename(temporary, file, error);
  if (!whole || error) ::unlink(temporary.c_str());
}

}  // namespace

TrialVerdict recall_or_try_engines(const Workload& workload, int index, const Gpu& gpu) {
  const std::filesystem::path folder = cache_folder();
  const std::string build_id = own_build_id();
  if (folder.empty() || build_id.empty()) return try_engines(workload, index);

  const std::string key = trial_key(trial_workload(workload), gpu, build_id);
  const std::filesystem::path file = folder / ("engine-trial-" + digest_of(key) + ".txt");
  if (std::optional<TrialVerdict> earlier = read_verdict(file, key)) {
    earlier->summary += ", as remembered from an earlier run";
    return *earlier;
  }
  TrialVerdict verdict = try_engines(workload, index);
  if (!verdict.short_of_memory) replace_file(file, cache_entry(key, verdict));
  return verdict;
}

}  // namespace rldecon::cuda
