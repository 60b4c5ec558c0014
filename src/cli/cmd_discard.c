/* hutch discard: drops what --review has staged. It never touches the workspace. */
#include "base/path.h"
#include "base/text.h"
#include "changes/history/history.h"
#include "changes/stage/stage.h"
#include "cli/carry_out.h"
#include "cli/say.h"

static const char help[] =
	"Usage: hutch discard [NAME] [--json] [-- PATH...]\n"
	"\n"
	"Drops the changes that runs under --review have staged: all, or those at and\n"
	"below each PATH. The workspace is not touched, and the next run sees its files\n"
	"there again. What is discarded is gone for good; `hutch diff` shows it\n"
	"beforehand.\n";

/* Made before anything is dropped, as it reads the staged files. */
static struct account account_for(struct store *store, const struct changes_request *request,
				  edit_list *edits)
{
	vec_each(edit, edits)
		edit->conflict = NULL;
	if (request->arguments.json)
		return (struct account){ .json = changes_json(store, &store->project, edits) };
	return (struct account){
		.tally = changes_tally(store->arena, &store->project, edits),
		.lines = changes_lines(store, &store->project, edits, CHANGES_BRIEF_LINES),
	};
}

static void tell(const struct account *account, const char *left)
{
	if (account->json) {
		json_object_set_new(account->json, "still_staged", json_boolean(left));
		say_json(account->json);
		return;
	}
	carry_out_say("discarded", account);
	if (left)
		say("still staged: %s", left);
}

static int check_path(struct store *store, const edit_list *edits, const char *path,
		      struct err *err)
{
	const char *name = project_name(store->arena, &store->project, path);
	bool is_staged = false;

	vec_each(edit, edits) {
		const char *below = path_below(edit->path, path);

		if (below && *below && edit->after.type != NODE_DIRECTORY &&
		    edit->after.type != NODE_ABSENT)
			return fail(err, 0,
				    "%s cannot come back while something other than a directory is "
				    "staged as %s; discard that instead",
				    name, project_name(store->arena, &store->project, edit->path));
		is_staged |= path_below(path, edit->path) != NULL;
	}
	return is_staged ? 0
			 : fail(err, 0,
				"nothing is staged at %s, so nothing was discarded; `hutch diff "
				"--stat` lists what is",
				name);
}

/* A new directory that leads to a PATH goes with it, unless something else is staged there. */
static edit_list choose(struct arena *arena, const edit_list *edits, const strings *paths)
{
	edit_list selected = edits_select(arena, edits, paths), chosen = { 0 };

	vec_each(edit, &selected) {
		const struct edit *inner = edits_find(edits, edit->path);
		const struct edit *end = edits->items + edits->len;

		while (inner < end && path_below(edit->path, inner->path) &&
		       edits_find(&selected, inner->path))
			inner++;
		if (inner == end || !path_below(edit->path, inner->path))
			vec_push(arena, &chosen, *edit);
	}
	return chosen;
}

static int discard_some(struct stage *stage, const struct changes_request *request, struct err *err)
{
	struct store *store = stage->store;
	strings paths = { 0 };
	edit_list edits;

	if (stage_edits(stage, &edits, err) < 0)
		return -1;
	vec_each(path, &request->paths)
		if (check_path(store, &edits, *path, err) < 0)
			return -1;

	edit_list chosen = choose(store->arena, &edits, &request->paths);
	struct account account = account_for(store, request, &chosen);
	vec_each(edit, &chosen)
		vec_push(store->arena, &paths, edit->path);
	if (stage_drop(stage, &paths, err) < 0 || stage_edits(stage, &edits, err) < 0) {
		json_decref(account.json);
		return -1;
	}
	tell(&account, edits.len ? changes_tally(store->arena, &store->project, &edits) : NULL);
	return 0;
}

/* This is also the way out of a stage that is damaged, or that a full disk keeps from being read.
 */
static int discard_all(struct stage *stage, const struct changes_request *request, struct err *err)
{
	edit_list edits;
	bool is_listed = stage_edits(stage, &edits, err) == 0;
	struct account account = account_for(stage->store, request, &edits);

	if (!is_listed)
		account.tally = "all that was staged, which could not be listed";
	if (stage_discard(stage, err) < 0) {
		json_decref(account.json);
		return -1;
	}
	tell(&account, NULL);
	return 0;
}

static int discard_nothing(const struct context *context, const struct changes_request *request,
			   const char *root, struct err *err)
{
	if (request->name)
		return fail(err, 0,
			    "%s has nothing staged; `hutch undo` reverses what has been done",
			    request->name);
	if (request->paths.len)
		return fail(err, 0,
			    "nothing is staged at %s, or anywhere in this workspace; `hutch undo` "
			    "reverses what has been done",
			    request->paths.items[0]);
	if (request->arguments.json)
		say_json(json_pack("{s:o, s:[], s:[], s:b}", "workspace",
				   say_json_text(root ?: context->workspace.root), "files", "git",
				   "still_staged", false));
	else
		say("nothing is staged");
	return 0;
}

static int discard(const struct context *context, const struct changes_request *request,
		   struct store *store, struct err *err)
{
	struct stage stage;
	int result = stage_open(store, true, &stage, err);

	if (result <= 0)
		return result < 0 ? -1
				  : discard_nothing(context, request, store->project.root, err);
	if (request->name && !text_equal(request->name, stage.name))
		result = fail(err, 0,
			      "what is staged is the work of %s, not of %s; without a NAME, it is "
			      "discarded",
			      stage.name, request->name);
	else
		result = (request->paths.len ? discard_some : discard_all)(&stage, request, err);
	stage_close(&stage);
	return result;
}

int cmd_discard(const struct context *context, char **args)
{
	struct changes_request request;
	struct store store;
	struct err err, unused;

	if (changes_read_request(context, args, &request, &err) < 0)
		return arguments_refuse(context, &err);
	if (request.arguments.help) {
		fputs(help, stdout);
		return 0;
	}

	int result = changes_open_store(context, &request, &store, &err);
	if (result == 0) {
		result = discard_nothing(context, &request, NULL, &err);
	} else if (result > 0) {
		result = discard(context, &request, &store, &err);
		/* It frees the bases that the stage had kept; a later expiry would do as well. */
		if (result == 0)
			history_expire(&store, &unused);
		store_close(&store);
	}
	return result < 0 ? arguments_failed(&request.arguments, &err) : 0;
}
