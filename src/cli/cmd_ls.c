/* hutch ls: the sandboxes that run or are stopped. Paths may be a sandbox's, and are escaped. */
#include <stdio.h>

#include "base/text.h"
#include "cli/arguments.h"
#include "cli/cluster.h"
#include "cli/explain.h"
#include "cli/facts.h"
#include "cli/lifecycle.h"
#include "cli/say.h"
#include "sandbox/state.h"

static const struct column {
	const char *title, *key;
} columns[] = {
	{ "NAME", "name" },   { "STATE", "state" },        { "KIND", "kind" },
	{ "IMAGE", "image" }, { "CREATED", "created_ms" }, { "WORKSPACE", "workspace" },
};

static int print_help(void)
{
	fputs("Usage: hutch ls [--driver kubernetes] [--context NAME] [--namespace NAME]\n"
	      "                [--json]\n"
	      "\n"
	      "Lists your sandboxes: the named ones, running or stopped, those of --reuse, and\n"
	      "the throwaway runs that have not ended.\n" CLUSTER_HELP "\n"
	      "Example:\n"
	      "  hutch ls --json | jq -r '.[] | select(.state == \"stopped\").name'\n",
	      stdout);
	return 0;
}

/* Row 0 has the titles. */
static const char *cell(struct arena *arena, const json_t *list, size_t row, size_t column)
{
	if (!row)
		return columns[column].title;

	const json_t *value = json_object_get(json_array_get(list, row - 1), columns[column].key);
	if (json_is_integer(value))
		return explain_time(arena, (uint64_t)json_integer_value(value));
	return json_is_string(value) ? text_escape(arena, json_string_value(value)) : "-";
}

static void print_table(struct arena *arena, const json_t *list)
{
	const size_t last = ARRAY_LEN(columns) - 1;
	size_t widths[ARRAY_LEN(columns)] = { 0 };

	for (size_t row = 0; row <= json_array_size(list); row++)
		for (size_t i = 0; i < last; i++) {
			size_t len = strlen(cell(arena, list, row, i));

			widths[i] = len > widths[i] ? len : widths[i];
		}
	for (size_t row = 0; row <= json_array_size(list); row++)
		for (size_t i = 0; i <= last; i++)
			printf("%-*s%s", (int)widths[i], cell(arena, list, row, i),
			       i < last ? "  " : "\n");
	fflush(stdout);
	for (size_t i = 0; i < json_array_size(list); i++) {
		const json_t *error = json_object_get(json_array_get(list, i), "error");

		if (json_is_string(error))
			say("%s", json_string_value(error));
	}
}

static json_t *list_sandboxes(const struct context *context)
{
	strings names = names_present(context);
	json_t *list = json_array();
	struct err unused;

	vec_each(name, &names) {
		autonamed struct named sandbox = NAMED_NONE;

		if (name_resolve(context, *name, CHOOSE_PRESENT, &sandbox, &unused) > 0)
			json_array_append_new(list, facts_brief(context, &sandbox));
	}
	return list;
}

int cmd_ls(const struct context *context, char **args)
{
	struct arguments arguments;
	struct err err;

	if (arguments_read(context, args, &arguments, &err) < 0)
		return arguments_refuse(context, &err);
	if (arguments.help)
		return print_help();
	if (arguments.operands.len) {
		err_set(&err, 0, "ls takes no NAME; `hutch inspect %.100s` tells of one sandbox",
			arguments.operands.items[0]);
		return arguments_refuse(context, &err);
	}

	struct policy cluster;
	int asks_cluster = cluster_read_flags(&arguments, &cluster, &err);
	if (asks_cluster < 0)
		return arguments_refuse(context, &err);
	if (state_check(&context->host, &err) < 0)
		return arguments_failed(&arguments, &err);
	lifecycle_sweep(context);

	json_auto_t *list =
		asks_cluster ? cluster_list(context, &cluster, &err) : list_sandboxes(context);
	if (!list)
		return arguments_failed(&arguments, &err);
	if (arguments.json)
		say_json(json_incref(list));
	else
		print_table(context->arena, list);
	return 0;
}
