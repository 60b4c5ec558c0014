/* An agent's settings file as a JSON tree, whatever its format. */
#pragma once

#include <jansson.h>

#include "base/file.h"

#define CONFIG_BYTES_MAX (1 << 20) /* of one in the private home */

enum config_format {
	CONFIG_NONE,
	CONFIG_JSON, /* may have comments and trailing commas */
	CONFIG_TOML,
	CONFIG_YAML,
};

enum config_format config_format_of(const char *path);
/* NULL when it is malformed. Comments are dropped. */
json_t *config_parse(enum config_format format, struct bytes text);
/* No data past CONFIG_BYTES_MAX, which indentation can make of a small file. */
struct bytes config_print(struct arena *arena, enum config_format format, json_t *tree);

/* A new object with only those top-level keys. */
json_t *config_pick(json_t *tree, const strings *keys);
/* Sets KEY[.KEY...]=VALUE, and tells whether that replaced another value. */
bool config_preset(enum config_format format, json_t *tree, const char *preset);
/*
 * Makes the changes from `before` to `after` in `tree`; all three are objects. Tells whether one
 * replaced a change that `tree` had of its own.
 */
bool config_merge(json_t *tree, json_t *before, json_t *after);
