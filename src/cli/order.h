/* What `hutch allow` or `hutch revoke` was asked to do, and what came of it. */
#pragma once

#include <jansson.h>

#include "cli/arguments.h"
#include "cli/names.h"
#include "cli/saved_change.h"

/* One host or host port, in the running sandbox and among the saved rules. */
struct item {
	struct rule_change live, kept;
	bool file_changed, denial_saved;
};

struct order {
	const struct context *context;
	const char *verb;
	bool grants;
	struct arguments arguments;
	VEC(struct item) items;

	struct named sandbox;           /* has no name when there is only saving to do */
	const char *stopped_repository; /* the state directory of a stopped NAME's */
	bool pending;                   /* its keeper is suspended */
	struct saved saved;
	struct egress_rules others;
};

/* Its "host" or its "host_port". */
json_t *order_item_json(struct arena *arena, const struct item *item);
/* In sentences, or with --json as JSON. */
void order_report(const struct order *order);
