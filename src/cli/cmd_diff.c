/* hutch diff: shows what is staged, or what a run changed in place. */
#include "base/text.h"
#include "changes/diff/patch.h"
#include "changes/history/history.h"
#include "changes/judge/judge.h"
#include "changes/stage/stage.h"
#include "cli/changes.h"
#include "cli/diff_view.h"
#include "cli/explain.h"
#include "cli/pager.h"
#include "cli/say.h"

struct subject {
	struct diff_view view;
	const char *source, *name; /* NULL when there is nothing */
	const char *absence;       /* what to say if there is nothing to show */
};

static int print_help(void)
{
	printf("Usage: hutch diff [NAME] [--stat] [--json] [-- PATH...]\n"
	       "\n"
	       "Shows what runs under --review have staged; if nothing is, what the last run\n"
	       "under --checkpoint changed. It works while the sandbox runs. Without NAME, or\n"
	       "with `.`, it is about the workspace that holds the current directory.\n"
	       "\n"
	       "      --stat  Count the changed lines of each file\n"
	       "      --json  List the files, with those counts, as JSON\n"
	       "\n"
	       "Lines that start with # come first: the files that can make the host run code,\n"
	       "conflicts with your own edits, and what happened in .git. In a pipe or a file\n"
	       "the rest is a patch for `git apply`, binary files included, of up to %zu MiB\n"
	       "each. A terminal gets colour (unless NO_COLOR is set), a pager (HUTCH_PAGER,\n"
	       "PAGER or less), and control characters as \\xNN.\n"
	       "\n"
	       "Examples:\n"
	       "  hutch diff -- src\n"
	       "  hutch diff > agent.patch\n",
	       PATCH_FILE_MAX_BYTES >> 20);
	return 0;
}

static bool is_meant(const struct changes_request *request, const char *name)
{
	return !request->name || (name && text_equal(request->name, name));
}

static int read_stage(const struct changes_request *request, struct subject *subject,
		      struct err *err)
{
	struct diff_view *view = &subject->view;
	struct store *store = view->store;
	struct stage stage;
	int found = stage_open(store, false, &stage, err);

	if (found <= 0)
		return found;

	const char *name = arena_strdup(store->arena, stage.name ?: "");
	int result = is_meant(request, name) ? stage_edits(&stage, &view->edits, err) : 0;
	stage_close(&stage);
	if (result < 0 || judge_git(store, &view->project, DIRECTION_APPLY, &view->edits, err) < 0)
		return -1;
	if (view->edits.len) {
		subject->source = "review";
		subject->name = name;
		view->title = arena_printf(store->arena, "staged by %s", name);
	}
	return view->edits.len > 0;
}

static int read_run(const struct point *point, struct subject *subject, struct err *err)
{
	struct diff_view *view = &subject->view;
	struct arena *arena = view->store->arena;

	subject->source = "checkpoint";
	subject->name = point->name;
	subject->absence = arena_printf(arena, "%s has changed nothing", point->name);
	view->project = point->project;
	view->title = arena_printf(arena, "changed in place by %s, %s %s", point->name,
				   point->ended_ms ? "which started" : "running since",
				   explain_time(arena, point->began_ms));
	return history_edits(view->store, point, &view->edits, err);
}

/* An older run would show as changes what has since been undone, or built upon. */
static int read_history(const struct changes_request *request, struct subject *subject,
			struct err *err)
{
	struct store *store = subject->view.store;
	point_list points = { 0 };

	if (history_list(store, &points, err) < 0)
		return -1;
	vec_each(point, &points) {
		if (!is_meant(request, point->name))
			continue;
		if (point->kind == POINT_RUN)
			return read_run(point, subject, err);
		subject->absence = arena_printf(
			store->arena, "nothing is staged, and the last change was `hutch %s`",
			point->kind == POINT_APPLY ? "apply" : "undo");
		break;
	}
	return 0;
}

/* Risks are judged among all edits, since one can make another dangerous. */
static int read_subject(const struct changes_request *request, struct subject *subject,
			struct err *err)
{
	struct diff_view *view = &subject->view;
	struct store *store = view->store;

	view->project = store->project;
	subject->absence = "nothing is staged, and there is no run to undo";

	int staged = read_stage(request, subject, err);
	if (staged < 0 || (!staged && read_history(request, subject, err) < 0) ||
	    judge_risks(store, &view->edits, err) < 0)
		return -1;
	if (request->paths.len && view->edits.len) {
		view->edits = edits_select(store->arena, &view->edits, &request->paths);
		subject->absence = "nothing has changed at those paths";
	}
	view->flags = changes_lines(store, &view->project, &view->edits, 0);
	return 0;
}

static bool has_news(const struct diff_view *view)
{
	vec_each(edit, &view->edits)
		if (!judge_is_git(&view->project, edit->path))
			return true;
	return view->flags.len;
}

static void show_json(struct subject *subject)
{
	json_t *all = diff_view_json(&subject->view);

	json_object_set_new(all, "source", say_json_text(subject->source));
	json_object_set_new(all, "name", say_json_text(subject->name));
	say_json(all);
}

static void show_text(const struct context *context, struct diff_view *view, bool stat)
{
	struct pager pager = pager_start(context);

	view->out = pager.out;
	view->terminal = isatty(STDOUT_FILENO);
	view->colour = view->terminal && !*(getenv("NO_COLOR") ?: "") &&
		       !text_equal(getenv("TERM") ?: "dumb", "dumb");
	view->title = arena_printf(context->arena, "%s: %s", view->title,
				   changes_tally(context->arena, &view->project, &view->edits));
	if (stat)
		diff_view_stat(view);
	else
		diff_view_patch(view);
	pager_finish(&pager);
}

static int show(const struct context *context, const struct arguments *arguments,
		struct subject *subject)
{
	if (arguments->json)
		show_json(subject);
	else if (has_news(&subject->view))
		show_text(context, &subject->view, arguments->stat);
	else
		say("%s", subject->absence);
	vec_each(failure, &subject->view.failures)
		say("%s", *failure);
	return subject->view.failures.len ? STATUS_FAILED : 0;
}

int cmd_diff(const struct context *context, char **args)
{
	struct store store = { .arena = context->arena };
	struct subject subject = { .view.store = &store };
	struct changes_request request;
	struct err err;

	if (changes_read_request(context, args, &request, &err) < 0)
		return arguments_refuse(context, &err);
	if (request.arguments.help)
		return print_help();

	int found = changes_open_store(context, &request, &store, &err);
	if (found < 0)
		return arguments_failed(&request.arguments, &err);
	if (!found) {
		subject.view.project.root = context->workspace.root ?: context->host.cwd;
		subject.absence = err.text;
		return show(context, &request.arguments, &subject);
	}

	int result = read_subject(&request, &subject, &err);
	/* A reader takes their time, and a run that ends meanwhile must not wait for the store. */
	store_unlock(&store);

	int status = result < 0 ? arguments_failed(&request.arguments, &err)
				: show(context, &request.arguments, &subject);
	store_close(&store);
	return status;
}
