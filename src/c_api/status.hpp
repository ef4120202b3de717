#pragma once

#include <algorithm>
#include <array>
#include <filesystem>
#include <new>
#include <string_view>

#include "rldecon/error.hpp"
#include "rldecon/rldecon.h"

// Where exceptions become statuses. Each C library has its own last error.
namespace rldecon::c_api {

/// Of a fixed size, so that running out of memory can be reported too.
inline thread_local std::array<char, 1024> last_error{};

inline rldecon_status finish(rldecon_status status, std::string_view message) noexcept {
  const std::size_t length = std::min(message.size(), last_error.size() - 1);
  *std::copy_n(message.begin(), length, last_error.begin()) = '\0';
  return status;
}

template <class Work>
rldecon_status status_of(const Work& work) noexcept {
  try {
    work();
    return finish(RLDECON_OK, "");
  } catch (const Cancelled& error) {
    return finish(RLDECON_CANCELLED, error.what());
  } catch (const InputError& error) {
    return finish(RLDECON_INPUT_ERROR, error.what());
  } catch (const OutOfMemory& error) {
    return finish(RLDECON_OUT_OF_MEMORY, error.what());
  } catch (const DeviceError& error) {
    return finish(RLDECON_DEVICE_ERROR, error.what());
  } catch (const StorageError& error) {
    return finish(RLDECON_STORAGE_ERROR, error.what());
  } catch (const std::filesystem::filesystem_error& error) {
    return finish(RLDECON_INPUT_ERROR, error.what());
  } catch (const std::bad_alloc&) {
    return finish(RLDECON_OUT_OF_MEMORY, "out of memory");
  } catch (const std::exception& error) {
    return finish(RLDECON_UNEXPECTED_ERROR, error.what());
  } catch (...) {
    return finish(RLDECON_UNEXPECTED_ERROR, "a callback threw an exception");
  }
}

}  // namespace rldecon::c_api
