/* hutch undo: reverses an apply, a checkpointed run or another undo. */
#include "base/path.h"
#include "base/text.h"
#include "cli/carry_out.h"
#include "cli/explain.h"
#include "cli/say.h"
#include "sandbox/definition.h"
#include "sandbox/event_json.h"

static const char help[] =
	"Usage: hutch undo [NAME] [--point N] [--json] [-- PATH...]\n"
	"       hutch undo [NAME] --list [--json]\n"
	"\n"
	"Reverses the last `hutch apply` or run under --checkpoint: all of it, or the\n"
	"last that changed something at or below each PATH. Files that you have made or\n"
	"changed since are spared. An undo is a point too, so a second one reverses the\n"
	"first.\n"
	"\n"
	"  --list     List the points, the newest first\n"
	"  --point N  Reverse that one\n"
	"\n"
	"If the workspace is gone or empty, all of it comes back. From outside it, give\n"
	"the run's NAME, or the workspace as a PATH.\n"
	"\n"
	"Examples:\n"
	"  hutch undo\n"
	"  hutch undo -- src/main.c\n"
	"  hutch undo -- ~/project\n";

static const char *const kind_names[] = {
	[POINT_RUN] = "run",
	[POINT_APPLY] = "apply",
	[POINT_UNDO] = "undo",
};

static json_t *point_json(struct arena *arena, const struct point *point, const char *tally)
{
	return json_pack(
		"{s:I, s:s, s:o, s:s, s:s?, s:s*, s:o}", "point", (json_int_t)point->number, "kind",
		kind_names[point->kind], "name", say_json_text(point->name), "began",
		explain_utc(arena, (int64_t)(point->began_ms / 1000)), "ended",
		point->ended_ms ? explain_utc(arena, (int64_t)(point->ended_ms / 1000)) : NULL,
		"changes", tally, "skipped", json_from_strings(&point->skipped));
}

static void print_point(struct arena *arena, const struct point *point, const char *tally)
{
	printf("%5ju  %-5s  %-19s  %-16s  %s\n", (uintmax_t)point->number, kind_names[point->kind],
	       point->ended_ms ? explain_time(arena, point->ended_ms) : "still running",
	       text_escape(arena, point->name ?: ""), tally);
}

/* `store` is NULL where there is none. */
static int list(const struct changes_request *request, struct store *store, struct err *err)
{
	point_list points = { 0 };
	size_t shown = 0;

	if (store && history_list(store, &points, err) < 0)
		return -1;

	json_t *json = request->arguments.json ? json_array() : NULL;
	vec_each(point, &points) {
		edit_list edits = { 0 };

		if (request->name && !text_equal(request->name, point->name ?: ""))
			continue;

		const char *tally = history_edits(store, point, &edits, err) < 0
					    ? "cannot be read"
					    : changes_tally(store->arena, &point->project, &edits);
		if (!shown++ && !json)
			printf("POINT  KIND   %-19s  %-16s  CHANGES\n", "ENDED", "NAME");
		if (json)
			json_array_append_new(json, point_json(store->arena, point, tally));
		else
			print_point(store->arena, point, tally);
	}
	if (json)
		say_json(json);
	else if (!shown)
		say("there is no undo point; `hutch apply` and runs under --checkpoint make them");
	return 0;
}

static int fail_no_point(const struct store *store, const struct undo_request *request,
			 struct err *err)
{
	if (request->paths.len)
		return fail(err, 0,
			    "no %sundo point has a change at %s; `hutch undo --list` lists them",
			    request->number || request->name ? "such " : "",
			    project_name(store->arena, &store->project, request->paths.items[0]));
	if (request->number)
		return fail(err, 0, "there is no point %ju to undo; `hutch undo --list` lists them",
			    (uintmax_t)request->number);
	return fail(err, 0,
		    "there is nothing to undo in %s; `hutch discard` drops what is only staged",
		    store->project.root);
}

static void say_skipped(const struct point *point, struct arena *arena)
{
	strings names = { 0 };

	vec_each(path, &point->skipped)
		vec_push(arena, &names, project_name(arena, &point->project, *path));
	if (names.len)
		say("the point does not cover %s",
		    text_shorten(arena, text_join(arena, &names, ", "), 400));
}

static void tell(const struct context *context, struct store *store, const struct point *point,
		 const struct choice *choice, const struct account *account)
{
	struct arena *arena = context->arena;
	const char *command =
		arena_printf(arena, "hutch undo --point %ju", (uintmax_t)point->number);
	const char *what = arena_printf(arena, "point %ju (%s, %s)", (uintmax_t)point->number,
					kind_names[point->kind], point->name);
	bool changed = choice->transaction.edits.len;

	if (changed)
		carry_out_say(arena_printf(arena, "undid %s", what), account);
	else
		say("nothing is left to undo of %s; `hutch undo --list` lists the others", what);
	if (changed && choice->whole && point->kind == POINT_APPLY)
		say("the workspace was gone, and an apply keeps only the files that it had "
		    "changed");
	say_skipped(point, arena);
	if (choice->conflicts.len) {
		say("spared:");
		carry_out_say_conflicts(store, &point->project, &choice->conflicts);
	}
	carry_out_say_held(context, store, choice, "a sandbox's change was not brought back",
			   command);
	if (!point->ended_ms)
		say("%s is still running, so your own changes since it started count as its",
		    point->name);
	if (changed && point->closed_late)
		say("the end of that run went unseen, so changes up to %s counted as its",
		    explain_time(arena, point->ended_ms));
	if (changed && point->overlapped)
		say("another run, apply or undo overlapped that run, and its changes counted too");
	if (changed && host_deleted_cwd(arena) && access(context->host.cwd, F_OK) == 0)
		say("your shell is in the directory that was removed; `cd \"$PWD\"` leads it back");
	if (changed)
		say("another `hutch undo` reverses this one");
}

/* Whoever tries again after a crash does not mean to reverse that undo, or an older point. */
static int stop_after_recovery(const struct changes_request *request, const struct store *store)
{
	if (request->arguments.json)
		say_json(json_pack("{s:o, s:[], s:[], s:[], s:[], s:n, s:n}", "workspace",
				   say_json_text(store->project.root), "files", "git", "spared",
				   "held", "point", "undone"));
	else
		say("that counts as this undo; `hutch undo --list` shows what another would "
		    "reverse");
	return 0;
}

static int undo(const struct context *context, const struct changes_request *request,
		uint64_t number, struct store *store, struct err *err)
{
	const struct undo_request wanted = { request->name, number, request->paths };
	struct account account;
	struct choice choice;
	struct point point;
	int settled = carry_out_settle(store, err);

	if (settled < 0)
		return -1;
	if (!number && (settled || strings_contain(&context->reversed, store->project.root)))
		return stop_after_recovery(request, store);

	int found = choose_undo(store, &wanted, &point, &choice, err);
	if (found <= 0)
		return found < 0 ? -1 : fail_no_point(store, &wanted, err);
	/* A named sandbox may stay for weeks, and is mostly idle. A command is at work. */
	if (!point.ended_ms && !definition_exists(&context->host, point.name))
		return fail(
			err, 0,
			"%s is still running, and would go on changing the files; let it end, or "
			"end it with `hutch stop %s`",
			point.name, point.name);
	if (carry_out(store, &choice, request->arguments.json ? "spared" : NULL, &account, err) < 0)
		return -1;
	if (!account.json) {
		tell(context, store, &point, &choice, &account);
		return 0;
	}
	json_object_set_new(account.json, "undone", point_json(context->arena, &point, NULL));
	say_json(account.json);
	return 0;
}

static int read_number(const struct changes_request *request, uint64_t *number, struct err *err)
{
	const strings *points = &request->arguments.points;

	*number = 0;
	if (request->arguments.list && (points->len || request->paths.len))
		return fail(err, 0, "--list takes neither --point nor a PATH");
	if (points->len > 1)
		return fail(err, 0, "--point is given twice; undo one point at a time");
	if (points->len && (!text_to_u64(points->items[0], number) || !*number))
		return fail(err, 0, "--point takes a number from `hutch undo --list`, not '%.100s'",
			    points->items[0]);
	return 0;
}

/* A workspace that is gone cannot be entered, so the first PATH may say which one is meant. */
static int open_store(const struct context *context, struct changes_request *request,
		      struct store *store, struct err *err)
{
	struct context there = *context;
	struct err unused;
	int found = changes_open_store(context, request, store, err);

	if (found > 0 || request->name || !request->paths.len)
		return found;
	there.host.cwd = path_resolve_partly(context->arena, request->paths.items[0]);
	there.workspace.root = NULL;
	if (changes_open_store(&there, request, store, &unused) <= 0)
		return found;
	store->host = &context->host;
	return 1;
}

int cmd_undo(const struct context *context, char **args)
{
	struct changes_request request;
	struct store store;
	struct err err;
	uint64_t number;

	if (changes_read_request(context, args, &request, &err) < 0 ||
	    read_number(&request, &number, &err) < 0)
		return arguments_refuse(context, &err);
	if (request.arguments.help) {
		fputs(help, stdout);
		return 0;
	}

	int result = open_store(context, &request, &store, &err);
	if (result > 0) {
		result = request.arguments.list ? list(&request, &store, &err)
						: undo(context, &request, number, &store, &err);
		store_close(&store);
	} else if (result == 0 && request.arguments.list) {
		result = list(&request, NULL, &err);
	} else if (result == 0) {
		result = fail(
			&err, 0,
			"there is nothing to undo in %s: `hutch apply` and runs under "
			"--checkpoint make undo points; for a workspace that is gone, give its "
			"path after `--`",
			context->workspace.root ?: context->host.cwd);
	}
	return result < 0 ? arguments_failed(&request.arguments, &err) : 0;
}
