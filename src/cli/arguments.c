/* Reads the caller's own command line. Abbreviations are refused, as they are for `run`. */
#include "cli/arguments.h"

#include <stdio.h>

#include "base/text.h"
#include "cli/names.h"
#include "cli/say.h"
#include "policy/option.h"
#include "sandbox/event_json.h"

static const struct flag {
	const char *name, *letter;
	const char *argument; /* with one, the field is a list; without, a switch */
	unsigned needs;
	size_t offset;
} flags[] = {
	{ "--json", "", NULL, 0, offsetof(struct arguments, json) },
	{ "--help", "-h", NULL, 0, offsetof(struct arguments, help) },
	{ "--follow", "-f", NULL, TAKES_FOLLOW, offsetof(struct arguments, follow) },
	{ "--save", "", NULL, TAKES_SAVE, offsetof(struct arguments, save) },
	{ "--install", "", NULL, TAKES_INSTALL, offsetof(struct arguments, install) },
	{ "--block-only", "", NULL, TAKES_WRAP, offsetof(struct arguments, block_only) },
	{ "--wrap", "", NULL, TAKES_WRAP, offsetof(struct arguments, wrap) },
	{ "--quiet", "-q", NULL, TAKES_QUIET, offsetof(struct arguments, quiet) },
	{ "--all", "", NULL, TAKES_ALL, offsetof(struct arguments, all) },
	{ "--stat", "", NULL, TAKES_STAT, offsetof(struct arguments, stat) },
	{ "--list", "", NULL, TAKES_LIST, offsetof(struct arguments, list) },
	{ "--point", "", "N", TAKES_POINT, offsetof(struct arguments, points) },
	{ "--host-port", "", "[HOSTPORT:]PORT", TAKES_HOST_PORT,
	  offsetof(struct arguments, host_ports) },
	{ "--editor", "", "code|cursor|zed", TAKES_EDITOR, offsetof(struct arguments, editors) },
	{ "--allow", "", "HOST[:PORT]", TAKES_ALLOW, offsetof(struct arguments, hosts) },
	{ "--driver", "", "kubernetes", TAKES_CLUSTER, offsetof(struct arguments, drivers) },
	{ "--context", "", "NAME", TAKES_CLUSTER, offsetof(struct arguments, contexts) },
	{ "--namespace", "", "NAME", TAKES_CLUSTER, offsetof(struct arguments, namespaces) },
};

static const struct flag *find_flag(struct arena *arena, const char *word, unsigned takes,
				    struct err *err)
{
	const char *name = arena_copy(arena, word, strcspn(word, "="));
	const char *key = text_after(name, "--");
	strings known = { 0 };

	array_each(flag, flags) {
		if (flag->needs & ~takes)
			continue;
		if (text_equal(name, flag->name) || text_equal(name, flag->letter))
			return flag;
		vec_push(arena, &known, flag->name);
	}
	if ((takes & TAKES_ALLOW) && key && option_find(NULL, key))
		err_set(err, 0, "%s needs a new run; give it to `hutch run`", name);
	else
		err_set(err, 0, "unknown option '%.100s'; the options are %s", name,
			text_join(arena, &known, ", "));
	return NULL;
}

/* Reads the option at `words`, and gives how many words it took. */
static int read_option(struct arena *arena, char **words, unsigned takes, struct arguments *out,
		       struct err *err)
{
	const struct flag *flag = find_flag(arena, words[0], takes, err);
	const char *equals = strchr(words[0], '=');

	if (!flag)
		return -1;

	void *field = (char *)out + flag->offset;
	if (!flag->argument) {
		*(bool *)field = true;
		return equals ? fail(err, 0, "%s takes no value", flag->name) : 1;
	}
	if (!equals && (!words[1] || text_after(words[1], "--")))
		return fail(err, 0, "%s needs a value: %s", flag->name, flag->argument);
	vec_push(arena, (strings *)field, equals ? equals + 1 : words[1]);
	return equals ? 1 : 2;
}

int arguments_read(const struct context *context, char **args, struct arguments *out,
		   struct err *err)
{
	struct arena *arena = context->arena;
	unsigned takes = context->grammar->takes;
	bool options = true;

	*out = (struct arguments){ 0 };
	for (char **word = args; *word && !out->help;) {
		int taken = 1;

		if (!options && (takes & TAKES_PATHS))
			vec_push(arena, &out->paths, *word);
		else if (!options || (*word)[0] != '-' || !(*word)[1])
			vec_push(arena, &out->operands, *word);
		else if (text_equal(*word, "--"))
			options = false;
		else
			taken = read_option(arena, word, takes, out, err);
		if (taken < 0)
			return fail_context(err, "argument %td", word - args + 1);
		word += taken;
	}
	vec_each(host, &out->hosts)
		vec_push(arena, &out->operands, *host);
	return 0;
}

bool arguments_is_help(const char *word)
{
	return text_equal(word, "--help") || text_equal(word, "-h");
}

const char *arguments_optional_name(const struct arguments *arguments, struct err *err)
{
	const strings *operands = &arguments->operands;

	if (operands->len > 1) {
		err_set(err, 0, "expected one NAME at most, found also '%.100s'",
			operands->items[1]);
		return NULL;
	}
	if (!operands->len)
		return NAME_HERE;
	return name_check(operands->items[0], err) < 0 ? NULL : operands->items[0];
}

flag_outlines arguments_outline(struct arena *arena, const struct grammar *grammar)
{
	flag_outlines taken = { 0 };

	array_each(flag, flags)
		if (!(flag->needs & ~grammar->takes) && grammar_lists(grammar, flag->name + 2))
			vec_push(arena, &taken,
				 (struct flag_outline){ flag->name, flag->letter, flag->argument,
							NULL });
	return taken;
}

int arguments_refuse(const struct context *context, const struct err *err)
{
	say("%s (see `hutch %s --help`)", err->text, context->command->name);
	return STATUS_USAGE;
}

int arguments_refuse_verb(const struct context *context, const char *word)
{
	const char *name = context->command->name;
	strings verbs = command_verbs(context->arena, context->command);
	struct err err;

	if (word)
		err_set(&err, 0, "unknown command '%s %.100s'; the nearest is %s", name, word,
			text_nearest(word, &verbs));
	else
		err_set(&err, 0, "%s needs one of %s", name,
			text_enumerate(context->arena, &verbs, "and"));
	return arguments_refuse(context, &err);
}

int command_failed(const struct err *err)
{
	say("%s", err->text);
	return STATUS_FAILED;
}

int arguments_failed(const struct arguments *arguments, const struct err *err)
{
	autobuf struct buf line = { 0 };

	if (arguments->json) {
		json_add_line(&line, json_pack("{s:o}", "error", say_json_text(err->text)));
		fputs(line.data, stdout);
	}
	return command_failed(err);
}
