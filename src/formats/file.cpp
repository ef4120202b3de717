#include "src/formats/file.hpp"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <limits>
#include <system_error>

#include "rldecon/error.hpp"
#include "src/formats/lease.hpp"

namespace rldecon::io {
namespace {

std::string describe_errno(int error) { return std::generic_category().message(error); }

File open_for_writing(const std::filesystem::path& path, const std::string& name) {
  const int descriptor = ::open(path.c_str(), O_RDWR | O_CREAT | O_CLOEXEC | O_NOFOLLOW, 0666);
  if (descriptor < 0) throw_write_error(name, errno);
  return {descriptor, name};
}

}  // namespace

File::File(File&& other) noexcept
    : descriptor_(std::exchange(other.descriptor_, -1)),
      name_(std::move(other.name_)),
      lease_(std::move(other.lease_)) {}

File& File::operator=(File&& other) noexcept {
  std::swap(descriptor_, other.descriptor_);
  std::swap(name_, other.name_);
  std::swap(lease_, other.lease_);
  return *this;
}

File::~File() {
  if (descriptor_ >= 0) ::close(descriptor_);
}

File File::open(const std::filesystem::path& path) {
  // Without O_NONBLOCK, opening a named pipe would hang before it could be refused.
  const int descriptor = ::open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK);
  if (descriptor < 0) {
    const std::string cause = describe_errno(errno);
    throw InputError(path.string() + ": cannot open it: " + cause);
  }
  File file(descriptor, path);
  struct stat status {};
  if (::fstat(descriptor, &status) != 0 || !S_ISREG(status.st_mode)) {
    throw InputError(path.string() + ": not a regular file; save the data to one first");
  }
  return file;
}

std::optional<File> File::claim(const std::filesystem::path& path, const std::string& name) {
  File file = open_for_writing(path, name);
  const int descriptor = file.descriptor_;

  // This kind of lock belongs to the descriptor, so it keeps threads apart too, and it dies with
  // the process. It covers one byte beyond any data, because SMB enforces locks, even against the
  // descriptor with which HDF5 writes the same file for us.
  struct flock far {};
  far.l_type = F_WRLCK;
  far.l_start = std::numeric_limits<off_t>::max() / 2;
  far.l_len = 1;
  const bool locked = ::fcntl(descriptor, F_OFD_SETLK, &far) == 0;
  if (!locked && (errno == EAGAIN || errno == EACCES)) return std::nullopt;
  // Another machine may have mounted the same folder without locks.
  if (!locked || Lease::exists(path)) {
    file.lease_ = Lease::take(path, name);
    if (!file.lease_) return std::nullopt;
  }
  // The last holder may have renamed or removed the file between our opening and locking it.
  struct stat held {};
  struct stat named {};
  if (::fstat(descriptor, &held) != 0 || ::stat(path.c_str(), &named) != 0 ||
      held.st_ino != named.st_ino) {
    return std::nullopt;
  }
  return file;
}

File File::under_claim(const std::filesystem::path& path, const std::string& name) const {
  require_ours();
  File file = open_for_writing(path, name);
  file.lease_ = lease_;
  return file;
}

bool File::is_ours() const { return !lease_ || lease_->is_held(); }

void File::require_ours() const {
  if (is_ours()) return;
  throw StorageError(name_ + ": another process took it over while this one was stopped");
}

std::uint64_t File::size() const {
  struct stat status {};
  if (::fstat(descriptor_, &status) != 0) {
    throw InputError(name_ + ": cannot read it: " + describe_errno(errno));
  }
  return status.st_size;
}

void File::require(std::uint64_t offset, std::uint64_t count) const {
  const std::uint64_t length = size();
  if (offset > length || count > length - offset) {
    throw InputError(name_ + ": the file is truncated or damaged: it has " +
                     std::to_string(length) + " bytes, but its header claims " +
                     std::to_string(count) + " at offset " + std::to_string(offset) +
                     "; copy or save it again");
  }
}

void File::read(std::uint64_t offset, std::span<std::byte> bytes) const {
  for (std::size_t done = 0; done < bytes.size();) {
    const ssize_t count = ::pread(descriptor_, bytes.data() + done, bytes.size() - done,
                                  static_cast<off_t>(offset + done));
    if (count > 0) {
      done += count;
    } else if (const int error = count == 0 ? EIO : errno; error != EINTR) {
      require(offset, bytes.size());
      throw InputError(name_ + ": cannot read it: " + describe_errno(error));
    }
  }
}

std::string File::read_text(std::uint64_t offset, std::uint64_t count) const {
  require(offset, count);
  std::string text(count, '\0');
  read(offset, std::as_writable_bytes(std::span(text)));
  return text;
}

void File::write(std::uint64_t offset, std::span<const std::byte> bytes) const {
  require_ours();
  for (std::size_t done = 0; done < bytes.size();) {
    const ssize_t count = ::pwrite(descriptor_, bytes.data() + done, bytes.size() - done,
                                   static_cast<off_t>(offset + done));
    if (count > 0) {
      done += count;
    } else if (const int error = count == 0 ? ENOSPC : errno; error != EINTR) {
      throw_write_error(name_, error);
    }
  }
}

void File::write(std::uint64_t offset, std::string_view text) const {
  write(offset, std::as_bytes(std::span(text)));
}

bool File::punch_hole(std::uint64_t offset, std::uint64_t count) const {
  require_ours();
  return ::fallocate(descriptor_, FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE,
                     static_cast<off_t>(offset), static_cast<off_t>(count)) == 0;
}

void File::resize(std::uint64_t bytes) const {
  require_ours();
  if (::ftruncate(descriptor_, static_cast<off_t>(bytes)) != 0) throw_write_error(name_, errno);
}

void File::start_sync(std::uint64_t offset, std::uint64_t count) const {
  // Only a hint: sync() reports what goes wrong.
  ::sync_file_range(descriptor_, static_cast<off_t>(offset), static_cast<off_t>(count),
                    SYNC_FILE_RANGE_WRITE);
}

void File::sync() const {
  // EINVAL means that the file system has no such call.
  if (::fdatasync(descriptor_) != 0 && errno != EINVAL) throw_write_error(name_, errno);
  require_ours();
}

DirectWriter::DirectWriter(const File& file)
    : file_(file),
      direct_(::open(("/proc/self/fd/" + std::to_string(file.descriptor())).c_str(),
                     O_WRONLY | O_DIRECT | O_CLOEXEC),
              file.name()) {}

void DirectWriter::reserve(std::uint64_t offset, std::uint64_t count) const {
  ::fallocate(direct_.descriptor(), FALLOC_FL_KEEP_SIZE, static_cast<off_t>(offset),
              static_cast<off_t>(count));
}

void DirectWriter::write(std::uint64_t offset, std::span<const std::byte> bytes) const {
  const std::size_t lead = std::min<std::size_t>(-offset % kAlignment, bytes.size());
  const std::size_t whole_pages = (bytes.size() - lead) / kAlignment * kAlignment;
  file_.write(offset, bytes.first(lead));
  // After any failure the rest is written in the ordinary way, which reports a real one.
  const std::size_t direct =
      std::max<ssize_t>(0, ::pwrite(direct_.descriptor(), bytes.data() + lead, whole_pages,
                                    static_cast<off_t>(offset + lead)));
  file_.write(offset + lead + direct, bytes.subspan(lead + direct));
  if (direct < whole_pages) file_.start_sync(offset, bytes.size());
}

void throw_write_error(const std::string& name, int error) {
  const std::string message = name + ": cannot write it: " + describe_errno(error);
  switch (error) {
    case ENOENT:
      throw InputError(message + "; create its folder first");
    case EACCES:
    case EISDIR:
    case ELOOP:
    case ENAMETOOLONG:
    case ENOTDIR:
    case EPERM:
    case EROFS:
      throw InputError(message + "; choose another output");
    case EDQUOT:
    case EFBIG:
    case ENOSPC:
      throw StorageError(message + "; free some space or write to another disk");
    default:
      throw StorageError(message);
  }
}

}  // namespace rldecon::io
