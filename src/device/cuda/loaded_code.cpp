#include "src/device/cuda/loaded_code.hpp"

#include <link.h>

#include <algorithm>
#include <cstdint>
#include <cstring>
#include <filesystem>
#include <functional>
#include <span>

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

std::filesystem::path own_file() {
  // The program itself is listed without a name.
  std::filesystem::path file = "/proc/self/exe";
  for_each_loaded([&](const dl_phdr_info& object) {
    if (holds_this_code(object) && *object.dlpi_name != 0) file = object.dlpi_name;
  });
  std::error_code ignored;
  return std::filesystem::canonical(file, ignored);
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

}  // namespace rldecon::cuda
