/* The entries that count in a merged policy, with their origins, for people and for programs. */
#pragma once

#include <jansson.h>

#include "policy/entry.h"

/* A policy file that loads again and is safe to put on a terminal. */
const char *show_yaml(struct arena *arena, const entries *list);
/* The same keys, with {"value", "origin", "layer"} in the place of each value. */
json_t *show_json(struct arena *arena, const entries *list);
