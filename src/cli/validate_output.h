/* The results of a validation as a table, as CSV and as JSON. Nothing here is collective. */
#ifndef RPCG_CLI_VALIDATE_OUTPUT_H
#define RPCG_CLI_VALIDATE_OUTPUT_H

#include "store/file.h"
#include "study/validation/validation.h"

/* To standard output. */
void validation_print(const Validation *validation);
/* A new object: what was measured of the system, and every point. */
json_t *validation_json(const Validation *validation);
/* One row a point, from a list of such objects. Returns 0 or an errno value. */
int validation_write_csv(const char *path, const json_t *validations);

#endif
