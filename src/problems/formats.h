/* What reader.c and the file formats know of each other. */
#ifndef RPCG_PROBLEMS_FORMATS_H
#define RPCG_PROBLEMS_FORMATS_H

#include "problems/reader.h"

/* PETSc's MAT_FILE_CLASSID and VEC_FILE_CLASSID, which start an object in a binary file. */
enum { BINARY_MATRIX_ID = 1211216, BINARY_VECTOR_ID = 1211214 };

/* Each reads its header into the reader, calls reader_accept_size(), and sets `next`. */
bool market_open(Reader *reader);
bool binary_open(Reader *reader);
bool binary_recognises(Stream *stream);

/* Checks rows, columns and, unless dense, `stored` against the request. Counts a dense `stored`. */
bool reader_accept_size(Reader *reader);

#endif
