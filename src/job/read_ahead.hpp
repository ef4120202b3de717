#pragma once

#include <future>
#include <thread>

#include "src/job/blocking_queue.hpp"
#include "src/job/task.hpp"

namespace rldecon::job {

/// Reads frames on several threads, into a fixed set of buffers, and hands them out in order.
class ReadAhead {
 public:
  /// A frame's buffers: one for each channel.
  using Buffers = std::vector<Stack>;
  /// Makes a step's task, with its frame in the buffers. Several threads call it at once.
  using Read = std::function<Task(const Step&, Buffers, FrameReader&)>;

  ReadAhead(const Recording& recording, Steps& steps, int threads, std::vector<Buffers> buffers,
            Read read);

  /// Waits for the next task. Nothing after the last. Throws what reading it threw.
  std::optional<Task> next();
  /// Its buffers are free for a later frame.
  void recycle(Task& task) { spare_.push(std::move(task.frames)); }

 private:
  void read_steps(const Recording& recording, Steps& steps, const std::stop_token& stop);

  Read read_;
  BlockingQueue<Buffers> spare_;
  /// A thread takes a step and its place in `ordered_` together.
  std::mutex turn_;
  BlockingQueue<std::future<Task>> ordered_;
  std::vector<std::jthread> threads_;
};

}  // namespace rldecon::job
