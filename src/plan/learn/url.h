/* The URLs of registries, and the logins in them. */
#pragma once

#include "base/arena.h"
#include "base/buf.h"

/* Both are NULL where there is none. */
struct login {
	const char *user, *password;
};

struct url {
	const char *scheme;    /* lower case, with any prefix such as "sparse+" */
	struct login login;    /* decoded */
	const char *authority; /* HOST[:PORT], as written and unchecked */
	const char *rest;      /* from the first "/", "?" or "#" */
};

/* False unless the text is SCHEME://AUTHORITY..., in visible characters. */
bool url_parse(struct arena *arena, const char *text, struct url *url);
const char *url_text(struct arena *arena, const struct url *url);
/* Whether the scheme is `transport` or ends in "+" and that. */
bool url_goes_by(const struct url *url, const char *transport);
/* Adds any text to `out`, less what may be the login of a URL in it, however malformed. */
void url_strip_logins(struct buf *out, const char *text);
