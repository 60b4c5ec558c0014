/* What the readers of a policy file share: places, and the shapes that a node may have. */
#pragma once

#include "policy/document.h"
#include "policy/entry.h"

struct loader {
	struct arena *arena;
	const char *name;
	enum policy_layer layer;
	entries *list;
	struct err *err;
};

/* The keys of one kind of mapping. Both lists end with NULL. */
struct shape {
	const char *what;
	const char *const *keys;
	const char *const *unenforced; /* refused unless they are empty or false; may be NULL */
};

typedef VEC(const struct node *) nodes;

/* "FILE:LINE:COLUMN" */
const char *loader_place(const struct loader *loader, const struct node *node);
const char *node_describe(const struct node *node);

#define refuse(loader, node, format, ...) \
	fail((loader)->err, 0, "%s: " format, loader_place(loader, node), ##__VA_ARGS__)
/* Puts the place and the key before a failure that a parser recorded. */
#define refuse_value(loader, node, key) \
	fail_context((loader)->err, "%s: %s", loader_place(loader, node), key)

int loader_check_unenforced(const struct loader *loader, const struct node *key,
			    const struct node *value);
/* Checks that a node is a mapping with only the keys of `shape`. */
int loader_check_shape(const struct loader *loader, const struct node *map,
		       const struct shape *shape);
/* Checks that the value of `key` is a single one. */
int loader_check_text(const struct loader *loader, const struct node *node, const char *key);

/* The value of a key, or NULL. */
const struct node *node_get(const struct node *map, const char *key);
/* The items of a list. Anything else stands for a list of one, and NULL or a null for none. */
nodes node_items(struct arena *arena, const struct node *node);
