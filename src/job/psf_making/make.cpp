#include "src/job/psf_making/make.hpp"

#include "src/base/stack_checks.hpp"
#include "src/formats/atomic_file.hpp"
#include "src/formats/folder.hpp"
#include "src/job/psf_making/channel_psf.hpp"
#include "src/job/recording.hpp"
#include "src/job/wording.hpp"
#include "src/output/output.hpp"
#include "src/picture/preview.hpp"

namespace rldecon::job {
namespace {

/// A channel of the PSF that is being made.
struct PsfChannel {
  /// With this channel's own values.
  PsfRequest request;
  /// What the source says of it.
  io::Channel stated;
  /// The flags that its metadata stand for.
  std::string taken;
  ChannelPsf made;

  [[nodiscard]] bool is_transmitted() const { return stated.modality == io::Modality::transmitted; }

  /// What the PSF's file says of it, by which a run matches it to a channel of the images.
  [[nodiscard]] io::Channel description() const {
    io::Channel channel = stated;
    if (is_transmitted() || !request.has("wavelength")) return channel;
    channel.emission = request.number("wavelength");
    channel.na = request.number("na");
    channel.index = request.number("index");
    if (request.has("excitation")) channel.excitation = request.number("excitation");
    channel.pinhole.reset();
    channel.pinhole_airy = request.number("pinhole");
    channel.method.clear();
    if (request.kind == PsfKind::lightfield) return channel;
    channel.modality = request.kind == PsfKind::confocal     ? io::Modality::confocal
                       : request.kind == PsfKind::lightsheet ? io::Modality::lightsheet
                                                             : io::Modality::widefield;
    return channel;
  }

  [[nodiscard]] Json record() const {
    Json record{{"psf", to_string(request.kind)}};
    for (const Option& option : psf_option_table()) {
      constexpr std::array kWithoutEffect{"output", "preview", "overwrite", "threads"};
      if (request.has(option.name) && std::ranges::count(kWithoutEffect, option.name) == 0)
        record[option.name] = request.values[option.name];
    }
    for (const char* input : {"image", "like"}) {
      if (record.contains(input)) record[input] = io::without_folders(record[input]);
    }
    record.update(made.measured);
    return record;
  }
};

/// What all channels' records share, with the rest of each under "channels".
Json joined_records(std::vector<Json> records) {
  if (records.size() == 1) return records.front();
  Json shared = Json::object();
  for (const auto& item : records.front().items()) {
    const auto agrees = [&](const Json& one) {
      return one.value(item.key(), Json()) == item.value();
    };
    if (std::ranges::all_of(records, agrees)) shared[item.key()] = item.value();
  }
  for (Json& record : records) {
    for (const auto& item : shared.items()) record.erase(item.key());
  }
  shared["channels"] = records;
  return shared;
}

class PsfMaker {
 public:
  PsfMaker(PsfRequest request, const Progress& progress)
      : request_(std::move(request)), monitor_(progress) {
    for (const auto& [name, value] : request_.values.items()) {
      if (request_.takes(name)) continue;
      if (name == "image") throw InputError("only 'psf beads' reads a file. Is --like missing?");
      require(name != "pixel_size",
              "'psf lightfield' takes --camera-pixel, the size at the camera, and works out "
              "--pixel-size, the size in the sample");
      throw InputError(Option{name}.flag() + " is not for 'psf " + to_string(request_.kind) + "'");
    }
    if (const std::optional<Shape> shape = request_.shape()) check_shape(*shape, "--shape");
    open_source();
    list_channels();
    check_outputs();
  }

  MadePsf make() {
    make_channels();
    std::vector<Json> records;
    records.reserve(channels_.size());
    for (const PsfChannel& channel : channels_) records.push_back(channel.record());
    monitor_.poll();
    if (request_.has("output")) write(joined_records(records));
    if (request_.has("preview")) draw_preview();

    for (Index c = 0; c < count(); ++c) {
      const Json& beads = channels_[c].made.listed_beads;
      if (!beads.empty()) records[c]["beads"]["list"] = beads;
    }
    Json report = joined_records(records);
    Json& sides = report["shape"] = json_of(shape_);
    if (count() > 1) sides.insert(sides.begin(), count());
    report["voxel_size_um"] = {json_or_null(voxel_.z), json_or_null(voxel_.y),
                               json_or_null(voxel_.x)};
    const auto read = [&](Index z, std::span<float> plane) {
      channels_[z / shape_.depth].made.planes.read(z % shape_.depth, plane);
    };
    const PlaneSource all{{count() * shape_.depth, shape_.height, shape_.width}, read};
    return {request_.wants_samples ? read_all(all) : Stack(), json_text(report)};
  }

 private:
  [[nodiscard]] Index count() const { return std::ssize(channels_); }
  [[nodiscard]] std::string label(Index channel) const {
    return count() == 1 ? "" : fmt::format(", channel {}", channel);
  }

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
    source_.emplace(dataset_, beads ? io::Reading::stack : io::Reading::volumes,
                    io::Selection{request_.number<Index>("channel"), true, request_.text("axes")});
    source_->limit_buffers({.threads = request_.threads()});
    for (const std::string& line : source_->info().notes) monitor_.note(line);
  }

  void list_channels() {
    const std::optional<Index> picked = request_.number<Index>("channel");
    Index total = request_.listed_channels();
    if (source_) {
      total = picked ? source_->info().size_of('C') * source_->info().size_of('S')
                     : source_->dimensions().channels;
    }
    for (Index c = picked.value_or(0); c < (picked ? *picked + 1 : total); ++c) {
      PsfChannel& channel = channels_.emplace_back(PsfChannel{request_.of_channel(c, total)});
      if (!source_) continue;
      channel.stated = dataset_->info().channel(c);
      channel.taken =
          take_metadata(channel.request, source_->info(),
                        channel.is_transmitted() ? io::Channel{} : channel.stated, monitor_);
    }
    // If the channels' optics are the same, one PSF serves them all.
    const auto is_as_first = [&](const PsfChannel& one) {
      return one.request.values == channels_.front().request.values;
    };
    if (count() > 1 && request_.kind != PsfKind::beads && request_.listed_channels() == 1 &&
        std::ranges::all_of(channels_, is_as_first)) {
      channels_.resize(1);
      channels_.front().stated = {};
    }
    for (Index c = 0; c < count(); ++c) {
      if (count() > 1) channels_[c].request.values["channel"] = c;
      if (!channels_[c].taken.empty())
        monitor_.tell(Severity::info,
                      "from " + source_->info().name + label(c) + ":" + channels_[c].taken);
    }
    voxel_ = channels_.front().request.voxel_size();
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

  void make_channels() {
    std::optional<BeadChannels> beads;
    if (request_.kind == PsfKind::beads)
      beads.emplace(*dataset_, *source_, channels_.front().request, monitor_);
    const auto from_optics =
        request_.kind == PsfKind::lightfield ? psf_from_lenslets : psf_from_optics;
    shape_ = request_.shape().value_or(Shape{});
    for (Index c = 0; c < count(); ++c) {
      PsfChannel& channel = channels_[c];
      if (channel.is_transmitted()) {
        monitor_.tell(Severity::info, source_->info().name + label(c) +
                                          ": transmitted light, so its PSF is a single point");
        channel.made = {{{}, [](Index /*z*/, std::span<float> plane) { plane[0] = 1; }},
                        Json{{"transmitted", true}},
                        "a single point"};
      } else {
        channel.made = beads
                           ? beads->make(c)
                           : from_optics(channel.request, source_ ? &*source_ : nullptr, monitor_);
      }
      const Shape own = channel.made.planes.shape;
      shape_ = {std::max(shape_.depth, own.depth), std::max(shape_.height, own.height),
                std::max(shape_.width, own.width)};
    }
    for (PsfChannel& channel : channels_)
      channel.made.planes = in_shape(channel.made.planes, shape_);
  }

  void write(const Json& record) {
    io::WriteOptions options{.threads = request_.threads(),
                             .voxel_size = voxel_,
                             .parameters = json_text(record, -1),
                             .overwrite = request_.has("overwrite")};
    for (const PsfChannel& channel : channels_) options.channels.push_back(channel.description());
    io::VolumeWriter writer(request_.text("output"), {.channels = count(), .volume = shape_},
                            options);
    std::string line = "wrote " + request_.text("output") + " " + to_string(shape_);
    for (Index c = 0; c < count(); ++c) {
      writer.write_volume({.channel = c}, channels_[c].made.planes);
      line += (count() > 1 ? fmt::format("\n  channel {}: ", c) : ", ") + channels_[c].made.summary;
    }
    writer.publish();
    monitor_.tell(Severity::info, line);
  }

  /// Of all channels on top of each other, without the points that would outshine them.
  void draw_preview() const {
    picture::Projections projections(shape_);
    Stack plane({1, shape_.height, shape_.width});
    const bool has_spot = !std::ranges::all_of(channels_, &PsfChannel::is_transmitted);
    for (const PsfChannel& channel : channels_) {
      if (has_spot && channel.is_transmitted()) continue;
      for (Index z = 0; z < shape_.depth; ++z) {
        channel.made.planes.read(z, plane.mutable_view().samples());
        projections.add({z, 0, 0}, plane);
      }
    }
    const picture::PreviewDetails details{
        to_string(request_.kind) + " PSF, " +
            (count() == 1 ? channels_.front().made.summary : counted(count(), "channel")),
        voxel_.z && voxel_.x ? *voxel_.z / *voxel_.x : 0};
    io::write_file(request_.text("preview"), picture::draw_preview(projections, details).png(),
                   request_.has("overwrite"));
  }

  PsfRequest request_;
  Monitor monitor_;
  std::shared_ptr<io::Dataset> dataset_;
  std::optional<io::Hyperstack> source_;
  std::vector<PsfChannel> channels_;
  /// Those of every channel.
  Shape shape_;
  io::VoxelSize voxel_;
};

}  // namespace

MadePsf make_psf(PsfRequest request, const Progress& progress) {
  return PsfMaker(std::move(request), progress).make();
}

}  // namespace rldecon::job
