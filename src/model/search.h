/* The search for the best segment. Private to this folder. */
#ifndef RPCG_MODEL_SEARCH_H
#define RPCG_MODEL_SEARCH_H

/* Slowdown less its constant part, which would drown the differences between long segments. */
typedef double (*Overhead)(const void *context, long segment);

/* The minimum of an overhead that falls and then rises on [low, high]. Up to `uneven` it may have
   several minima, of which the search takes the lowest that doubling finds. */
long search_segment(Overhead overhead, const void *context, long low, long high, long uneven);

#endif
