/* Takes what looks like a credential out of the user's settings. */
#pragma once

#include <jansson.h>

#include "base/file.h"
#include "egress/rules.h"

/* The secret whose value is in `text`, or NULL. */
const struct secret *redact_find_secret(const struct egress_rules *rules, struct bytes text);
/* Edits `tree`, and gives the keys under which something was taken out. */
strings redact_tree(struct arena *arena, const struct egress_rules *rules, json_t *tree);
