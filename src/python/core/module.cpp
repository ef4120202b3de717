// The solver. It needs no library beyond OpenMP, so that `import rldecon` works anywhere.
#include <omp.h>

#include "src/python/core/bindings.hpp"

namespace rldecon::python {
namespace {

template <class... Details>
void raise_as(const char* name, const Error& error, const Details&... details) {
  const nb::object type = nb::module_::import_("rldecon._errors").attr(name);
  PyErr_SetObject(type.ptr(), type(std::string(error.what()), details...).ptr());
}

void translate(const std::exception_ptr& thrown, void* /*payload*/) {
  try {
    std::rethrow_exception(thrown);
  } catch (const InputError& error) {
    raise_as("InputError", error);
  } catch (const OutOfMemory& error) {
    raise_as("OutOfMemory", error, error.bytes_needed());
  } catch (const DeviceError& error) {
    raise_as("DeviceError", error);
  } catch (const StorageError& error) {
    raise_as("StorageError", error);
  } catch (const Cancelled& error) {
    raise_as("Cancelled", error);
  } catch (const Error& error) {
    raise_as("Error", error);
  }
}

void claim_gpu(const std::string& device) { choose_device(parse_device(device)); }

auto list_gpus() {
  std::vector<std::tuple<int, std::string, std::string>> listed;
  for (const CardInfo& gpu : usable_cards()) listed.emplace_back(gpu.index, gpu.name, gpu.uuid);
  return listed;
}

}  // namespace

NB_MODULE(_core, module) {
  // A plan that a traceback or a daemon thread still holds at exit is no leak.
  nb::set_leak_warnings(false);
  nb::register_exception_translator(translate);
  module.attr("version") = std::string(version());
  module.def("usable_cards", list_gpus, kWithoutGil);
  module.def("claim_gpu", claim_gpu, "device"_a, kWithoutGil);
  module.def("dismiss_threads", [] { omp_pause_resource_all(omp_pause_soft); });
  bind_tensors(module);
  bind_settings(module);
  bind_plan(module);
}

}  // namespace rldecon::python
