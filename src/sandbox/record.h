/*
 * A run's record in the state directory: it reserves the name, and tells the next command what to
 * clear up if the keeper is killed.
 */
#pragma once

#include "changes/changes.h"

struct record {
	const char *name; /* NULL until it is created */
	int runs;         /* the directory */
	int file;         /* locked while the keeper lives */
	int sandbox_lock; /* for the supervisor to hold while any process lives */
	const char *cgroup;
	struct baseline baseline;
};

/* Where a run of this name may keep private files. */
const char *record_run_dir(struct arena *arena, const struct host *host, const char *name);

int record_create(const struct host *host, const char *name, struct record *record,
		  struct err *err);
int record_save(struct record *record, struct err *err);
/* Removes what the run left, and the record too unless `unsettled`. */
void record_finish(struct record *record, bool unsettled);

/* The baselines of the sandboxes that are running. */
baseline_list records_running(struct arena *arena, const struct record *own);
/* Repairs and clears up behind runs whose keeper is gone. */
int records_recover(const struct host *host, struct change_log *log, struct err *err);
