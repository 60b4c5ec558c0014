/* What `hutch allow` and `hutch revoke` do to a set of rules. */
#pragma once

#include "egress/rules.h"

#define SAVED_FILE_NAME "saved.yaml" /* in a repository's state directory */

/* One host or host port of a request, and what came of it. */
struct rule_change {
	struct target target;
	struct port_pair ports; /* counts instead when `inside` is set */

	bool changed;        /* false when it was so already */
	const char *granted; /* after a revoke: the origin of a grant that is overruled, or NULL */
	const char *remains; /* after a revoke: another port of that host that is still allowed */
	const char *limited; /* after an allow: the origin of request rules that still apply */
	const char *denied;  /* after an allow: the parts of it that stay denied, or NULL */
};

struct rules_edit {
	struct arena *arena;
	struct egress_rules rules;
	const char *saved_file; /* the rules that come from it may be undone too; may be NULL */
};

/* A copy of the lists, so that `rules` stays as it is. */
struct rules_edit rules_edit_begin(struct arena *arena, const struct egress_rules *rules,
				   const char *saved_file);
/* Fails, naming the rule, where the grant would have no effect. */
int rules_edit_allow(struct rules_edit *edit, struct rule_change *change, struct err *err);
void rules_edit_revoke(struct rules_edit *edit, struct rule_change *change);

/* Reads a host, or with `is_port` a [HOSTPORT:]PORT. */
int rule_change_parse(struct arena *arena, const char *text, bool is_port,
		      struct rule_change *change, struct err *err);
/* The text that parses to it again. */
const char *rule_change_value(struct arena *arena, const struct rule_change *change);
/* As on the command line: "x.com:22" or "--host-port 5432". */
const char *rule_change_text(struct arena *arena, const struct rule_change *change);
/* The origin of the rule that it makes: "hutch allow x.com:22". */
const char *rule_change_origin(struct arena *arena, const struct rule_change *change, bool grants);
/* Reads such an origin back; false for any other. */
bool rule_change_of_origin(struct arena *arena, const char *origin, struct rule_change *change,
			   bool *grants);
/* Whether a denial is one of `hutch revoke`, live or saved, and if so what it denies. */
bool rule_is_revoke(struct arena *arena, const char *origin, struct target *target, bool *saved);
