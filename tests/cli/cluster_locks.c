// A library for LD_PRELOAD that gives a local disk the locks of a cluster's. With $LOCKS_FAIL,
// every lock is refused with that errno. Otherwise locks are enforced, as on SMB: flock() is a lock
// on all bytes, and a write fails where another descriptor has one.
// The C library chooses the names of the macro and of the parameters.
// NOLINTBEGIN(readability-identifier-naming, readability-inconsistent-declaration-parameter-name)
#define _GNU_SOURCE
#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <stdarg.h>
#include <stdlib.h>
#include <sys/file.h>
#include <unistd.h>

static int control(int descriptor, int command, void* argument) {
  const char* failure = getenv("LOCKS_FAIL");
  if (failure != NULL && (command == F_OFD_SETLK || command == F_SETLK)) {
    errno = (int)strtol(failure, NULL, 10);
    return -1;
  }
  int (*real)(int, int, ...) = dlsym(RTLD_NEXT, "fcntl");
  return real(descriptor, command, argument);
}

int fcntl(int descriptor, int command, ...) {
  va_list arguments;
  va_start(arguments, command);
  const int result = control(descriptor, command, va_arg(arguments, void*));
  va_end(arguments);
  return result;
}

int flock(int descriptor, int operation) {
  struct flock all = {0};
  all.l_type = operation & LOCK_UN ? F_UNLCK : operation & LOCK_EX ? F_WRLCK : F_RDLCK;
  return control(descriptor, F_OFD_SETLK, &all);
}

ssize_t pwrite(int descriptor, const void* bytes, size_t count, off_t offset) {
  struct flock range = {.l_type = F_WRLCK, .l_start = offset, .l_len = (off_t)count};
  if (count > 0 && control(descriptor, F_OFD_GETLK, &range) == 0 && range.l_type != F_UNLCK) {
    errno = EACCES;
    return -1;
  }
  ssize_t (*real)(int, const void*, size_t, off_t) = dlsym(RTLD_NEXT, "pwrite");
  return real(descriptor, bytes, count, offset);
}

ssize_t pwrite64(int descriptor, const void* bytes, size_t count, off64_t offset) {
  return pwrite(descriptor, bytes, count, offset);
}
// NOLINTEND(readability-identifier-naming, readability-inconsistent-declaration-parameter-name)
