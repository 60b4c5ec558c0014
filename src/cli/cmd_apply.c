/* hutch apply: carries what --review has staged over to the workspace. */
#include "base/text.h"
#include "cli/carry_out.h"
#include "cli/say.h"

static const char help[] =
	"Usage: hutch apply [NAME] [--json] [-- PATH...]\n"
	"\n"
	"Makes the changes that runs under --review have staged: all, or those at and\n"
	"below each PATH. A file that can make the host run code is taken only if it is\n"
	"itself a PATH. Where you have changed one of the files too, it names the\n"
	"conflict and changes nothing. `hutch diff` shows the changes beforehand, and\n"
	"`hutch undo` takes them back.\n"
	"\n"
	"Examples:\n"
	"  hutch apply\n"
	"  hutch apply -- src README.md\n"
	"  hutch apply -- . .vscode/tasks.json\n";

static int refuse(const struct context *context, const struct changes_request *request,
		  struct store *store, const struct choice *choice)
{
	const char *word = carry_out_word(context, choice->conflicts.items[0].path);

	if (request->arguments.json) {
		json_t *json = carry_out_json(store, choice, &(edit_list){ 0 }, "conflicts");

		json_object_set_new(json, "error", json_string("conflicts; nothing was applied"));
		say_json(json);
	}
	say("nothing was applied, because of %zu conflict%s:", choice->conflicts.len,
	    text_plural(choice->conflicts.len));
	carry_out_say_conflicts(store, &store->project, &choice->conflicts);
	say("to see the staged version:  hutch diff -- %s", word);
	say("to copy it for merging:     hutch run --review cat %s > FILE", word);
	say("to keep yours, merged or not, and go on:  hutch discard -- %s && hutch apply", word);
	return STATUS_FAILED;
}

static void tell(const struct context *context, struct store *store, const struct choice *choice,
		 const struct account *account)
{
	if (choice->transaction.edits.len) {
		carry_out_say("applied", account);
		say("`hutch undo` takes that back");
	} else {
		say(choice->held.len ? "nothing was applied" : "there was nothing left to apply");
	}
	carry_out_say_held(context, store, choice, "still staged", "hutch apply");
	if (choice->leaves_staged)
		say("more is staged; `hutch diff --stat` lists it");
}

static int apply_nothing(const struct context *context, const struct changes_request *request,
			 const char *root, struct err *err)
{
	if (request->name)
		return fail(err, 0, "%s has nothing staged; only runs under --review do",
			    request->name);
	if (request->paths.len)
		return fail(err, 0,
			    "nothing is staged at %s, or anywhere in this workspace; `hutch run "
			    "--review` stages changes",
			    request->paths.items[0]);
	if (request->arguments.json)
		say_json(json_pack("{s:o, s:[], s:[], s:[], s:[], s:n}", "workspace",
				   say_json_text(root ?: context->workspace.root), "files", "git",
				   "conflicts", "held", "point"));
	else
		say("nothing is staged; `hutch run --review` stages a command's changes");
	return 0;
}

/* 1, or 0 if there is no stage, or -1. The store's lock keeps runs away once it is closed. */
static int choose(const struct changes_request *request, struct store *store, struct choice *choice,
		  struct err *err)
{
	struct stage stage;
	int result = stage_open(store, true, &stage, err);

	if (result <= 0)
		return result;
	if (request->name && !text_equal(request->name, stage.name))
		result = fail(err, 0,
			      "what is staged is the work of %s, not of %s; without a NAME, it is "
			      "applied",
			      stage.name, request->name);
	else if (choose_apply(&stage, &request->paths, choice, err) < 0)
		result = -1;
	stage_close(&stage);
	return result;
}

/* The exit status, or -1. */
static int apply(const struct context *context, const struct changes_request *request,
		 struct store *store, struct err *err)
{
	struct account account;
	struct choice choice;

	if (carry_out_settle(store, err) < 0)
		return -1;

	int found = choose(request, store, &choice, err);
	if (found <= 0)
		return found < 0 ? -1 : apply_nothing(context, request, store->project.root, err);
	if (choice.conflicts.len)
		return refuse(context, request, store, &choice);
	if (carry_out(store, &choice, request->arguments.json ? "conflicts" : NULL, &account, err) <
	    0)
		return -1;
	if (account.json)
		say_json(account.json);
	else
		tell(context, store, &choice, &account);
	return 0;
}

int cmd_apply(const struct context *context, char **args)
{
	struct changes_request request;
	struct store store;
	struct err err;

	if (changes_read_request(context, args, &request, &err) < 0)
		return arguments_refuse(context, &err);
	if (request.arguments.help) {
		fputs(help, stdout);
		return 0;
	}

	int result = changes_open_store(context, &request, &store, &err);
	if (result == 0) {
		result = apply_nothing(context, &request, NULL, &err);
	} else if (result > 0) {
		result = apply(context, &request, &store, &err);
		store_close(&store);
	}
	return result < 0 ? arguments_failed(&request.arguments, &err) : result;
}
