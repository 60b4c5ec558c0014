/* What `diff`, `apply`, `discard` and `undo` share: their arguments, the store, and listings. */
#pragma once

#include <jansson.h>

#include "changes/edits/store.h"
#include "cli/arguments.h"
#include "cli/commands.h"

#define CHANGES_BRIEF_LINES 20 /* of a listing that is said in passing */

struct changes_request {
	struct arguments arguments; /* --json, --help and the verb's own flags */
	const char *name;           /* NULL for none, and for "." */
	strings paths;              /* absolute; no link in the project has been followed */
};

/* Reads `[NAME] [OPTIONS] [-- PATH...]`. A failure is one of usage, for arguments_refuse(). */
int changes_read_request(const struct context *context, char **args,
			 struct changes_request *request, struct err *err);
/*
 * Opens and locks the store that the request is about: that of the sandbox or run with its name,
 * else the nearest at or above the current directory. Gives 1; or 0 if it has no name and there is
 * no store, which `err` then explains; or -1, also for a PATH outside the project. The caller
 * compares the name with the stage's or a point's, and calls store_close().
 */
int changes_open_store(const struct context *context, struct changes_request *request,
		       struct store *store, struct err *err);

/* "added", "deleted", "modified", "mode" or "replaced", the last by something of another type. */
const char *changes_kind(const struct edit *edit);
/* As in "2 added, 1 modified, and changes to .git", or "no changes". */
const char *changes_tally(struct arena *arena, const struct project *project,
			  const edit_list *edits);
/*
 * Escaped lines: the edits that have a `risk`, those with a `conflict`, the rest, and a summary of
 * those in git directories. Past `max_lines` the rest are folded by directory, and with zero they
 * are left out; the flagged never are.
 */
strings changes_lines(struct store *store, const struct project *project, const edit_list *edits,
		      size_t max_lines);

/* "path", "change", "type", "old_mode", "new_mode", "risk" and "conflict". */
json_t *changes_edit_json(struct arena *arena, const struct project *project,
			  const struct edit *edit);
/*
 * An object, to which a verb can add: "workspace", "files" in the order of the lines and never
 * folded, and "git" with the summary.
 */
json_t *changes_json(struct store *store, const struct project *project, const edit_list *edits);
