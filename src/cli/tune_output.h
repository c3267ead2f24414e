/* What `rpcg tune` prints and writes. Nothing here is collective. */
#ifndef RPCG_CLI_TUNE_OUTPUT_H
#define RPCG_CLI_TUNE_OUTPUT_H

#include <jansson.h>

#include "study/tuning/tuning.h"

/* The table and the advice. `profile` is where the best threshold's profile was written. */
void tuning_print(const Tuning *tuning, const char *profile);
/* A new object with `costs`, `points`, `best` and `predicted_best`. */
json_t *tuning_json(const Tuning *tuning);
/* The points of such an object that has `seed` too, each with the matrices' labels.
 * Returns 0 or an errno value. */
int tuning_write_csv(const char *path, const json_t *tuning, const json_t *labels);

#endif
