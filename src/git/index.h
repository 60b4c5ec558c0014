/* The paths in a git index, read without running git. */
#pragma once

#include "base/file.h"

#define GIT_INDEX_MAX_BYTES ((size_t)1 << 30)

typedef void git_index_visitor(void *context, const char *path, bool submodule);

/*
 * Visits each entry of versions 2 to 4. `shared` is set to the file that holds the rest of a split
 * index, or NULL. False when the bytes are no such index.
 */
bool git_index_parse(struct arena *arena, const struct bytes *index, size_t hash_bytes,
		     git_index_visitor *visit, void *context, const char **shared);

/* The same for a git directory, split or not. A directory without an index has no entries. */
bool git_index_visit(const char *git_dir, git_index_visitor *visit, void *context);
