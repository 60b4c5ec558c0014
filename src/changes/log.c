/*
 * The list of changes. A sandbox chooses how many there are and what they say, so both are capped.
 */
#include "base/text.h"
#include "changes/changes.h"

#define ENTRIES_MAX 1000

void change_log_add(struct change_log *log, enum change_kind kind, const char *path,
		    const char *detail)
{
	autoarena struct arena scratch = { 0 };

	if (detail)
		detail = arena_printf(&scratch, "%.1000s", detail);
	vec_each(known, &log->entries)
		if (known->kind == kind && text_equal(known->path, path) &&
		    text_equal(known->detail ? known->detail : "", detail ? detail : ""))
			return;
	if (log->entries.len == ENTRIES_MAX)
		log->omitted++;
	else
		vec_push(log->arena, &log->entries,
			 (struct change){ kind, arena_strdup(log->arena, path),
					  detail ? arena_strdup(log->arena, detail) : NULL });
}

const char *change_kind_name(enum change_kind kind)
{
	static const char *const names[] = {
		[CHANGE_CREATED] = "created",   [CHANGE_MODIFIED] = "modified",
		[CHANGE_REMOVED] = "removed",   [CHANGE_REVERTED] = "reverted",
		[CHANGE_RESTORED] = "restored", [CHANGE_VANISHED] = "vanished",
	};

	return names[kind];
}

const char *change_describe(struct arena *arena, const struct change *change)
{
	switch (change->kind) {
	case CHANGE_REVERTED:
		return arena_printf(
			arena,
			"reverted a change to %s that could make git on the host run a program: %s",
			change->path, change->detail);
	case CHANGE_RESTORED:
		return arena_printf(arena,
				    "%s was replaced from outside and was briefly unguarded; its "
				    "protection is restored",
				    change->path);
	case CHANGE_VANISHED:
		return arena_printf(arena,
				    "%s lost its protection and is gone: it was removed from "
				    "outside, or moved away as it was replaced",
				    change->path);
	case CHANGE_REMOVED:
		return arena_printf(arena, "%s was removed during the run", change->path);
	default:
		if (change->detail)
			return arena_printf(arena,
					    "%s can make git on the host run a program, and was "
					    "left as it is: %s",
					    change->path, change->detail);
		return arena_printf(arena,
				    "%s was %s during the run and can make the host run code; read "
				    "it before it is used",
				    change->path, change_kind_name(change->kind));
	}
}
