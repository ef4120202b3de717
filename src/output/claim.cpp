#include "src/output/claim.hpp"

#include <fmt/format.h>
#include <unistd.h>

#include <algorithm>
#include <fstream>
#include <random>
#include <thread>

namespace rldecon::output {
namespace {

/// One that is empty counts too, so that it is cleared away.
bool conflicts(const std::filesystem::path& other, std::span<const Claim::Term> sorted) {
  std::ifstream file(other, std::ios::binary);
  bool is_empty = true;
  for (Claim::Term term{}; file.read(reinterpret_cast<char*>(term.data()), sizeof term);
       is_empty = false) {
    const auto own = std::ranges::lower_bound(sorted, Claim::Term{term[0], 0});
    if (own != sorted.end() && (*own)[0] == term[0] && *own != term) return true;
  }
  return is_empty;
}

}  // namespace

Claim::Claim(std::filesystem::path prefix, std::string name, std::vector<Term> terms,
             Monitor& monitor)
    : prefix_(std::move(prefix)), name_(std::move(name)), monitor_(monitor) {
  const std::string stem = prefix_.string() + "claim-";
  path_ = fmt::format("{}{:08x}", stem, std::random_device()());
  std::ranges::sort(terms);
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

    try {
      file_.write(0, std::as_bytes(std::span(terms)));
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
