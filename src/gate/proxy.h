/* The host's own HTTP proxy, as its variables describe it. */
#pragma once

#include "egress/decide.h"

struct proxy {
	const char *variable; /* that named it */
	const char *problem;  /* why it cannot be used, or NULL */
	const char *name;     /* NULL for one that is given by its address */
	struct address address;
	uint32_t port;
	const char *authorization; /* or NULL */
};

/* NULL for an empty `url`. */
const struct proxy *proxy_parse(struct arena *arena, const char *variable, const char *url);
/* Whether a NO_PROXY list has the flow go directly. */
bool proxy_is_bypassed(const char *no_proxy, const struct flow *flow);
