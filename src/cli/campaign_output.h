/* What rpcg campaign prints. */
#ifndef RPCG_CLI_CAMPAIGN_OUTPUT_H
#define RPCG_CLI_CAMPAIGN_OUTPUT_H

#include <jansson.h>

/* A campaign's summary as tables, to standard output. Not collective. */
void campaign_print(const json_t *summary);

#endif
