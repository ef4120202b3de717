#include "src/output/claim.hpp"

#include <fmt/format.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <fstream>
#include <random>
#include <thread>

namespace rldecon::output {
namespace {

using Term = std::array<std::uint64_t, 2>;

/// One that is empty counts too, so that it is cleared away.
bool conflicts(const std::filesystem::path& other, const Claim::Terms& terms) {
  std::ifstream file(other, std::ios::binary);
  bool is_empty = true;
  for (Term term{}; file.read(reinterpret_cast<char*>(term.data()), sizeof term);
       is_empty = false) {
    const auto own = terms.find(term[0]);
    if (own != terms.end() && own->second != term[1]) return true;
  }
  return is_empty;
}

}  // namespace

Claim::Claim(std::filesystem::path prefix, std::string name, const Terms& terms, Monitor& monitor)
    : prefix_(std::move(prefix)), name_(std::move(name)), monitor_(monitor) {
  const std::string stem = prefix_.string() + "claim-";
  path_ = fmt::format("{}{:08x}", stem, std::random_device()());
  in_turn([&] {
    for (const auto& entry : std::filesystem::directory_iterator(prefix_.parent_path())) {
      const std::string& other = entry.path().native();
      if (!other.starts_with(stem) || other.size() != path_.native().size()) continue;
      if (!conflicts(other, terms)) continue;
      const std::optional<io::File> abandoned = io::File::claim(other, name_);
      if (!abandoned) refuse();
      ::unlink(other.c_str());
    }
    std::optional<io::File> own = io::File::claim(path_, name_);
    if (!own) refuse();
    file_ = std::move(*own);
    std::vector<Term> listed;
    for (const auto& [key, value] : terms) listed.push_back({key, value});
    try {
      file_.write(0, std::as_bytes(std::span(listed)));
      file_.sync();  // Until then, another machine might not see the terms.
    } catch (...) {
      ::unlink(path_.c_str());
      throw;
    }
  });
}

Claim::~Claim() {
  if (file_.is_ours()) ::unlink(path_.c_str());
}

void Claim::in_turn(const std::function<void()>& work) const {
  // A turn takes moments, so a holder that keeps it this long has been stopped.
  const auto deadline = std::chrono::steady_clock::now() + std::chrono::minutes(10);
  const std::string path = prefix_.string() + "lock";
  std::optional<io::File> lock;
  while (!(lock = io::File::claim(path, name_))) {
    if (std::chrono::steady_clock::now() > deadline) refuse();
    monitor_.poll();
    std::this_thread::sleep_for(std::chrono::milliseconds(5));
  }
  const auto remove = [](const char* file) { ::unlink(file); };
  const std::unique_ptr<const char, decltype(remove)> removal(path.c_str());
  work();
}

void Claim::refuse() const {
  throw InputError(name_ +
                   ": another process is writing it; wait for that, or choose another output");
}

}  // namespace rldecon::output
