/* How hutch speaks: "hutch: ..." on stderr, escaped, one line at a time; JSON on stdout. */
#pragma once

#include <jansson.h>

#include "base/arena.h"

void say(const char *format, ...) __attribute__((format(printf, 1, 2)));

/* A JSON string for any bytes, or null for NULL. */
json_t *say_json_text(const char *text);
/* Prints and releases `value`. */
void say_json(json_t *value);
