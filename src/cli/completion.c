/* Tells a shell what can follow on a command line. It changes nothing, and asks no engine. */
#include "cli/completion.h"

#include <stdio.h>

#include "base/text.h"
#include "cli/arguments.h"
#include "cli/names.h"
#include "hook/agent.h"
#include "image/names.h"
#include "policy/option.h"
#include "policy/profile.h"

/* A name comes from a directory, and must not be able to add a line or reach the terminal raw. */
static void offer(const struct context *context, const char *word, const char *meaning)
{
	if (text_equal(text_escape(context->arena, word), word) && !strpbrk(word, "\t\n"))
		printf("%s%s%s\n", word, meaning ? "\t" : "", meaning ?: "");
}

static strings stored_image_names(const struct context *context)
{
	autostore struct store store;
	image_names found = { 0 };
	strings names = { 0 };
	struct err unused;

	if (layout_open(context->arena, context->host.state_dir, &store, &unused) > 0)
		image_names_list(&store, &found, &unused);
	vec_each(image, &found)
		vec_push(context->arena, &names, image->name);
	return names;
}

static void offer_values(const struct context *context, const char *kind)
{
	struct arena *arena = context->arena;
	strings values = option_choices(arena, kind);

	if (text_after(kind, "PATH") || text_equal(kind, "FILE") || text_after(kind, "SRC:"))
		puts("files");
	else
		puts(text_equal(kind, "DIR") ? "directories" : "words");

	if (text_equal(kind, "SANDBOX"))
		values = names_present(context);
	else if (text_equal(kind, "REF"))
		values = stored_image_names(context);
	else if (text_equal(kind, "AGENT"))
		values = hook_agent_names(arena);
	else if (text_equal(kind, "NAME|none")) {
		values = profile_names(arena, context->host.config_dir);
		vec_push(arena, &values, "none");
	}
	vec_each(value, &values)
		offer(context, *value, NULL);
}

static flag_outlines flags_of(struct arena *arena, const struct grammar *grammar)
{
	flag_outlines flags = { 0 };

	if (!grammar->trait)
		return arguments_outline(arena, grammar);
	for (const struct policy_option *option = policy_options; option->name; option++) {
		struct flag_outline flag = {
			arena_printf(arena, "--%s", option->name),
			option->letter ? arena_printf(arena, "-%c", option->letter) : "",
			option->argument,
			option->summary,
		};

		if (!(option->traits & grammar->trait) || !grammar_lists(grammar, option->name))
			continue;
		vec_push(arena, &flags, flag);
		if (option->traits & OPTION_NEGATED)
			vec_push(
				arena, &flags,
				(struct flag_outline){ arena_printf(arena, "--no-%s", option->name),
						       "", NULL, NULL });
	}
	return flags;
}

/* What kind of value must follow `word`, or NULL. */
static const char *value_after(const flag_outlines *flags, const char *word)
{
	vec_each(flag, flags)
		if (text_equal(word, flag->name) || text_equal(word, flag->letter))
			return flag->argument;
	return NULL;
}

static const char *operand_at(struct arena *arena, const struct grammar *grammar, size_t index)
{
	strings kinds = text_split(arena, grammar->operands, " ");

	if (kinds.len > 1 && index >= kinds.len - 1 &&
	    text_equal(kinds.items[kinds.len - 1], "..."))
		return kinds.items[kinds.len - 2];
	return index < kinds.len ? kinds.items[index] : "";
}

static void follow(const struct context *context, const struct grammar *grammar, char **words,
		   size_t first)
{
	flag_outlines flags = flags_of(context->arena, grammar);
	const char *value = NULL;
	size_t operands = 0;
	bool options = true;

	for (size_t i = first;; i++) {
		bool last = !words[i + 1], is_flag = options && words[i][0] == '-';
		const char *kind = !options && grammar->takes & TAKES_PATHS
					   ? "PATH"
					   : operand_at(context->arena, grammar, operands);

		if (!value && !is_flag && text_equal(kind, "CMD")) {
			printf("command %zu\n", i + 1);
			return;
		}
		if (last && (value || !is_flag)) {
			offer_values(context, value ?: kind);
			return;
		}
		if (last)
			break;
		if (value)
			value = NULL;
		else if (!is_flag)
			operands++;
		else if (text_equal(words[i], "--"))
			options = false;
		else
			value = value_after(&flags, words[i]);
	}
	puts("words");
	vec_each(flag, &flags)
		offer(context, flag->name, flag->summary);
}

static void offer_commands(const struct context *context, const char *typed)
{
	if (*typed == '-') {
		offer(context, "--help", NULL);
		offer(context, "--version", NULL);
		return;
	}
	for (const struct command *command = commands; command->name; command++)
		offer(context, command->name, command->summary);
}

void completion_print(const struct context *context, char **words)
{
	bool has_command = words[0] && words[1];
	const struct command *command = has_command ? command_find(words[0]) : NULL;

	if (command && !command->verbs) {
		follow(context, &command->grammar, words, 1);
		return;
	}
	if (command && words[2] && command_grammar(command, words[1])->verb) {
		follow(context, command_grammar(command, words[1]), words, 2);
		return;
	}
	puts("words");
	if (!has_command || (text_equal(words[0], "help") && !words[2]))
		offer_commands(context, has_command ? "" : words[0] ?: "");
	if (command && !words[2]) {
		strings verbs = command_verbs(context->arena, command);

		vec_each(verb, &verbs)
			offer(context, *verb, NULL);
	}
}
