/* From the NAME on a command line to the sandbox that it stands for. */
#pragma once

#include <stdint.h>

#include "cli/commands.h"

#define NAME_HERE "." /* a sandbox of the current workspace */

/* Which sandboxes a verb applies to, and which of them NAME_HERE picks. */
enum name_choice {
	CHOOSE_SOLE_RUNNING, /* for a verb that changes something: several are refused */
	CHOOSE_NEWEST,       /* running, stopped, or ended with a trail */
	/* A named or reused one that runs. Given a name, only `name` and `record` are filled in. */
	CHOOSE_LASTING_RUNNING,
	CHOOSE_PRESENT,      /* running or stopped */
	CHOOSE_SOLE_PRESENT, /* the same, but one that runs goes first, and several are refused */
	CHOOSE_LASTING,      /* a named or reused one; one that is stopped goes first */
};

struct named {
	const char *name;
	const char *workspace, *program; /* empty when unknown */
	const char *repository_dir;      /* empty once it has ended */
	const char *image;               /* only while it runs; NULL or empty for none */
	uint64_t started_ms;
	int record;      /* open while it runs, else -1 */
	bool lasting;    /* it has a definition */
	bool detached;   /* it has no keeper, but its pod was never stopped */
	strings running; /* for NAME_HERE, even on failure: a name_describe() of each that runs here
			  */
};

#define NAMED_NONE ((struct named){ .record = -1 })

int name_check(const char *name, struct err *err);
/* Gives 1; or 0 when there is none, which `err` then explains; or -1 when there are several. */
int name_resolve(const struct context *context, const char *name, enum name_choice choice,
		 struct named *found, struct err *err);
/* After a refusal of several: one line for each. */
void name_say_choices(const struct named *found);
/* Those that run or are stopped, sorted. */
strings names_present(const struct context *context);
/* "running", "stopped" or "ended". */
const char *name_state(const struct named *named);
/* As in "box (make, started 2025-01-31 09:30:00, running)". Still to be escaped. */
const char *name_describe(struct arena *arena, const struct named *named);
void named_close(struct named *named);

#define autonamed __attribute__((cleanup(named_close)))
