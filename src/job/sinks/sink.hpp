#pragma once

#include <functional>
#include <map>
#include <memory>
#include <mutex>
#include <optional>

#include "src/formats/atomic_file.hpp"
#include "src/job/frame_record.hpp"
#include "src/options/json.hpp"
#include "src/output/output.hpp"
#include "src/solver/plan_internals.hpp"

// A sink gets each volume while it is still on its device, and takes only what it needs.
namespace rldecon::job {

/// What one plan makes of each frame: a channel's volume, or a tile of it.
struct Part {
  Plan& plan;
  Index channel;
  Shape volume;
  /// Where it lies in that volume.
  Box box;
  /// Whether the plan goes on to the next frame before this one is delivered.
  bool overlapped;
  bool is_tile;
  /// See Schedule::holds_frames.
  bool stays = false;
};

/// One frame's part, until the plan's next run.
struct Result {
  DeviceVolume volume;
  /// A tile that is masked out has none.
  std::optional<QueuedRun> run;
  /// Which frame of the plan's batch it is.
  Index place = 0;
};

/// Runs once the device has done what was queued and the result has proved finite, possibly on
/// another thread. Throws InputError to fail the frame.
using Delivery = std::function<void(FrameRecord&)>;

/// A sink's work on one part. It is called on the plan's thread, and does not outlive the plan.
struct Reducer {
  /// Queues what the sink needs of a result. The delivery may be empty.
  std::function<Delivery(const FrameRecord&, const Result&)> take;
  /// If set, stores what is still on the device. Nothing is taken after it.
  std::function<void()> close;
};

struct SinkBytes {
  /// Beside each plan.
  std::size_t device = 0;
  std::size_t host = 0;
  /// On the host, for each part that awaits delivery.
  std::size_t result = 0;
};

/// A frame's volume is too bright for uint16 at the run's scale.
struct WouldClip : InputError {
  WouldClip(const std::string& message, float voxel) : InputError(message), peak(voxel) {}
  float peak;
};

/// Feeds one output from the volumes.
class Sink {
 public:
  explicit Sink(std::unique_ptr<output::Output> its_output = nullptr)
      : output_(std::move(its_output)) {}
  Sink(const Sink&) = delete;
  Sink& operator=(const Sink&) = delete;
  virtual ~Sink() = default;

  [[nodiscard]] output::Output& output() const { return *output_; }
  /// Whether an earlier run has left it all that it needs of this frame.
  [[nodiscard]] virtual bool has(const FrameRecord& record) const {
    return output_->has(record.row);
  }
  [[nodiscard]] virtual SinkBytes bytes(Shape volume, Shape part, bool overlapped) const = 0;
  /// What it adds to the disk, before compression.
  [[nodiscard]] virtual std::uint64_t disk_bytes() const { return 0; }
  /// Throws StorageError if there is no room for that.
  virtual void check_room() const { io::check_free_space(output_->wanted().path, disk_bytes()); }
  /// Its entry among the report's outputs.
  [[nodiscard]] virtual Json describe() const { return Json::object(); }

  /// Each device's threads call these two, the first for one channel after another.
  virtual Reducer attach(const Part& part) = 0;
  /// Commits a frame that is done, or drops what it has of one that failed.
  virtual void finish(FrameRecord& record);

 protected:
  template <class Kind>
  [[nodiscard]] Kind& output_as() const {
    return dynamic_cast<Kind&>(*output_);
  }
  /// {name: {file, shape}}.
  [[nodiscard]] Json describe_as(const char* name, const std::vector<Index>& shape) const {
    return {{name, {{"file", output_->wanted().path.string()}, {"shape", shape}}}};
  }

 private:
  std::unique_ptr<output::Output> output_;
};

using Sinks = std::vector<std::unique_ptr<Sink>>;

/// Gives a function that waits for a result's largest voxel. It throws InputError unless all are
/// finite.
std::function<float(const Result&)> peak_finder(const Part& part);

/// Downloads a result a plane at a time, and calls use(corner in the volume, plane). It waits.
void for_each_plane(const Part& part, const Result& result,
                    const std::function<void(Point, StackView)>& use);

/// What a sink has gathered of the frames that are under way.
template <class Gathered>
class OpenFrames {
 public:
  /// Only the thread that has the frame may use the result.
  std::optional<Gathered>& of(const FrameRecord& record) {
    const std::scoped_lock lock(mutex_);
    return frames_[record.row];
  }
  std::optional<Gathered> remove(const FrameRecord& record) {
    const std::scoped_lock lock(mutex_);
    auto node = frames_.extract(record.row);
    return node ? std::move(node.mapped()) : std::nullopt;
  }

 private:
  std::mutex mutex_;
  std::map<Index, std::optional<Gathered>> frames_;
};

}  // namespace rldecon::job
