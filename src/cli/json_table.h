/* A table whose rows are JSON objects, so that it and the report cannot drift apart. */
#ifndef RPCG_CLI_JSON_TABLE_H
#define RPCG_CLI_JSON_TABLE_H

#include <jansson.h>

/* Writes CSV with a first column `version`, and then the keys, which all rows have in one order. A
   truth value is 0 or 1, and null is empty. Returns 0 or an errno value. Not collective. */
int json_table_write(const char *path, int version, const json_t *rows);

#endif
