/* A folder for a test's files. */
#ifndef RPCG_TESTS_PROBLEMS_SCRATCH_H
#define RPCG_TESTS_PROBLEMS_SCRATCH_H

#include <dirent.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

/* Makes the folder below the current one, and goes there. */
static inline void scratch_enter(char pattern[]) {
  if (!mkdtemp(pattern) || chdir(pattern) != 0) abort();
}

static inline void scratch_leave(const char *folder) {
  DIR *files = opendir(".");
  if (!files) abort();
  for (const struct dirent *file; (file = readdir(files));) (void)unlink(file->d_name);
  if (closedir(files) != 0 || chdir("..") != 0 || rmdir(folder) != 0) abort();
}

static inline void scratch_write(const char *path, const void *bytes, size_t size) {
  (void)unlink(path);
  FILE *stream = fopen(path, "wb");
  if (!stream || fwrite(bytes, 1, size, stream) != size || fclose(stream) != 0) abort();
}

#endif
