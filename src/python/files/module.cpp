// Files. Only this module links libtiff, HDF5 and the rest, and it is imported on first use.
// rldecon/_files.pyi describes it.
#include "src/python/files/bindings.hpp"

namespace rldecon::python {

NB_MODULE(_files, module) {
  nb::module_::import_("rldecon._core");
  bind_arrays(module);
  bind_reading(module);
  bind_jobs(module);
}

}  // namespace rldecon::python
