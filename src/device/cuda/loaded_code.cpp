#include "src/device/cuda/loaded_code.hpp"

#include <cuda_runtime_api.h>
#include <dlfcn.h>
#include <link.h>

#include <algorithm>
#include <cstdint>
#include <cstdlib>
#include <cstring>
#include <filesystem>
#include <functional>
#include <span>

#include "rldecon/error.hpp"
#include "src/device/cuda/hexadecimal.hpp"

namespace rldecon::cuda {
namespace {

void for_each_loaded(std::function<void(const dl_phdr_info&)> visit) {
  dl_iterate_phdr(
      [](dl_phdr_info* object, std::size_t /*size*/, void* visitor) {
        (*static_cast<decltype(visit)*>(visitor))(*object);
        return 0;
      },
      &visit);
}

std::string build_id_of(const dl_phdr_info& object) {
  for (const auto& segment : std::span(object.dlpi_phdr, object.dlpi_phnum)) {
    if (segment.p_type != PT_NOTE) continue;
    const std::size_t alignment = segment.p_align == 8 ? 8 : 4;
    const auto padded = [&](std::size_t bytes) { return bytes + -bytes % alignment; };
    const auto* notes = reinterpret_cast<const char*>(object.dlpi_addr + segment.p_vaddr);
    for (std::size_t at = 0; at + sizeof(ElfW(Nhdr)) <= segment.p_memsz;) {
      ElfW(Nhdr) note{};
      std::memcpy(&note, notes + at, sizeof note);
      const std::size_t content = padded(at + sizeof note + note.n_namesz);
      if (content + note.n_descsz > segment.p_memsz) break;
      const std::string_view owner(notes + at + sizeof note, note.n_namesz);
      if (note.n_type == NT_GNU_BUILD_ID && owner.starts_with(ELF_NOTE_GNU)) {
        return hexadecimal(std::as_bytes(std::span(notes + content, note.n_descsz)));
      }
      at = padded(content + note.n_descsz);
    }
  }
  return {};
}

bool holds_this_code(const dl_phdr_info& object) {
  const auto here = reinterpret_cast<std::uintptr_t>(&build_id_of);
  return std::ranges::any_of(std::span(object.dlpi_phdr, object.dlpi_phnum),
                             [&](const auto& segment) {
                               return segment.p_type == PT_LOAD &&
                                      here - (object.dlpi_addr + segment.p_vaddr) < segment.p_memsz;
                             });
}

}  // namespace

std::string own_build_id() {
  std::string id;
  for_each_loaded([&](const dl_phdr_info& object) {
    if (holds_this_code(object)) id = build_id_of(object);
  });
  return id;
}

std::string describe_libraries(std::string_view prefix) {
  std::string description;
  for_each_loaded([&](const dl_phdr_info& object) {
    const std::filesystem::path path = object.dlpi_name;
    if (!path.filename().string().starts_with(prefix)) return;
    std::error_code ignored;
    description += " " + std::filesystem::canonical(path, ignored).filename().string() + " " +
                   build_id_of(object);
  });
  return description;
}

std::vector<std::filesystem::path> wheel_folders(const std::filesystem::path& own_file) {
  // The wheel has its modules and the job library one folder below site-packages.
  const std::filesystem::path above = own_file.parent_path().parent_path();
  std::vector<std::filesystem::path> sites;
  if (above.is_absolute()) sites = {above};
  for (const char* variable : {"VIRTUAL_ENV", "CONDA_PREFIX"}) {
    const char* prefix = std::getenv(variable);  // NOLINT(concurrency-mt-unsafe)
    if (prefix == nullptr || *prefix == 0) continue;
    std::error_code absent;
    for (const auto& entry :
         std::filesystem::directory_iterator(std::filesystem::path(prefix) / "lib", absent)) {
      if (entry.path().filename().string().starts_with("python3")) {
        sites.push_back(entry.path() / "site-packages");
      }
    }
  }
  // Up to CUDA 12, each library had a folder of its own.
  const int major = CUDART_VERSION / 1000;
  const std::string package = major < 13 ? "cufft" : "cu" + std::to_string(major);
  for (std::filesystem::path& site : sites) site = site / "nvidia" / package / "lib";
  return sites;
}

void* open_library(const std::string& file, const std::vector<std::filesystem::path>& folders) {
  std::vector<std::filesystem::path> candidates{file};
  for (const std::filesystem::path& folder : folders) {
    if (std::error_code unreadable; exists(folder / file, unreadable)) {
      candidates.push_back(folder / file);
    }
  }
  std::string complaints;
  for (const std::filesystem::path& candidate : candidates) {
    if (void* library = dlopen(candidate.c_str(), RTLD_NOW)) return library;
    complaints +=
        (complaints.empty() ? "" : "; ") + std::string(dlerror());  // NOLINT(concurrency-mt-unsafe)
  }
  throw DeviceError(complaints);
}

}  // namespace rldecon::cuda
