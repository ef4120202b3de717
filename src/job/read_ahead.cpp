#include "src/job/read_ahead.hpp"

namespace rldecon::job {

ReadAhead::ReadAhead(const Recording& recording, Steps& steps, int threads,
                     std::vector<Buffers> buffers, Read read)
    : read_(std::move(read)) {
  for (Buffers& frame : buffers) spare_.push(std::move(frame));
  while (std::ssize(threads_) < threads) {
    threads_.emplace_back([this, &recording, &steps](const std::stop_token& stop) {
      read_steps(recording, steps, stop);
    });
  }
}

std::optional<Task> ReadAhead::next() {
  std::optional<std::future<Task>> task = ordered_.pop();
  return task ? std::optional(task->get()) : std::nullopt;
}

void ReadAhead::read_steps(const Recording& recording, Steps& steps, const std::stop_token& stop) {
  const std::stop_callback wake(stop, [this] { spare_.close(); });
  FrameReader reader(recording);
  // The buffers come first, so the frame that is awaited never waits for any.
  while (std::optional<Buffers> buffers = spare_.pop()) {
    std::packaged_task<Task(const Step&, Buffers, FrameReader&)> task(std::cref(read_));
    std::unique_lock lock(turn_);
    const Step* step = stop.stop_requested() ? nullptr : steps.take();
    if (step == nullptr) return ordered_.close();
    ordered_.push(task.get_future());
    lock.unlock();
    task(*step, std::move(*buffers), reader);
  }
}

}  // namespace rldecon::job
