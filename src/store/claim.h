/* Which job may write a file. The one that claimed it last does, so a relaunched job need not wait
   for one that is frozen or cut off, and that one cannot write if it wakes up.

   A claim on FILE is a folder, .FILE.owner/TOKEN, and a draft passes through it on its way to FILE.
   A new claim removes the older folders. That takes no lock, and leaves no moment between a check
   and a write. Plain C, for one process: compat/claims.h shares a claim among ranks. An int result
   is 0 or an errno value. A path's symbolic links have been followed. */
#ifndef RPCG_STORE_CLAIM_H
#define RPCG_STORE_CLAIM_H

#include <errno.h>
#include <stdbool.h>
#include <stdint.h>

enum { CLAIM_LOST = ECANCELED }; /* which no operation on a file gives */

/* Makes a claim, which ends all others. Its token is positive. */
int claim_take(const char *path, int64_t *token);
/* From now on this process writes `path` under that claim. One that `leads` ends it on exit. */
int claim_join(const char *path, int64_t token, bool leads);
/* It ends them sooner, when it has released them as often as it has held them. */
void claims_hold(void);
void claims_release(void);
/* The token that this process has joined, or 0. */
int64_t claim_joined(const char *path);
/* Whether any job has a claim. */
bool claim_exists(const char *path);
/* As rename(). If this process has joined a claim on `path` that has ended, it says so on standard
   error, and gives CLAIM_LOST. */
int claim_replace(const char *draft, const char *path);

#endif
