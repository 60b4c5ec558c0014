/* hutch start, hutch stop and hutch rm. */
#include <stdio.h>

#include "base/text.h"
#include "cli/arguments.h"
#include "cli/cluster.h"
#include "cli/lifecycle.h"
#include "cli/names.h"
#include "cli/say.h"
#include "sandbox/event_json.h"

struct verb {
	const char *name;
	enum name_choice choice;
	int (*act)(const struct context *context, const char *name, struct err *err);
	const char *state; /* afterwards */
	bool several;
	const char *help;
};

static int stop(const struct context *context, const char *name, struct err *err)
{
	return lifecycle_stop(context, name, false, err);
}

static int remove_sandbox(const struct context *context, const char *name, struct err *err)
{
	return lifecycle_stop(context, name, true, err);
}

static const struct verb starting = {
	"start", CHOOSE_LASTING, lifecycle_start, "running",
	.help = "Usage: hutch start NAME [--json]\n"
		"\n"
		"Starts a stopped sandbox, with its files and the policy that it was created\n"
		"with. Secrets and the variables of --env NAME come from your environment again.\n"
		"For other options, `hutch rm` and `hutch create` it; `hutch allow` adds hosts.\n"
		"NAME is `.` for this workspace's.\n"
		"\n"
		"Example:\n"
		"  API_TOKEN=$(pass api) hutch start dev\n"
};

static const struct verb stopping = {
	"stop",
	CHOOSE_SOLE_PRESENT,
	stop,
	"stopped",
	.several = true,
	.help = "Usage: hutch stop NAME... [--driver kubernetes] [--context NAME]\n"
		"                  [--namespace NAME] [--json]\n"
		"\n"
		"Ends every process in a sandbox: SIGTERM, and SIGKILL a few seconds later. A\n"
		"named sandbox keeps its files, except those in /tmp, for `hutch start`. NAME is\n"
		"`.` for this workspace's, and may be that of a throwaway run.\n" CLUSTER_HELP "\n"
		"Example:\n"
		"  hutch stop dev\n"
};

static const struct verb removing = {
	"rm",
	CHOOSE_SOLE_PRESENT,
	remove_sandbox,
	"removed",
	.several = true,
	.help = "Usage: hutch rm NAME... [--driver kubernetes] [--context NAME]\n"
		"                [--namespace NAME] [--json]\n"
		"\n"
		"Stops a sandbox and removes it, with its audit trail, its fresh home and what it\n"
		"changed in its image. It does not ask. The workspace, mounts and the\n"
		"repository's private home stay. NAME is `.` for this workspace's.\n" CLUSTER_HELP
		"\n"
		"Example:\n"
		"  hutch rm dev tools\n"
};

static int check_names(const struct verb *verb, const strings *names, struct err *err)
{
	if (!names->len)
		return fail(err, 0, "%s needs a sandbox's NAME, or `.` for this workspace's",
			    verb->name);
	if (names->len > 1 && !verb->several)
		return fail(err, 0, "expected one NAME, found also '%.100s'", names->items[1]);
	vec_each(name, names)
		if (name_check(*name, err) < 0)
			return -1;
	return 0;
}

/* With --json each name gets a line, as a failure does. `cluster` is NULL unless one was named. */
static int act_on(const struct context *context, const struct verb *verb,
		  const struct arguments *arguments, const struct policy *cluster, const char *name,
		  struct err *err)
{
	autonamed struct named sandbox = NAMED_NONE;
	autobuf struct buf line = { 0 };

	sandbox.name = name;
	if (!cluster && name_resolve(context, name, verb->choice, &sandbox, err) <= 0)
		return -1;

	int changed = cluster ? cluster_stop(context, cluster, name, verb == &removing, err)
			      : verb->act(context, sandbox.name, err);
	if (changed < 0)
		return fail_context(err, "cannot %s %s", verb == &removing ? "remove" : verb->name,
				    sandbox.name);
	changed |= verb == &removing;
	if (arguments->json) {
		json_add_line(&line,
			      json_pack("{s:o, s:s, s:b}", "name", say_json_text(sandbox.name),
					"state", verb->state, "changed", changed));
		fputs(line.data, stdout);
	} else if (!changed || text_equal(name, NAME_HERE)) {
		say("%s is %s%s", sandbox.name, changed ? "" : "already ", verb->state);
	}
	return 0;
}

static int carry_out(const struct context *context, char **args, const struct verb *verb)
{
	struct arguments arguments;
	strings done = { 0 };
	struct err err;
	int status = 0;

	if (arguments_read(context, args, &arguments, &err) < 0)
		return arguments_refuse(context, &err);
	if (arguments.help) {
		fputs(verb->help, stdout);
		return 0;
	}

	struct policy cluster;
	int asks_cluster = cluster_read_flags(&arguments, &cluster, &err);
	if (asks_cluster < 0 || check_names(verb, &arguments.operands, &err) < 0)
		return arguments_refuse(context, &err);
	vec_each(name, &arguments.operands)
		if (strings_add(context->arena, &done, *name) &&
		    act_on(context, verb, &arguments, asks_cluster ? &cluster : NULL, *name, &err) <
			    0)
			status = arguments_failed(&arguments, &err);
	if (verb != &starting)
		lifecycle_sweep(context);
	return status;
}

int cmd_start(const struct context *context, char **args)
{
	return carry_out(context, args, &starting);
}

int cmd_stop(const struct context *context, char **args)
{
	return carry_out(context, args, &stopping);
}

int cmd_rm(const struct context *context, char **args)
{
	return carry_out(context, args, &removing);
}
