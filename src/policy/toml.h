/*
 * The structure of a TOML file as a JSON tree, so that it can be edited and written again. Every
 * scalar is a string that holds its source text, quotes included. So is a key that needs quotes.
 */
#pragma once

#include <jansson.h>

#include "base/buf.h"
#include "base/file.h"

#define TOML_DEPTH_MAX 64

/* Scalars are not checked beyond where they end. `bad_line`, if given, is set when it gives NULL.
 */
json_t *toml_parse(struct bytes text, unsigned *bad_line);
/* Each header repeats the names around it, so this gives up, with false, past `max_bytes`. */
bool toml_print(struct buf *out, json_t *table, size_t max_bytes);
