/* A detector's profile as a versioned JSON file, one file a detector. Plain C: the caller picks
   the rank that reads or writes. docs/reference.md describes the format. */
#ifndef RPCG_STORE_PROFILE_H
#define RPCG_STORE_PROFILE_H

#include <jansson.h>

#include "model/profile.h"

/* Returns 0 and a profile that the caller frees with profile_free(), or else nonzero and the
   cause, without the file's name, in `error`; `out` is then as it was. */
int profile_read(const char *path, Profile *out, char *error, size_t error_size);

/* A new object of its numbers, as reports and summaries hold them. */
json_t *profile_describe(const Profile *profile);
/* Returns 0 or an errno value: EINVAL for a profile that could not be read back. */
int profile_write(const char *path, const char *detector, const Profile *profile);
/* Frees the measured latencies, if any, and not the structure. */
void profile_free(Profile *profile);

#endif
