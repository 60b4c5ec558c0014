/* Users and groups, as the files passwd and group list them. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "base/arena.h"

struct account {
	const char *name; /* NULL if there is no such account */
	uint32_t id;
	uint32_t gid;     /* of a user; 0 where the line has none */
	const char *home; /* of a user; NULL where the line has none */
};

bool account_read_id(const char *text, uint32_t *id);

/* The text of such a file; "" when it cannot be read. */
const char *accounts_text(struct arena *arena, const char *path);

/* In that text, the first that has `name`, or without a name `id`. */
struct account accounts_find(struct arena *arena, const char *accounts, const char *name,
			     uint32_t id);

/* A user's home by the text of the host's passwd, or else by its name services; or NULL. */
const char *accounts_home(struct arena *arena, const char *passwd, uint32_t uid);
