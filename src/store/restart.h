/* Restart files. A file is a preamble, then each vector of the state whole, so its bytes do not
   depend on the number of processes. One process reads or writes it, and nothing here communicates.
   Functions return 0, an errno value or a RestartFault. */
#ifndef RPCG_STORE_RESTART_H
#define RPCG_STORE_RESTART_H

#include <limits.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum { STATE_COUNTS = 16, STEP_COUNTS = 6 };

/* What a state is of. The number is the version of its file. */
typedef enum {
  STATE_OF_SOLVE = 1,  /* the vectors of a recurrence */
  STATE_OF_STEP = 2,   /* a program's own vectors as a step of its loop begins, end to end as one */
  STATE_OF_SAMPLES = 3 /* the sums of multi-level Monte Carlo: see study/mlmc/saved.c */
} StateKind;

/* Tells systems apart, up to the rounding that another number of processes brings. v and w are
   fixed pseudo-random vectors. For a loop, A and the vectors of its first step stand for A and b.
 */
typedef struct {
  double product, product_norm; /* wᵀAv and ‖Av‖ */
  double rhs, rhs_norm;         /* wᵀb and ‖b‖ */
} Fingerprint;

/* All of a state but its vectors. It is stored as it stands here, so any change to it needs a new
   version of the format. */
typedef struct {
  int64_t rows;
  Fingerprint system;
  int64_t iteration; /* or the step */
  union {
    struct { /* of a solve */
      int64_t steps;
      double rho, rho_old, curvature, alpha, beta, scale;
      int64_t norm_type;
      double reference; /* the norm that the relative tolerance refers to */
    };
    struct {            /* of a step */
      uint64_t layout;  /* a digest of the lengths of the program's vectors */
      uint64_t pattern; /* one of where A has its entries, if the fingerprint lacks A; else 0 */
      int64_t step_counts[STEP_COUNTS];
    };
  };
  double seconds; /* spent solving so far */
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
  RESTART_OTHER_RHS = -6,
  RESTART_OTHER_START = -7,
  RESTART_OTHER_KIND = -8,
  RESTART_READS_BACK_WRONG = -9,
  RESTART_OF_SAMPLES = -10,
  RESTART_OTHER_SAMPLES = -11
} RestartFault;

const char *restart_explain(int error);

/* The sum of this over all shares, modulo 2⁶⁴, is the digest of the vectors. */
uint64_t restart_digest(RowRange share, const double *values);

/* Whether the state belongs to the solve, or the loop, that has the rows, the fingerprint and for a
   loop the layout of `wanted`. */
int restart_check_system(StateKind kind, const StateHeader *header, const StateHeader *wanted);
/* Whether the matrices agree as far as two that were made from iterative solutions can. */
bool restart_matrices_resemble(const StateHeader *header, const StateHeader *wanted);

/* What a file says of itself. */
typedef struct {
  StateKind kind;
  StateHeader header;
  int64_t entries; /* of all vectors */
  uint64_t digest; /* of them */
} RestartContents;

/* An open file, or the draft of one. */
typedef struct {
  int descriptor;
  char final[PATH_MAX], draft[PATH_MAX + 32]; /* the second is "" unless it is a draft */
} RestartStream;

/* Whether `path` could be written, without destroying anything but an older restart file. It also
   removes the drafts that killed jobs have left. */
int restart_check_writable(const char *path);

/* Each of these two is followed by restart_close(), whatever it returns. The first gives ENOENT if
   there is no file, or an empty one. The second opens a draft that no other job shares. */
int restart_open(RestartStream *stream, const char *path, RestartContents *contents);
int restart_create(RestartStream *stream, const char *path);
/* Entries are numbered through all vectors in turn. */
int restart_read(const RestartStream *stream, int64_t first, int64_t count, double *values);
int restart_write(const RestartStream *stream, int64_t first, int64_t count, const double *values);
/* Syncs the draft, reads it back, and if it has these contents replaces the file by it in one step.
 */
int restart_commit(RestartStream *stream, const RestartContents *contents);
/* Removes a draft that was not committed. */
void restart_close(RestartStream *stream);

#endif
