/* Logins in the format of ~/.netrc, which apt's auth.conf has too. */
#pragma once

#include "plan/learn/mirror.h"

struct netrc_entry {
	const char *machine;
	struct login login;
	struct source source;
};

/* Without a `default` entry: a login goes only to a host that it names. */
struct netrc {
	VEC(struct netrc_entry) entries;
};

/* Adds the entries of a file, if it is there and to be believed. */
void netrc_read(struct lesson *lesson, const char *path, struct netrc *netrc);
/* $NETRC, or ~/.netrc. */
struct netrc netrc_of_user(struct lesson *lesson);
const struct netrc_entry *netrc_find(const struct netrc *netrc, const struct mirror *mirror);
/* Appends an entry, unless its login is empty or would need quoting. */
void netrc_write(struct buf *out, const char *machine, struct login login);
