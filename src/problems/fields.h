/* The fields of a line of text, and the numbers in them. Plain C. */
#ifndef RPCG_PROBLEMS_FIELDS_H
#define RPCG_PROBLEMS_FIELDS_H

#include "problems/stream.h"

enum { FIELD_CAPACITY = 5 }; /* the words of a Matrix Market banner */

typedef struct {
  int count; /* of all fields; only the first FIELD_CAPACITY are kept */
  char *text[FIELD_CAPACITY];
} Fields;

/* Cuts `line` at white space, in place. A field that starts with % or # starts a comment. */
void fields_split(char *line, Fields *fields);
/* The next line that has any fields. False at the end of the file, or on a failure. */
bool fields_next(Stream *stream, Fields *fields);
/* Refuses a line that has not `count` fields, which `meaning` names. */
bool fields_expect(Stream *stream, const Fields *fields, int count, const char *meaning);

/* A finite decimal number, correctly rounded; Fortran's exponent letter D counts as E. */
bool field_real(Stream *stream, char *text, double *value);
/* A whole number of either sign, even if written as 3.0 or 3e0. */
bool field_integer(Stream *stream, char *text, int64_t *value);

#endif
