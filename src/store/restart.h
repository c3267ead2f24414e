/* Restart files. A file is a preamble, then each vector of the state whole, so its bytes do not
   depend on how many processes wrote it; each reads and writes only its own rows. Nothing here
   communicates: the caller orders the steps. Functions return 0, an errno value or a RestartFault.
 */
#ifndef RPCG_STORE_RESTART_H
#define RPCG_STORE_RESTART_H

#include <stddef.h>
#include <stdint.h>

enum { STATE_COUNTS = 16 };

/* Tells systems apart, up to the rounding that another number of processes brings. v and w are
   fixed pseudo-random vectors. */
typedef struct {
  double product, product_norm; /* wᵀAv and ‖Av‖ */
  double rhs, rhs_norm;         /* wᵀb and ‖b‖ */
} Fingerprint;

/* All of a solve's state but its vectors. It is stored as it stands here, so any change to it needs
   a new version of the format. */
typedef struct {
  int64_t rows;
  Fingerprint system;
  int64_t iteration, steps;
  double rho, rho_old, curvature, alpha, beta, scale;
  int64_t norm_type;
  double reference; /* the norm that the relative tolerance refers to */
  double seconds;   /* spent solving so far */
  int64_t counts[STATE_COUNTS];
} StateHeader;

/* `count` rows from `first` on, of `rows`. Their values are those of each vector in turn. */
typedef struct {
  int64_t rows, first, count;
  int64_t vectors; /* as the recurrence declares them; the first three are x, r and p */
} RowRange;

typedef enum {
  RESTART_FOREIGN = -1, /* not a restart file */
  RESTART_NEWER = -2,   /* of a version that this code does not know */
  RESTART_DAMAGED = -3,
  RESTART_TRUNCATED = -4,
  RESTART_OTHER_MATRIX = -5,
  RESTART_OTHER_RHS = -6
} RestartFault;

const char *restart_explain(int error);

/* The sum of this over all shares, modulo 2⁶⁴, is the digest of the vectors. */
uint64_t restart_digest(RowRange share, const double *values);

/* Whether `path` could be written, without destroying anything but an older restart file. */
int restart_check_writable(const char *path);
/* One process creates a draft beside `path`; then each writes its share; then that one commits the
   draft, which replaces `path` in one step, or discards it. */
int restart_create(const char *path);
int restart_write_share(const char *path, RowRange share, const double *values);
int restart_commit(const char *path, const StateHeader *header, uint64_t digest);
void restart_discard(const char *path);

/* Of a file that is to hold so many vectors. ENOENT if there is no file, or an empty one. */
int restart_read_header(const char *path, int64_t vectors, StateHeader *header, uint64_t *digest);
int restart_read_share(const char *path, RowRange share, double *values);
/* Whether the state belongs to the system with these rows and this fingerprint. */
int restart_check_system(const StateHeader *header, int64_t rows, Fingerprint system);

#endif
