/* One YAML document as a tree of bounded size, which knows nothing of policies. */
#pragma once

#include "base/err.h"
#include "base/file.h"

/* These hold with every alias expanded, so a walk of the tree needs no limits of its own. */
enum {
	DOCUMENT_BYTES_MAX = 1 << 20,
	DOCUMENT_DEPTH_MAX = 32,
	DOCUMENT_NODES_MAX = 100000,
	DOCUMENT_KEYS_MAX = 1024, /* in one mapping */
	DOCUMENT_ANCHORS_MAX = 256,
};

enum node_kind {
	NODE_NULL,
	NODE_SCALAR,
	NODE_LIST,
	NODE_MAP,
};

struct node {
	enum node_kind kind;
	const char *text; /* of a scalar, or how a null was spelt; NULL otherwise */
	size_t line, column;
	VEC(const struct node *)
	children; /* in a map, distinct keys with text alternate with values */
};

/* An empty file gives a null. Failures start with "NAME:LINE:COLUMN". */
int document_parse(struct arena *arena, const char *name, struct bytes bytes,
		   const struct node **root, struct err *err);
