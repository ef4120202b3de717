/* Preloaded, this counts a process's changes to files, and at the FAULT_AT-th it sends itself the
 * signal FAULT_SIGNAL. If that is 0, the disk is full from then on. */
#define _GNU_SOURCE /* NOLINT(bugprone-reserved-identifier, readability-identifier-naming) */
#include <dlfcn.h>
#include <errno.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <unistd.h>

static atomic_long changes;

static long setting(const char* name) { return strtol(getenv(name), NULL, 10); }

/* Returns whether the disk is full. */
static int count_change(void) {
  const long past = ++changes - setting("FAULT_AT");
  if (past == 0) kill(getpid(), (int)setting("FAULT_SIGNAL"));
  return past >= 0 && setting("FAULT_SIGNAL") == 0;
}

/* NOLINTBEGIN(bugprone-macro-parentheses, readability-inconsistent-declaration-parameter-name) */
#define COUNTED(result, name, needs_room, parameters, ...) \
  result name parameters {                                 \
    if (count_change() && (needs_room)) {                  \
      errno = ENOSPC;                                      \
      return -1;                                           \
    }                                                      \
    result(*next) parameters = dlsym(RTLD_NEXT, #name);    \
    return next(__VA_ARGS__);                              \
  }

COUNTED(ssize_t, pwrite, 1, (int file, const void* bytes, size_t count, off_t at), file, bytes,
        count, at)
COUNTED(int, ftruncate, 0, (int file, off_t size), file, size)
COUNTED(int, rename, 0, (const char* from, const char* to), from, to)
COUNTED(int, renameat, 0, (int in, const char* from, int out, const char* to), in, from, out, to)
COUNTED(int, renameat2, 0, (int in, const char* from, int out, const char* to, unsigned flags), in,
        from, out, to, flags)
COUNTED(int, unlink, 0, (const char* name), name)
COUNTED(int, unlinkat, 0, (int folder, const char* name, int flags), folder, name, flags)
COUNTED(int, remove, 0, (const char* name), name)
/* NOLINTEND(bugprone-macro-parentheses, readability-inconsistent-declaration-parameter-name) */
