#include "store/launcher.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>
#include <xxhash.h>

/* Set by rpcg-run. It lists the names of the restart files that earlier launches have saved. */
#define VARIABLE "RPCG_RUN"
enum { NAME_SIZE = 17 };

bool launcher_is_present(void) {
  return getenv(VARIABLE) != NULL;
}

static void tell(const char *kind, const char *value) {
  if (launcher_is_present()) (void)dprintf(STDERR_FILENO, "\036rpcg-run %s %s\n", kind, value);
}

/* One word, whatever the path holds. */
static const char *name_of(const char *path, char name[NAME_SIZE]) {
  snprintf(name, NAME_SIZE, "%016" PRIx64, (uint64_t)XXH3_64bits(path, strlen(path)));
  return name;
}

void launcher_tell_alive(double seconds) {
  char milliseconds[24];
  snprintf(milliseconds, sizeof milliseconds, "%.0f", 1e3 * seconds);
  tell("alive", milliseconds);
}

static void tell_status(const char *kind, int status) {
  char digits[4];
  snprintf(digits, sizeof digits, "%d", status & 0xFF);
  tell(kind, digits);
}

void launcher_tell_end(int status) {
  tell_status("ended", status);
}

void launcher_tell_failure(int status, const char *host) {
  if (host) tell("blamed", host);
  tell_status("aborted", status);
}

void launcher_tell_save(const char *path) {
  char name[NAME_SIZE];
  tell("saved", name_of(path, name));
}

bool launcher_resumes(const char *path) {
  const char *saved = getenv(VARIABLE);
  char name[NAME_SIZE];
  return saved && strstr(saved, name_of(path, name));
}
