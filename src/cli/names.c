/* Finds sandboxes by their records, definitions and trails, in the caller's own state directory. */
#include "cli/names.h"

#include "base/scope.h"
#include "base/text.h"
#include "cli/explain.h"
#include "cli/say.h"
#include "driver/remote/note.h"
#include "policy/value.h"
#include "sandbox/definition.h"
#include "sandbox/record.h"
#include "sandbox/state.h"
#include "sandbox/trail.h"

static const struct choice {
	bool throwaway, stopped, ended; /* what counts, besides a lasting sandbox that runs */
	bool sole;                      /* one that runs goes first, and several are refused */
	const char *none;               /* said of a workspace */
} choices[] = {
	[CHOOSE_SOLE_RUNNING] = { .throwaway = true, .sole = true, .none = "sandbox is running" },
	[CHOOSE_NEWEST] = { true, true, true, .none = "sandbox is running" },
	[CHOOSE_LASTING_RUNNING] = { .sole = true, .none = "named or reused sandbox is running" },
	[CHOOSE_PRESENT] = { true, true, .none = "sandbox is running or stopped" },
	[CHOOSE_SOLE_PRESENT] = { true, true, .sole = true,
				  .none = "sandbox is running or stopped" },
	[CHOOSE_LASTING] = { .stopped = true, .none = "sandbox was created" },
};

int name_check(const char *name, struct err *err)
{
	uint64_t unused;

	if (text_equal(name, NAME_HERE) || value_name(name, &unused, err) == 0)
		return 0;
	return fail_context(err, "NAME");
}

void name_say_choices(const struct named *found)
{
	if (found->running.len > 1)
		vec_each(one, &found->running)
			say("  %s", *one);
}

const char *name_state(const struct named *named)
{
	if (named->detached)
		return "detached";
	return named->record >= 0 ? "running" : named->lasting ? "stopped" : "ended";
}

const char *name_describe(struct arena *arena, const struct named *named)
{
	return arena_printf(arena, "%s (%s%s%s %s, %s)", named->name, named->program,
			    *named->program ? ", " : "",
			    named->lasting && named->record < 0 ? "created" : "started",
			    explain_time(arena, named->started_ms), name_state(named));
}

void named_close(struct named *named)
{
	close_fd(&named->record);
}

static void add_details(const struct context *context, struct named *found)
{
	struct arena *arena = context->arena;
	struct trail_header header = { "", "", 0 };
	struct definition definition;
	struct err unused;

	if (!found->lasting)
		trail_read_header(arena, trail_path(arena, &context->host, found->name), &header);
	found->workspace = header.workspace;
	found->program = header.program;
	found->started_ms = header.started_ms;
	if (found->record >= 0) {
		struct record_summary summary = record_summarise(arena, found->record);

		found->workspace = summary.workspace;
		found->repository_dir = summary.repository_dir;
		found->started_ms = summary.started_ms;
		found->image = summary.image;
	}
	if (found->lasting && !*found->workspace &&
	    definition_load(arena, &context->host, found->name, &definition, &unused) == 0) {
		found->workspace = definition_workspace(arena, &definition);
		found->repository_dir = definition.repository_dir;
		found->started_ms = definition.created_ms;
	}
}

/* Whether a sandbox of this name is one that the verb applies to. */
static bool look_up(const struct context *context, const char *name, enum name_choice choice,
		    struct named *found)
{
	const struct choice *counts = &choices[choice];
	const struct host *host = &context->host;
	autoclose int record = record_open_live(host, name);
	bool lasting = definition_exists(host, name);

	if (record >= 0 ? !lasting && !counts->throwaway
	    : lasting   ? !counts->stopped
		      : !counts->ended || access(trail_path(context->arena, host, name), F_OK) < 0)
		return false;
	/* It is being created, and may yet come to nothing. */
	if (record >= 0 && !lasting && definition_is_claimed(host, name))
		return false;
	*found = (struct named){ name, "", "", "", .record = move_fd(&record), .lasting = lasting };
	found->detached = found->record < 0 && lasting &&
			  remote_note_outlives_keeper(definition_dir(context->arena, host, name));
	return true;
}

static strings candidates(const struct context *context, enum name_choice choice)
{
	struct arena *arena = context->arena;
	strings names = record_names(arena, &context->host), more[2] = { 0 };

	if (choices[choice].stopped)
		more[0] = definition_dir_names(arena, &context->host);
	if (choices[choice].ended)
		more[1] = trail_names(arena, &context->host);
	array_each(list, more)
		vec_each(name, list)
			strings_add(arena, &names, *name);
	return names;
}

strings names_present(const struct context *context)
{
	strings all = candidates(context, CHOOSE_PRESENT), names = { 0 };

	vec_each(name, &all) {
		autonamed struct named one = NAMED_NONE;

		if (look_up(context, *name, CHOOSE_PRESENT, &one))
			vec_push(context->arena, &names, *name);
	}
	strings_sort(&names);
	return names;
}

static bool goes_before(const struct named *one, const struct named *other, enum name_choice choice)
{
	bool differ = other->name && (one->record >= 0) != (other->record >= 0);

	if (differ && choices[choice].sole)
		return one->record >= 0;
	if (differ && choice == CHOOSE_LASTING)
		return one->record < 0;
	return one->started_ms >= other->started_ms;
}

static void pick_here(const struct context *context, enum name_choice choice, struct named *found,
		      struct buf *running_names)
{
	const char *here = record_workspace(context->arena, &context->workspace);
	strings names = candidates(context, choice);
	strings running = { 0 };

	vec_each(name, &names) {
		autonamed struct named one = NAMED_NONE;

		if (!look_up(context, *name, choice, &one))
			continue;
		add_details(context, &one);
		if (!text_equal(one.workspace, here))
			continue;
		if (one.record >= 0) {
			vec_push(context->arena, &running, name_describe(context->arena, &one));
			buf_printf(running_names, "%s %s", running_names->len ? "," : "", *name);
		}
		if (goes_before(&one, found, choice)) {
			named_close(found);
			*found = one;
			one.record = -1;
		}
	}
	found->running = running;
}

static int fail_stopped(const struct context *context, const struct named *sandbox, struct err *err)
{
	const char *failure = definition_failure(context->arena, &context->host, sandbox->name);

	if (sandbox->detached)
		return fail(err, 0, "%s has lost its keeper; `hutch start %s` attaches a new one",
			    sandbox->name, sandbox->name);
	return fail(err, 0, "%s is stopped; `hutch start %s` starts it%s%s", sandbox->name,
		    sandbox->name, failure ? "; the cause: " : "", failure ?: "");
}

static int resolve_here(const struct context *context, enum name_choice choice, struct named *found,
			struct err *err)
{
	const char *here = record_workspace(context->arena, &context->workspace);
	autonamed struct named stopped = NAMED_NONE;
	autobuf struct buf names = { 0 };

	pick_here(context, choice, found, &names);
	if (found->running.len > 1 && choices[choice].sole)
		return fail(err, 0, "%zu sandboxes are running in %s; name one of them:%s",
			    found->running.len, here,
			    choice == CHOOSE_SOLE_RUNNING ? "" : buf_text(&names));
	if (found->name)
		return 1;
	if (choice == CHOOSE_LASTING_RUNNING)
		pick_here(context, CHOOSE_LASTING, &stopped, &names);
	if (stopped.name)
		fail_stopped(context, &stopped, err);
	else
		err_set(err, 0, "no %s in %s%s", choices[choice].none, here,
			choice == CHOOSE_NEWEST ? ", and none that ran there used the network"
						: "");
	return 0;
}

static int explain_absence(const struct context *context, const char *name, enum name_choice choice,
			   struct err *err)
{
	autonamed struct named other = NAMED_NONE;

	if (look_up(context, name, CHOOSE_PRESENT, &other))
		return other.lasting
			       ? fail_stopped(context, &other, err)
			       : fail(err, 0,
				      "%s is a throwaway run, which takes no further commands; "
				      "`hutch create` makes a sandbox that does",
				      name);

	strings names = names_present(context);
	const char *nearest = text_nearest(name, &names);
	return fail(err, 0, "no sandbox named %s %s; %s%s", name,
		    choice == CHOOSE_SOLE_RUNNING ? "is running"
		    : choice == CHOOSE_NEWEST     ? "is running, or has left an audit trail"
						  : "exists",
		    nearest ? arena_printf(context->arena, "the nearest is %s, and ", nearest) : "",
		    nearest || choice == CHOOSE_NEWEST ? "`.` stands for this workspace's"
		    : choices[choice].throwaway        ? "`hutch ls` lists them"
						       : "`hutch create` makes one");
}

int name_resolve(const struct context *context, const char *name, enum name_choice choice,
		 struct named *found, struct err *err)
{
	*found = NAMED_NONE;
	if (state_check(&context->host, err) < 0 || name_check(name, err) < 0)
		return -1;
	if (text_equal(name, NAME_HERE))
		return resolve_here(context, choice, found, err);
	if (!look_up(context, name, choice, found)) {
		explain_absence(context, name, choice, err);
		return 0;
	}
	if (choice != CHOOSE_LASTING_RUNNING)
		add_details(context, found);
	return 1;
}
