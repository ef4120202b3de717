#include "src/formats/hyperstack.hpp"

#include <algorithm>
#include <functional>

#include "src/formats/plane_reader.hpp"
#include "src/formats/text.hpp"

namespace rldecon::io {
namespace {

constexpr Index kMostColours = 4;

class DatasetReader final : public PlaneReader {
 public:
  explicit DatasetReader(std::shared_ptr<const Dataset> dataset) : dataset_(std::move(dataset)) {}
  void read(Index plane, Window window, const Samples& samples) override {
    dataset_->read(plane, window, samples);
  }
  bool is_stored(Index plane, Window window) override { return dataset_->is_stored(plane, window); }
  std::size_t limit_buffers(ReadLimits limits) override { return dataset_->limit_buffers(limits); }

 private:
  std::shared_ptr<const Dataset> dataset_;
};

/// `dataset` with its axes renamed `names`, and those named Y and X moved to the end.
std::shared_ptr<const Dataset> relabelled(std::shared_ptr<const Dataset> dataset,
                                          const std::string& names) {
  DatasetInfo info = dataset->info();
  std::vector<Axis> stored = info.axes;
  for (std::size_t i = 0; i < stored.size(); ++i) stored[i].name = names[i];
  // Planes are read with the dataset's own Y and X last.
  const auto old_y = stored.begin() + info.axis_names().find('Y');
  std::rotate(old_y, old_y + 2, stored.end());

  std::vector<Index> shape;
  std::vector<std::size_t> order;
  for (const Axis& axis : stored) {
    order.push_back(shape.size());
    shape.push_back(axis.size);
  }
  std::ranges::stable_sort(order, {}, [&](std::size_t axis) {
    return stored[axis].name == 'X' ? 2 : stored[axis].name == 'Y' ? 1 : 0;
  });
  for (std::size_t i = 0; i < order.size(); ++i) info.axes[i] = stored[order[i]];

  std::unique_ptr<PlaneReader> reader = std::make_unique<DatasetReader>(std::move(dataset));
  if (!std::ranges::is_sorted(order)) {
    reader = transposed(std::move(reader), shape, order);
    if (names != info.stated_axes) {  // These were meant for other axes.
      info.voxel_size = {};
      info.position = {};
    }
  }
  info.stated_axes.clear();
  if (info.provenance) info.provenance->missing.clear();  // They count along the old axes.
  return std::make_shared<Dataset>(std::move(info), std::move(reader));
}

std::string checked_axis_names(const DatasetInfo& info, const Selection& selection) {
  std::string names = upper_case(selection.axes);
  if (names.size() != info.axes.size() || names.find_first_not_of("TCZYX") != std::string::npos ||
      std::ranges::count(names, 'Y') != 1 || std::ranges::count(names, 'X') != 1) {
    throw InputError(info.name + ": " + selection.axes_flag + " " + selection.axes +
                     " does not fit " + info.describe_axes() +
                     "; give each axis one of the letters T, C, Z, Y and X, with one Y and one X");
  }
  return names;
}

[[noreturn]] void refuse_found(const DatasetInfo& info, const std::string& problem) {
  throw InputError(info.name + ": found " + info.describe_axes() + ", " + problem);
}

[[noreturn]] void refuse_axes(const DatasetInfo& info, const Selection& selection,
                              const std::string& problem, const std::string& example) {
  const std::string& flag = selection.axes_flag;
  if (flag.empty()) refuse_found(info, problem + "; save it with just the axes that are needed");
  refuse_found(info, problem + "; name the axes with " + flag + ", as in " + flag + " " + example);
}

/// Arrays from imaging libraries often have their channels last, which nothing in the file says.
void refuse_channels_last(const DatasetInfo& info, const Selection& selection) {
  const std::size_t rank = info.axes.size();
  const Index last = info.axes.back().size;
  if (rank >= 3 && info.axes[rank - 3].name == 'Q' && last <= kMostColours &&
      std::min(info.axes[rank - 3].size, info.axes[rank - 2].size) > 4 * kMostColours) {
    refuse_axes(info, selection, "whose last axis could be channels or a very narrow X",
                std::string(rank - 3, 'T') + "YXC");
  }
}

/// Renames every axis in `axes`, which lacks Y and X, to T, C or Z.
void assign_roles(std::vector<Axis>& axes, Reading reading, const DatasetInfo& info,
                  const Selection& selection) {
  std::string others;
  for (Axis& axis : axes) {
    if (axis.name == 'S') axis.name = 'C';
    if (axis.name != 'C') others += axis.name;
  }
  if (others.find('R') != std::string::npos) {
    refuse_found(info, fmt::format("with {} stage positions; pick one, as in {}:0",
                                   info.size_of('R'), info.name));
  }
  const auto only = [&](const char* names) {
    return others.find_first_not_of(names) == std::string::npos;
  };
  if (reading == Reading::volumes && only("TZ")) return;

  const char role = reading == Reading::frames ? 'T' : 'Z';
  if (others.size() > 1 && !only("T") && !only("Z")) {
    std::string example = info.axis_names();
    bool first = true;
    for (char& name : example) {
      if (name == 'S') name = 'C';
      if (name == 'C' || name == 'Y' || name == 'X') continue;
      // For one stack, the spare axis can be called a channel and picked from.
      name = !std::exchange(first, false) ? role : reading == Reading::stack ? 'C' : 'T';
    }
    refuse_axes(info, selection,
                reading == Reading::volumes ? "and cannot tell time from depth"
                : reading == Reading::stack
                    ? "but needs one stack"
                    : "but needs a series of 2D frames (3D stacks take --model volume)",
                example);
  }
  for (Axis& axis : axes) {
    if (axis.name != 'C') axis.name = role;
  }
}

void check_channel(Index channels, const DatasetInfo& info, const Selection& selection) {
  const std::string found = fmt::format("with {} channel{}", channels, channels == 1 ? "" : "s");
  if (selection.channel) {
    if (*selection.channel >= 0 && *selection.channel < channels) return;
    refuse_found(info, fmt::format("{}, so there is no {} {}; channels count from 0", found,
                                   selection.channel_flag, *selection.channel));
  }
  // Given a plain stack, tifffile stores a few planes as colours, and labels any number as channels
  // in an ImageJ file.
  const bool may_be_planes = (info.colours_may_be_planes && info.has_axis('S')) ||
                             (info.axis_names() == "CYX" && channels > kMostColours &&
                              selection.axes.empty() && !info.provenance);
  if (channels == 1 || (selection.all_channels && !may_be_planes)) return;
  if (selection.channel_flag.empty()) refuse_found(info, found + "; save one channel by itself");
  const std::string or_planes =
      may_be_planes && !selection.axes_flag.empty()
          ? ", or pass " + selection.axes_flag + " TYX, ZYX or CYX to say what they are"
          : "";
  refuse_found(info, fmt::format("{}; pick one with {} (0 to {}){}", found, selection.channel_flag,
                                 channels - 1, or_planes));
}

/// If the file describes another number of channels, as with colour samples or after --axes, only
/// what holds for all of them is kept.
std::vector<Channel> describe_channels(const std::vector<Channel>& stated, Index count) {
  if (std::ssize(stated) == count) return stated;
  Channel common = stated.empty() ? Channel{} : stated.front();
  if (std::ranges::count(stated, common) != std::ssize(stated)) {
    common = {.objective = common.objective,
              .na = common.na,
              .index = common.index,
              .magnification = common.magnification};
  }
  common.name.clear();
  common.colour.reset();
  return std::vector<Channel>(count, common);
}

}  // namespace

Hyperstack::Hyperstack(std::shared_ptr<const Dataset> dataset, Reading reading,
                       const Selection& selection)
    : dataset_(std::move(dataset)), info_(dataset_->info()) {
  if (!selection.axes.empty() || !info_.stated_axes.empty()) {
    dataset_ = relabelled(dataset_, selection.axes.empty() ? info_.stated_axes
                                                           : checked_axis_names(info_, selection));
    info_ = dataset_->info();
  } else if (info_.colours_may_be_planes && reading == Reading::stack && !selection.channel) {
    info_.axes.front().name = 'Q';
    info_.notes.push_back(info_.name + ": reading its " + std::to_string(info_.axes.front().size) +
                          " colours as planes, since tifffile stores so short a stack that way");
  } else {
    refuse_channels_last(info_, selection);
  }

  roles_ = info_.axes;
  std::erase_if(roles_, [](const Axis& axis) { return axis.name == 'Y' || axis.name == 'X'; });
  assign_roles(roles_, reading, info_, selection);
  dimensions_.volume = {1, info_.size_of('Y'), info_.size_of('X')};
  for (const Axis& axis : roles_) {
    (axis.name == 'T'   ? dimensions_.frames
     : axis.name == 'C' ? dimensions_.channels
                        : dimensions_.volume.depth) *= axis.size;
  }

  check_channel(dimensions_.channels, info_, selection);
  channels_ = describe_channels(info_.channels, dimensions_.channels);
  if (selection.channel) {
    first_channel_ = *selection.channel;
    channels_ = {channels_[first_channel_]};
    dimensions_.channels = 1;
  }
}

Index Hyperstack::plane_index(Slot slot, Index z) const {
  if (std::min({slot.frame, slot.channel, z}) < 0 || slot.frame >= dimensions_.frames ||
      slot.channel >= dimensions_.channels || z >= dimensions_.volume.depth) {
    throw InputError(info_.name + ": there is no frame " + std::to_string(slot.frame) +
                     ", channel " + std::to_string(slot.channel) + ", plane " + std::to_string(z));
  }
  slot.channel += first_channel_;
  Index plane = 0;
  Index stride = 1;
  for (std::size_t i = roles_.size(); i-- > 0;) {
    const Axis& axis = roles_[i];
    Index& rest = axis.name == 'T' ? slot.frame : axis.name == 'C' ? slot.channel : z;
    plane += rest % axis.size * stride;
    rest /= axis.size;
    stride *= axis.size;
  }
  return plane;
}

void Hyperstack::read_plane(Slot slot, Index z, std::span<float> plane) const {
  dataset_->read(plane_index(slot, z), dataset_->whole_plane(), plane);
}

void Hyperstack::read_exactly(Slot slot, Index z, Window window, std::span<double> samples) const {
  dataset_->read(plane_index(slot, z), window, samples);
}

void Hyperstack::read_box(Slot slot, Point corner, MutableStackView box) const {
  const Window window{corner.y, corner.x, box.shape.height, box.shape.width};
  for (Index z = 0; z < box.shape.depth; ++z) {
    dataset_->read(plane_index(slot, corner.z + z), window, box.plane(z));
  }
}

PlaneSource Hyperstack::planes(Slot slot) const {
  return {dimensions_.volume, std::bind_front(&Hyperstack::read_plane, *this, slot), info_.name};
}

Hyperstack open_hyperstack(const std::string& input, Reading reading, const Selection& selection) {
  return {open_dataset(input), reading, selection};
}

}  // namespace rldecon::io
