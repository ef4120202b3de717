#pragma once

#include <cstddef>
#include <stdexcept>
#include <string>

namespace rldecon {

/// The base of everything that the library throws. what() names the cause and what to do.
class Error : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

/// The data or the options are wrong; the same call fails again until they change.
class InputError : public Error {
 public:
  using Error::Error;
};

/// The device is missing or has failed.
class DeviceError : public Error {
 public:
  using Error::Error;
};

/// The job does not fit the device's memory.
class OutOfMemory : public DeviceError {
 public:
  OutOfMemory(const std::string& message, std::size_t bytes_needed)
      : DeviceError(message), bytes_needed_(bytes_needed) {}
  [[nodiscard]] std::size_t bytes_needed() const noexcept { return bytes_needed_; }

 private:
  std::size_t bytes_needed_;
};

/// Writing failed: a full disk, a quota, a failing drive.
class StorageError : public Error {
 public:
  using Error::Error;
};

/// The caller asked to stop.
class Cancelled : public Error {
 public:
  Cancelled() : Error("cancelled") {}
};

}  // namespace rldecon
