#include "src/job/psf_making/make.hpp"

#include <fmt/ranges.h>

#include "src/base/stack_checks.hpp"
#include "src/formats/atomic_file.hpp"
#include "src/formats/folder.hpp"
#include "src/formats/statistics.hpp"
#include "src/job/recording.hpp"
#include "src/job/wording.hpp"
#include "src/output/output.hpp"
#include "src/picture/preview.hpp"
#include "src/psf/beads.hpp"
#include "src/psf/models.hpp"
#include "src/verify/statistics.hpp"

namespace rldecon::job {
namespace {

/// A PSF is no larger unless --shape says so. The solver's grid grows by its size.
constexpr Shape kLargestPsf{255, 511, 511};

class PsfMaker {
 public:
  PsfMaker(PsfRequest request, const Progress& progress)
      : request_(std::move(request)), monitor_(progress) {
    for (const auto& [name, value] : request_.values.items()) {
      if (request_.takes(name)) continue;
      if (name == "image") throw InputError("only 'psf beads' reads a file. Is --like missing?");
      throw InputError(Option{name}.flag() + " is not for 'psf " + to_string(request_.kind) + "'");
    }
    if (const std::optional<Shape> shape = request_.shape()) check_shape(*shape, "--shape");
    open_source();
    check_outputs();
  }

  MadePsf make() {
    samples_ = request_.kind == PsfKind::beads ? from_beads() : from_model();
    const psf::Lengths widths = in_units(psf::half_widths(samples_, middle_of(samples_.shape())));
    measured_[width_key()] = json_of_widths(widths);
    const io::VoxelSize voxel = request_.voxel_size();
    Json record{{"psf", to_string(request_.kind)}};
    for (const Option& option : psf_option_table()) {
      constexpr std::array kWithoutEffect{"output", "preview", "overwrite", "threads"};
      if (request_.has(option.name) && std::ranges::count(kWithoutEffect, option.name) == 0)
        record[option.name] = request_.values[option.name];
    }
    for (const char* input : {"image", "like"}) {
      if (record.contains(input)) record[input] = io::without_folders(record[input]);
    }
    record.update(measured_);
    monitor_.poll();
    write(record, widths);
    record.update(Json{
        {"shape", json_of(samples_.shape())},
        {"voxel_size_um", {json_or_null(voxel.z), json_or_null(voxel.y), json_or_null(voxel.x)}}});
    if (!listed_beads_.empty()) record["beads"]["list"] = listed_beads_;
    return {std::move(samples_), json_text(record)};
  }

 private:
  /// The beads, or the file of --like.
  void open_source() {
    const bool beads = request_.kind == PsfKind::beads;
    const std::string name = request_.text(beads ? "image" : "like");
    if (name.empty()) {
      if (beads) throw InputError("'psf beads' needs a file of beads: rldecon psf beads beads.tif");
      if (!request_.has("channel") && !request_.has("axes")) return;
      throw InputError("--channel and --axes describe the file of --like, and there is none");
    }
    dataset_ = open_input(name, {.arrays = request_.arrays}, monitor_);
    source_.emplace(
        dataset_, beads ? io::Reading::stack : io::Reading::volumes,
        io::Selection{request_.number<Index>("channel"), !beads, request_.text("axes")});
    source_->limit_buffers({.threads = threads()});
    for (const std::string& line : source_->info().notes) monitor_.note(line);
    const std::string taken = take_metadata(request_, source_->info(), monitor_);
    if (!taken.empty()) monitor_.tell(Severity::info, "from " + name + ":" + taken);
  }

  void check_outputs() const {
    output::FileSet taken;
    if (source_) {
      for (const std::filesystem::path& file : source_->info().files) taken.insert(file);
    }
    if (request_.has("output")) (void)io::output_format(request_.text("output"));
    require(
        !request_.has("preview") || io::lower_case_extension(request_.text("preview")) == ".png",
        "--preview " + request_.text("preview") + ": the name must end in .png");
    const bool has_unknown_file = source_ && source_->info().has_unknown_file;
    for (const char* name : {"output", "preview"}) {
      if (!request_.has(name)) continue;
      output::refuse_input_as_output(request_.text(name), taken);
      output::require_replaceable(request_.text(name), request_.has("overwrite"),
                                  !has_unknown_file);
    }
  }

  [[nodiscard]] int threads() const { return request_.number<int>("threads").value_or(0); }

  [[nodiscard]] psf::Sampling sampling() {
    psf::Sampling sampling{.largest = kLargestPsf,
                           .team = {Team(threads()), [this] { monitor_.poll(); }}};
    if (const std::optional<Shape> shape = request_.shape()) {
      sampling.largest = *shape;
      sampling.exact = true;
    } else if (source_) {
      // Light from farther away misses the stack.
      const Shape stack = source_->dimensions().volume;
      sampling.largest = {std::min(2 * stack.depth - 1, kLargestPsf.depth),
                          std::min(2 * stack.height - 1, kLargestPsf.height),
                          std::min(2 * stack.width - 1, kLargestPsf.width)};
      if (stack.depth == 1 && source_->dimensions().frames > 1) {
        monitor_.note(source_->info().name + " labels its planes as time points, so the PSF is " +
                      "2D. If they are slices, say so with --axes, as in --axes ZYX.");
      }
    } else if (!request_.has("z_step") && request_.values.value("fwhm", Json()).size() == 2) {
      sampling.largest.depth = 1;
    }
    check_optics(request_, sampling.largest.depth == 1, source_ ? &source_->info() : nullptr);
    const io::VoxelSize voxel = request_.voxel_size();
    sampling.voxel = {voxel.z.value_or(1), *voxel.y, *voxel.x};
    return sampling;
  }

  [[nodiscard]] psf::Microscope microscope() {
    const auto micrometres = [&](const char* name) {
      return request_.has(name) ? std::optional(*request_.number(name) / 1e3) : std::nullopt;
    };
    const double index = *request_.number("index");
    const psf::Objective lens{*request_.number("na"), index,
                              request_.number("sample_index").value_or(index),
                              request_.number("depth").value_or(0)};
    if (lens.depth > 0 && !request_.has("sample_index"))
      monitor_.warn("--depth changes nothing without --sample-index");
    if (lens.sample_index != index && !request_.has("depth"))
      monitor_.warn("--sample-index causes no aberration at the coverslip. Give --depth too.");
    return {.lens = lens,
            .emission = *micrometres("wavelength"),
            .excitation = micrometres("excitation"),
            .pinhole = request_.number("pinhole").value_or(0),
            .sheet = request_.number("thickness"),
            .flip_z = request_.has("flip_z")};
  }

  /// A length in nanometres, or the size of the camera's own pixels, gives a useless PSF.
  void warn_of_units(const psf::Sampling& grid, double depth, double width) {
    const auto compare = [&](const char* flag, double side, double spot) {
      // No microscope samples more coarsely, or more finely.
      if (side < 8 * spot && side > spot / 200) return;
      monitor_.warn(
          fmt::format("{} {:g} does not suit a PSF whose width is about {:.2g}. Are all lengths "
                      "but wavelengths in micrometres, in the sample?",
                      flag, side, spot));
    };
    if (grid.largest.depth > 1) compare("--z-step", grid.voxel[0], depth);
    compare("--pixel-size", grid.voxel[2], width);
  }

  psf::ModelPsf modelled() {
    const psf::Sampling grid = sampling();
    if (request_.kind == PsfKind::gaussian) {
      const Json& fwhm = request_.values.at("fwhm");
      warn_of_units(grid, fwhm.front(), fwhm.back());
      return psf::gaussian_psf({fwhm.front(), fwhm[fwhm.size() == 3 ? 1 : 0], fwhm.back()}, grid);
    }
    const psf::Microscope optics = microscope();
    warn_of_units(grid, optics.lens.axial_scale(optics.emission),
                  optics.emission / (2 * optics.lens.na));
    return psf::microscope_psf(optics, grid);
  }

  Stack from_model() {
    psf::ModelPsf made = modelled();
    measured_["light_held"] = made.light_held;
    const Shape shape = made.samples.shape();
    const bool spans_stack = source_ &&
                             shape.height >= 2 * source_->dimensions().volume.height - 1 &&
                             shape.width >= 2 * source_->dimensions().volume.width - 1;
    constexpr double kLeastHeld = 0.8;
    if (made.light_held < kLeastHeld && !spans_stack) {
      monitor_.warn(
          fmt::format("the PSF's sides hold only {:.0f}% of the light of its planes, at {}. "
                      "A wider --shape holds more.",
                      100 * made.light_held, to_string(shape)));
    }
    return std::move(made.samples);
  }

  Stack from_beads() {
    const std::string& name = source_->info().name;
    const Stack field = read_all(source_->planes());
    check_finite(field, name);
    const std::optional<Shape> shape = request_.shape();
    if (shape && shape->depth > 1 && field.shape().depth == 1)
      throw InputError(name + " is one plane, so --shape must be Y,X");
    std::optional<float> saturation = request_.number<float>("saturation");
    if (!saturation) {
      const io::SampleStatistics statistics = io::statistics_of(*dataset_);
      if (statistics.saturated) saturation = static_cast<float>(statistics.max);
    }
    calibrated_ =
        request_.has("pixel_size") && (request_.has("z_step") || field.shape().depth == 1);
    if (!calibrated_) {
      monitor_.warn(name + " does not state its voxel size, so the PSF has none. Give " +
                    (request_.has("pixel_size") ? "--z-step." : "--pixel-size and --z-step."));
    }
    psf::BeadPsf made = psf::average_beads(field, saturation, shape, threads());
    report_beads(made.beads);
    return std::move(made.samples);
  }

  /// Throws InputError if none was kept.
  void report_beads(const std::vector<psf::Bead>& beads) {
    const std::string& name = source_->info().name;
    if (beads.empty()) throw InputError(name + ": no bead stands out of its background");
    constexpr std::array kStatuses{"kept", "clumped", "saturated", "cut"};
    std::array<Index, kStatuses.size()> counts{};
    std::array<std::vector<double>, 3> widths;
    for (const psf::Bead& bead : beads) {
      const auto status = static_cast<std::size_t>(bead.status);
      ++counts[status];
      const psf::Lengths own = in_units(bead.widths);
      listed_beads_.push_back({{"position", bead.position},
                               {"status", kStatuses[status]},
                               {width_key(), json_of_widths(own)}});
      for (int axis = 0; axis < 3; ++axis) {
        if (own[axis] > 0) widths[axis].push_back(own[axis]);
      }
    }
    const std::string tally =
        fmt::format("kept {} of {} ({} clumped, {} saturated, {} cut by a face of the stack)",
                    counts[0], counted(std::ssize(beads), "bead"), counts[1], counts[2], counts[3]);
    if (counts[0] == 0) throw InputError(name + ": " + tally);
    if (10 * counts[0] < std::ssize(beads)) {
      monitor_.warn(name + ": under a tenth of its spots are good beads, so look at the --preview");
    }
    psf::Lengths mean{};
    psf::Lengths deviation{};
    for (int axis = 0; axis < 3; ++axis) {
      const verify::Summary summary = verify::summarize(widths[axis]);
      mean[axis] = summary.mean;
      deviation[axis] = summary.deviation;
    }
    Json& report = measured_["beads"] = {{"found", beads.size()}};
    for (std::size_t i = 0; i < counts.size(); ++i) report[kStatuses[i]] = counts[i];
    report["mean_" + width_key()] = json_of_widths(mean);
    monitor_.tell(Severity::info, tally + "; their " + describe_widths(mean, deviation));
  }

  [[nodiscard]] std::string width_key() const { return calibrated_ ? "fwhm_um" : "fwhm_voxels"; }

  [[nodiscard]] psf::Lengths in_units(const psf::Lengths& voxels) const {
    if (!calibrated_) return voxels;
    const io::VoxelSize size = request_.voxel_size();
    return {voxels[0] * size.z.value_or(0), voxels[1] * *size.y, voxels[2] * *size.x};
  }

  static Json json_of_widths(const psf::Lengths& widths) {
    Json listed;
    for (const double width : widths) listed.push_back(width > 0 ? Json(width) : Json());
    return listed;
  }

  /// "FWHM z 1.2, y 0.3, x 0.3 um".
  [[nodiscard]] std::string describe_widths(const psf::Lengths& widths,
                                            const psf::Lengths& deviations = {}) const {
    std::vector<std::string> parts;
    for (int axis = 0; axis < 3; ++axis) {
      if (widths[axis] == 0) continue;
      parts.push_back(fmt::format("{} {:.3g}", "zyx"[axis], widths[axis]));
      if (deviations[axis] > 0) parts.back() += fmt::format(" +- {:.2g}", deviations[axis]);
    }
    if (parts.empty()) return "FWHM unknown";
    return fmt::format("FWHM {} {}", fmt::join(parts, ", "), calibrated_ ? "um" : "voxels");
  }

  void write(const Json& record, const psf::Lengths& widths) {
    const io::VoxelSize voxel = request_.voxel_size();
    const bool overwrite = request_.has("overwrite");
    if (request_.has("output")) {
      io::write_stack(request_.text("output"), samples_,
                      {.threads = threads(),
                       .voxel_size = voxel,
                       .parameters = json_text(record, -1),
                       .overwrite = overwrite});
      monitor_.tell(Severity::info, "wrote " + request_.text("output") + " " +
                                        to_string(samples_.shape()) + ", " +
                                        describe_widths(widths));
    }
    if (!request_.has("preview")) return;
    picture::Projections projections(samples_.shape());
    projections.add({}, samples_);
    const picture::PreviewDetails details{
        to_string(request_.kind) + " PSF, " + describe_widths(widths),
        voxel.z && voxel.x ? *voxel.z / *voxel.x : 0};
    io::write_file(request_.text("preview"), picture::draw_preview(projections, details).png(),
                   overwrite);
  }

  PsfRequest request_;
  Monitor monitor_;
  std::shared_ptr<io::Dataset> dataset_;
  std::optional<io::Hyperstack> source_;
  /// If not, widths are in voxels.
  bool calibrated_ = true;
  Stack samples_;
  Json measured_;
  /// These may be too many for a file's description.
  Json listed_beads_;
};

}  // namespace

MadePsf make_psf(PsfRequest request, const Progress& progress) {
  return PsfMaker(std::move(request), progress).make();
}

}  // namespace rldecon::job
