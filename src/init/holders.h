/* Finds the programs behind a connection, for the `binaries` of a policy. */
#pragma once

#include "wire/link.h"

/* Writes a list: for each process that holds the socket, its executable and its ancestors'. */
void holders_find(const struct holders_query *query, struct buf *answer);
