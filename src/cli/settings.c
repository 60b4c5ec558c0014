/* Turns the caller's command line into the settings of a run. */
#include "cli/settings.h"

#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "base/path.h"
#include "base/text.h"
#include "cli/say.h"
#include "cli/settings_layers.h"
#include "policy/flags.h"
#include "policy/profile.h"

#define USAGE_COLUMNS 27

/* A sandbox may have run `git init` in a subdirectory to be rid of the `hide` rules above it. */
static void notice_outer_policy(const struct context *context)
{
	const char *root = context->workspace.root;

	for (const char *dir = root; dir && strchr(dir + 1, '/');) {
		dir = path_parent(context->arena, dir);

		const char *path = path_join(context->arena, dir, WORKSPACE_POLICY_NAME);
		if (access(path, F_OK) == 0) {
			say("%s does not apply, as the workspace is %s", path, root);
			return;
		}
	}
}

/* It goes before all else, so that `profile: none` in any layer drops it. */
static int choose_profile(struct arena *arena, const char *agent, entries *weakest, struct err *err)
{
	struct policy_text name = { agent, "the command's name", LAYER_DEFAULT };
	entries list = { 0 };

	if (entries_add(arena, &list, option_find(NULL, "profile"), name, err) < 0)
		return -1;
	entries_append(arena, &list, weakest);
	*weakest = list;
	return 0;
}

static void notice_profile(const entries *list, const char *agent)
{
	vec_each(entry, list)
		if (entry_is(entry, "profile") && entry->value.layer > LAYER_PROFILE &&
		    (text_equal(entry->value.text, "none") || text_equal(entry->value.text, agent)))
			return;
	say("using the %s profile; --profile none runs without it", agent);
}

static void notice_distrust(struct arena *arena, const struct workspace_policy *file,
			    const strings *withheld)
{
	if (file->state == WORKSPACE_POLICY_IGNORED && file->path)
		say("%s is ignored, as the workspace is untrusted", file->path);
	if (withheld->len)
		say("the workspace is untrusted, so profiles and your policy cannot grant: %s; "
		    "flags can, as in --secret NAME@HOST",
		    text_join(arena, withheld, ", "));
}

static int load_policy(const struct context *context, struct layers *layers,
		       struct settings *settings, struct err *err)
{
	const char *agent = settings->command[0] ? profile_of_program(settings->command[0]) : NULL;
	struct workspace_policy *file = &layers->workspace;
	struct merged merged;

	if (layers_read(context, layers, err) < 0)
		return -1;
	if (file->state == WORKSPACE_POLICY_UNTRUSTED &&
	    workspace_policy_ask(context, file, err) < 0)
		return -1;
	if (agent && choose_profile(context->arena, agent, &layers->user, err) < 0)
		return -1;
	if (layers_merge(context, layers, &merged, err) < 0)
		return -1;
	if (agent && !merged.policy.quiet)
		notice_profile(&merged.entries, agent);
	if (!merged.policy.quiet)
		notice_distrust(context->arena, file, &merged.withheld);
	/* A sandbox may have deleted the file to be rid of its `hide` rules. */
	if (file->state == WORKSPACE_POLICY_REMOVED && !merged.policy.quiet)
		say("%s was trusted and is now missing, so its rules do not apply: restore it, or "
		    "run `hutch policy trust` to forget it",
		    file->path);
	if (file->state == WORKSPACE_POLICY_ABSENT && !merged.policy.quiet)
		notice_outer_policy(context);

	settings->policy = merged.policy;
	settings->policy.files = layers->file_paths;
	return 0;
}

int settings_load_without_command(const struct context *context, char **args,
				  struct settings *settings, struct err *err)
{
	struct layers layers = { 0 };

	*settings = (struct settings){ 0 };
	int parsed = flags_parse(context->arena, args, &layers.flags, &settings->command, err);
	const struct entry *report = entries_last(&layers.flags, "report");
	if (report)
		settings->policy.report = report->value;
	if (parsed < 0)
		return -1;

	settings->json = entries_switch(&layers.flags, "json");
	settings->idle_is_flag = entries_last(&layers.flags, "idle") != NULL;
	settings->help = entries_last(&layers.flags, "help") != NULL;
	return settings->help ? 0 : load_policy(context, &layers, settings, err);
}

int settings_load(const struct context *context, char **args, struct settings *settings,
		  struct err *err)
{
	if (settings_load_without_command(context, args, settings, err) < 0)
		return -1;
	if (settings->json && !settings->help && !settings->policy.dry_run)
		return fail(err, 0,
			    "--json needs --dry-run, since stdout belongs to the command; --report "
			    "FILE writes JSON about a run");
	return 0;
}

void settings_print_options(const struct grammar *grammar, const char *described)
{
	autoarena struct arena arena = { 0 };

	for (const struct policy_option *option = policy_options; option->name; option++) {
		if (!(option->traits & grammar->trait) || !grammar_lists(grammar, option->name) ||
		    (described && text_equal(option->name, described)))
			continue;

		const char *usage = arena_printf(&arena, "%s%s", option->letter ? "" : "    ",
						 option_usage(&arena, option));
		if (strlen(usage) > USAGE_COLUMNS) {
			printf("  %s\n", usage);
			usage = "";
		}
		printf("  %-*s  %s\n", USAGE_COLUMNS, usage, option->summary);
	}
}
