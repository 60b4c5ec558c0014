/* What --save makes of one host of `hutch allow` or `hutch revoke`. */
#pragma once

#include "cli/saved.h"
#include "sandbox/live_rules.h"

/* What the other layers of the current workspace's policy grant and deny. */
int saved_other_rules(const struct context *context, struct egress_rules *others, struct err *err);

/* Fails where one of the `others` would deny it all the same. */
int saved_allow(struct arena *arena, struct saved *saved, const struct egress_rules *others,
		struct rule_change *change, struct err *err);
/*
 * Takes a saved grant out. Saves a denial, and gives true, unless there was such a grant and no
 * other is known. The caller sets `change->granted` if a running sandbox knows of one.
 */
bool saved_revoke(struct arena *arena, struct saved *saved, const struct egress_rules *others,
		  struct rule_change *change);
