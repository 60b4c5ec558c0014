/* The rules that `hutch allow --save` and `hutch revoke --save` keep for a repository. */
#pragma once

#include "cli/commands.h"
#include "policy/entry.h"

struct saved {
	const char *path;
	int dir; /* locked */
	struct egress_rules rules;
};

/* `dir` is a repository's state directory. No file adds nothing. */
int saved_load(struct arena *arena, const char *dir, entries *list, struct err *err);

/* Reads the rules, and keeps other writers out until saved_close(). */
int saved_open(const struct context *context, const char *dir, struct saved *saved,
	       struct err *err);
/* The file's text for these rules. */
const char *saved_text(struct arena *arena, const struct egress_rules *rules);
int saved_replace(const struct saved *saved, const char *text, struct err *err);
void saved_close(struct saved *saved);

/* Adds an entry of allow, deny or host-port to `rules`; false for any other. */
bool saved_add_entry(struct arena *arena, const struct entry *entry, struct egress_rules *rules);
