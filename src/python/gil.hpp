#pragma once

#include <Python.h>
#include <cxxabi.h>
#include <unistd.h>

// These differ from nanobind's guards in one way. Before 3.14, an exiting Python ends a daemon
// thread that asks for the GIL by unwinding its stack, and that aborts the process at the first
// destructor.
namespace rldecon::python {

/// Puts the thread to sleep for good if Python ends it within `work`, as 3.14 does by itself.
template <class Work>
auto or_sleep_at_exit(const Work& work) {
  try {
    return work();
  } catch (const abi::__forced_unwind&) {
    while (true) pause();
  }
}

class WithoutGil {
 public:
  WithoutGil() = default;
  WithoutGil(const WithoutGil&) = delete;
  WithoutGil& operator=(const WithoutGil&) = delete;
  ~WithoutGil() {
    or_sleep_at_exit([this] { PyEval_RestoreThread(state_); });
  }

 private:
  PyThreadState* state_ = PyEval_SaveThread();
};

template <class Work>
auto without_gil(const Work& work) {
  const WithoutGil released;
  return work();
}

class WithGil {
 public:
  WithGil() = default;
  WithGil(const WithGil&) = delete;
  WithGil& operator=(const WithGil&) = delete;
  ~WithGil() { PyGILState_Release(state_); }

 private:
  PyGILState_STATE state_ = or_sleep_at_exit(PyGILState_Ensure);
};

}  // namespace rldecon::python
