/* What may leave a sandbox, as data. The planner makes it, and the keeper hands it to the gate. */
#pragma once

#include "egress/target.h"
#include "wire/codec.h"

struct query_rule {
	const char *key;
	strings globs; /* any of them */
};

/* An empty method or path matches all. */
struct request_rule {
	const char *method, *path;
	VEC(struct query_rule) query;
	const char *origin;
};

typedef VEC(struct request_rule) request_rules;

/* One --allow, or one endpoint of network_policies. Zeroed but for its target, a plain tunnel. */
struct endpoint {
	struct target target;
	const char *origin; /* names the rule: "--allow x.com", "github_api at FILE:LINE:COLUMN" */
	bool limits_programs;
	strings programs; /* globs */
	VEC(struct network) allowed_ips;

	bool inspected; /* the rest counts only with this */
	bool audit, allow_encoded_slash;
	const char *path;    /* a glob that chooses among the endpoints of one host, or empty */
	request_rules rules; /* `access` is spelt out as these */
	request_rules deny_rules;
	bool skip_tls; /* never terminate TLS here, not even for a secret */
};

struct denial {
	struct target target;
	const char *origin;
};

struct secret {
	const char *name, *placeholder, *value;
	VEC(struct target) targets;
	bool only_fetches; /* see request_only_fetches() */
};

struct egress_rules {
	VEC(struct endpoint) endpoints;
	VEC(struct denial) denials;
	VEC(struct secret) secrets;
	strings secret_headers; /* lower case; those beyond the usual ones */
	port_pairs host_ports;  /* --host-port */
};

void egress_rules_codec(struct codec *codec, struct egress_rules *rules);
/* Whether any TLS may have to be terminated. */
bool egress_rules_need_authority(const struct egress_rules *rules);
/* Whether some address is allowed as such, so that traffic need not begin with a lookup. */
bool egress_rules_allow_addresses(const struct egress_rules *rules);

/* NAME@HOST[:PORT][,...]. Fills in all but the value. */
int secret_parse(struct arena *arena, const char *text, struct secret *secret, struct err *err);
/* The same in every run, as programs store it. No placeholder is part of another. */
const char *secret_placeholder(struct arena *arena, const char *name);
