/* Builds the sandbox's file tree from a list of mounts. */
#pragma once

#include "wire/channel.h"
#include "wire/spec.h"

struct tree {
	const struct sandbox_spec *spec;
	int *fds;            /* of each mount that others hang from, else -1 */
	bool *vacant;        /* for each guard: nothing was there at the last look */
	int store;           /* a covered directory that backs scratch space, files and masks */
	int workspace;       /* an image's workspace root */
	int config;          /* a writable mount of MOUNT_CONFIG, attached nowhere; or -1 */
	int root, proc, pts; /* made before the spec arrives */
};

/* What needs no spec, and so can be done while the keeper plans. */
int tree_begin(struct tree *tree, struct err *err);

/* Leaves the tree at `fds[0]`, with its private space still writable. */
int tree_build(struct arena *arena, const struct sandbox_spec *spec, struct tree *tree,
	       enum failure *failure, struct err *err);

/* Seals the tree, and makes it the root of every process in the namespace. */
int tree_enter(struct tree *tree, struct err *err);

/* Where `op` goes, from the mount that it hangs from. */
const char *tree_relative_path(const struct tree *tree, const struct mount_op *op);
/* Mounts on `name` in `point`, and gives the mount. A guard takes "" and the very file. */
int tree_attach(const struct tree *tree, const struct mount_op *op, int point, const char *name);
