// Streams and events. Work runs only when the host waits for it, and then only the work
// that the wait covers, so a missing wait gives a wrong answer every time.
#include <algorithm>
#include <deque>
#include <map>
#include <memory>
#include <vector>

#include "tests/cuda/double/machine.hpp"

// NOLINTBEGIN(readability-identifier-naming): the runtime's headers name these handles.
struct CUstream_st {
  int gpu = 0;
  std::deque<std::function<void()>> waiting;
  std::uint64_t finished = 0;
};

struct CUevent_st {
  bool timed = false;
  /// It happens when this stream has finished `position` pieces of work.
  std::shared_ptr<CUstream_st> stream;
  std::uint64_t position = 0;
  std::shared_ptr<float> time;
};
// NOLINTEND(readability-identifier-naming)

namespace cuda_double {
namespace {

/// In order of creation.
std::vector<std::shared_ptr<CUstream_st>> streams;
std::map<int, cudaStream_t> default_streams;

cudaStream_t new_stream() {
  streams.push_back(std::make_shared<CUstream_st>());
  streams.back()->gpu = current_gpu();
  return streams.back().get();
}

std::shared_ptr<CUstream_st> find_stream(cudaStream_t handle) {
  if (handle == nullptr) {
    if (!default_streams.contains(current_gpu())) default_streams[current_gpu()] = new_stream();
    handle = default_streams[current_gpu()];
  }
  const auto found = std::find_if(streams.begin(), streams.end(),
                                  [&](const auto& stream) { return stream.get() == handle; });
  if (found != streams.end()) return *found;
  refuse(cudaErrorInvalidResourceHandle, "a stream was used after it was destroyed");
  return nullptr;
}

void run_until(CUstream_st& stream, std::uint64_t position) {
  while (stream.finished < position && !stream.waiting.empty()) {
    const std::function<void()> work = std::move(stream.waiting.front());
    stream.waiting.pop_front();
    ++stream.finished;
    open_gpu(stream.gpu);
    if (machine().sticky == cudaSuccess) work();
  }
}

cudaError_t host_waits(CUstream_st& stream, std::uint64_t position) {
  ++machine().counters.synchronizations;
  run_until(stream, position);
  machine().clock += machine().settings.idle_ticks;
  close_gpus();
  return report(machine().sticky);
}

}  // namespace

cudaError_t enqueue(cudaStream_t stream, std::function<void()> work) {
  if (machine().sticky != cudaSuccess) return report(machine().sticky);
  const auto queue = find_stream(stream);
  if (!queue) return cudaErrorInvalidResourceHandle;
  if (queue->gpu != current_gpu()) {
    return refuse(cudaErrorInvalidResourceHandle, "a stream was used with another GPU selected");
  }
  queue->waiting.push_back(std::move(work));
  return cudaSuccess;
}

void finish_all_streams() {
  // Any order is legal. The newest first is the least likely to be the one that code assumed.
  for (auto stream = streams.rbegin(); stream != streams.rend(); ++stream) {
    run_until(**stream, UINT64_MAX);
  }
  close_gpus();
}

void drop_queued_work() {
  for (const auto& stream : streams) {
    stream->finished += stream->waiting.size();
    stream->waiting.clear();
  }
}

}  // namespace cuda_double

// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name)
cudaError_t cudaStreamCreateWithFlags(cudaStream_t* stream, unsigned flags) {
  const cuda_double::Call call;
  if (flags != cudaStreamNonBlocking) {
    return cuda_double::refuse(cudaErrorNotSupported, "blocking streams are not modelled");
  }
  *stream = cuda_double::new_stream();
  ++cuda_double::machine().open_handles;
  return cudaSuccess;
}

cudaError_t cudaStreamDestroy(cudaStream_t stream) {
  const cuda_double::Call call;
  const auto queue = cuda_double::find_stream(stream);
  if (!queue) return cudaErrorInvalidResourceHandle;
  cuda_double::run_until(*queue, UINT64_MAX);
  cuda_double::close_gpus();
  std::erase(cuda_double::streams, queue);
  --cuda_double::machine().open_handles;
  return cudaSuccess;
}

cudaError_t cudaStreamSynchronize(cudaStream_t stream) {
  const cuda_double::Call call;
  const auto queue = cuda_double::find_stream(stream);
  return queue ? cuda_double::host_waits(*queue, UINT64_MAX) : cudaErrorInvalidResourceHandle;
}

cudaError_t cudaDeviceSynchronize() {
  const cuda_double::Call call;
  cudaError_t status = cudaSuccess;
  for (const auto& stream : cuda_double::streams) {
    if (stream->gpu != cuda_double::current_gpu() || status != cudaSuccess) continue;
    status = cuda_double::host_waits(*stream, UINT64_MAX);
  }
  return status;
}

cudaError_t cudaEventCreateWithFlags(cudaEvent_t* event, unsigned flags) {
  const cuda_double::Call call;
  *event = new CUevent_st{.timed = (flags & cudaEventDisableTiming) == 0};
  ++cuda_double::machine().open_handles;
  return cudaSuccess;
}

cudaError_t cudaEventDestroy(cudaEvent_t event) {
  const cuda_double::Call call;
  delete event;
  --cuda_double::machine().open_handles;
  return cudaSuccess;
}

cudaError_t cudaEventRecord(cudaEvent_t event, cudaStream_t stream) {
  const cuda_double::Call call;
  const auto time = std::make_shared<float>();
  const cudaError_t status =
      cuda_double::enqueue(stream, [time] { *time = cuda_double::machine().clock; });
  if (status != cudaSuccess) return status;
  const auto queue = cuda_double::find_stream(stream);
  *event = {event->timed, queue, queue->finished + queue->waiting.size(), time};
  return cudaSuccess;
}

cudaError_t cudaStreamWaitEvent(cudaStream_t stream, cudaEvent_t event, unsigned /*flags*/) {
  const cuda_double::Call call;
  return cuda_double::enqueue(stream, [awaited = *event] {
    if (awaited.stream) cuda_double::run_until(*awaited.stream, awaited.position);
  });
}

cudaError_t cudaEventSynchronize(cudaEvent_t event) {
  const cuda_double::Call call;
  return event->stream ? cuda_double::host_waits(*event->stream, event->position) : cudaSuccess;
}

cudaError_t cudaEventQuery(cudaEvent_t event) {
  const cuda_double::Call call;
  const bool pending = event->stream && event->stream->finished < event->position;
  return cuda_double::report(pending ? cudaErrorNotReady : cuda_double::machine().sticky);
}

cudaError_t cudaEventElapsedTime(float* milliseconds, cudaEvent_t start, cudaEvent_t end) {
  const cuda_double::Call call;
  for (const CUevent_st* event : {start, end}) {
    if (!event->timed || !event->stream) return cuda_double::report(cudaErrorInvalidResourceHandle);
    if (event->stream->finished < event->position) return cudaErrorNotReady;
  }
  *milliseconds = *end->time - *start->time;
  return cudaSuccess;
}

/// A library cannot know what its host's other threads do, so no capture is safe, in any mode.
cudaError_t cudaStreamBeginCapture(cudaStream_t /*stream*/, cudaStreamCaptureMode /*mode*/) {
  const cuda_double::Call call;
  return cuda_double::refuse(cudaErrorStreamCaptureUnsupported,
                             "a capture makes cudaDeviceSynchronize fail in every other thread");
}
// NOLINTEND(readability-inconsistent-declaration-parameter-name)
