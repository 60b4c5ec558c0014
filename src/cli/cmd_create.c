/* hutch create: makes a named sandbox, and returns once it is ready. */
#include <stdio.h>

#include "base/text.h"
#include "cli/arguments.h"
#include "cli/dry_run.h"
#include "cli/facts.h"
#include "cli/lifecycle.h"
#include "cli/podman_first.h"
#include "cli/say.h"
#include "policy/flags.h"

static const char *const refused[][2] = {
	{ "name", "the name comes first, as in `hutch create NAME`" },
	{ "report", "it tells how a command ended, so give it to `hutch exec`" },
	{ "reuse", "it is for `hutch run`; `hutch exec` joins a named sandbox" },
};

static int print_help(const struct grammar *grammar)
{
	puts("Usage: hutch create NAME [OPTIONS]\n"
	     "\n"
	     "Starts a sandbox that lasts until `hutch rm`, with the options of `hutch run`.\n"
	     "Its policy is fixed now; only secrets, the variables that pass in and the rules\n"
	     "of `hutch allow --save` are read again at each start. --timeout is the default\n"
	     "for each command, and --json prints what `hutch inspect --json` would.\n"
	     "\n"
	     "Options:");
	settings_print_options(grammar, "json");
	puts("\nExamples:\n"
	     "  hutch create dev --profile npm --publish 3000\n"
	     "  hutch create tools --image debian:12 --here\n"
	     "  hutch exec dev npm test");
	return 0;
}

/* Options may stand on either side of the name. Gives the words again, with the name as one. */
static int read_line(struct arena *arena, char **args, char ***words, struct err *err)
{
	VEC(char *) all = { 0 };
	entries flags = { 0 };
	char **name, **rest;
	uint64_t unused;

	*words = args;
	if (flags_parse(arena, args, &flags, &name, err) < 0)
		return -1;
	if (entries_last(&flags, "help"))
		return 0;
	if (!*name)
		return fail(err, 0, "create needs a NAME, as in `hutch create dev`");
	if (value_name(*name, &unused, err) < 0)
		return fail_context(err, "NAME");
	for (char **word = args; *word; word++)
		if (word == name)
			vec_push(arena, &all, arena_printf(arena, "--name=%s", *name));
		else if (word + 1 != name || !text_equal(*word, "--"))
			vec_push(arena, &all, *word);
	vec_push(arena, &all, NULL);
	*words = all.items;

	flags.len = 0;
	if (flags_parse(arena, all.items, &flags, &rest, err) < 0)
		return -1;
	if (*rest && !entries_last(&flags, "help"))
		return fail(
			err, 0,
			"create takes no command; afterwards, run it with `hutch exec %s %.100s`",
			*name, *rest);

	size_t names = 0;
	vec_each(flag, &flags)
		array_each(row, refused)
			if (entry_is(flag, (*row)[0]) && (row != refused || names++))
				return fail(err, 0, "create takes no --%s: %s", (*row)[0],
					    (*row)[1]);
	return 0;
}

static int announce(const struct context *context, const struct settings *settings, struct err *err)
{
	const char *name = settings->policy.name.text;
	autonamed struct named sandbox = NAMED_NONE;

	if (!settings->json && !settings->policy.quiet)
		say("%s is ready; use it with `hutch shell %s` or `hutch exec %s CMD`, and remove "
		    "it with `hutch rm %s`",
		    name, name, name, name);
	if (!settings->json)
		return 0;
	if (name_resolve(context, name, CHOOSE_PRESENT, &sandbox, err) <= 0)
		return -1;
	say_json(facts_in_full(context, &sandbox));
	return 0;
}

int cmd_create(const struct context *context, char **args)
{
	struct settings settings;
	struct err err;

	if (read_line(context->arena, args, &args, &err) < 0)
		return podman_first(context, NULL, args, LINE_HAS_NAME, &err)
			       ? command_failed(&err)
			       : arguments_refuse(context, &err);

	int result = settings_load_without_command(context, args, &settings, &err);
	const struct policy *loaded = result == 0 ? &settings.policy : NULL;
	if (result == 0 && settings.help)
		return print_help(context->grammar);
	if (result == 0 && settings.policy.dry_run)
		result = dry_run(context, &settings, true, &err);
	else if (result == 0)
		result = lifecycle_create(context, &settings.policy, CREATE_NAMED, &err) < 0
				 ? -1
				 : announce(context, &settings, &err);
	if (result >= 0)
		return 0;
	podman_first(context, loaded, args, LINE_HAS_NAME, &err);
	return arguments_failed(&(struct arguments){ .json = settings.json }, &err);
}
