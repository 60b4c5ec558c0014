/* hutch inspect: all about one sandbox. Paths may be a sandbox's, and are escaped. */
#include <stdio.h>

#include "base/text.h"
#include "cli/arguments.h"
#include "cli/explain.h"
#include "cli/facts.h"
#include "cli/lifecycle.h"
#include "cli/say.h"

typedef const char *describer(struct arena *arena, const json_t *value);

static const char *describe_time(struct arena *arena, const json_t *value)
{
	return explain_time(arena, (uint64_t)json_integer_value(value));
}

static const char *describe_gap(struct arena *arena, const json_t *gap)
{
	return arena_printf(arena, "%s: %s", json_string_value(json_object_get(gap, "id")),
			    json_string_value(json_object_get(gap, "description")));
}

static const char *describe_port(struct arena *arena, const json_t *pair)
{
	return arena_printf(arena, "port %lld at 127.0.0.1:%lld",
			    json_integer_value(json_object_get(pair, "port")),
			    json_integer_value(json_object_get(pair, "host_port")));
}

static const struct line {
	const char *label;
	const char *section, *key;
	const char *unit;    /* of a number */
	describer *describe; /* for what is neither text nor a plain number */
} lines[] = {
	{ "name", .key = "name" },
	{ "state", .key = "state" },
	{ "error", .key = "error" },
	{ "kind", .key = "kind" },
	{ "driver", .key = "driver" },
	{ "image", .key = "image" },
	{ "image ID", .key = "image_id" },
	{ "workspace", .key = "workspace" },
	{ "created", .key = "created_ms", .describe = describe_time },
	{ "started", .key = "started_ms", .describe = describe_time },
	{ "keeper pid", .key = "pid", .unit = "" },
	{ "isolation", .key = "fs_isolation" },
	{ "gap", .key = "gaps", .describe = describe_gap },
	{ "memory", "limits", "memory_bytes", .unit = " bytes" },
	{ "cpus", "limits", "cpu_millis", .unit = " thousandths" },
	{ "pids", "limits", "pids", .unit = " processes and threads" },
	{ "timeout", "limits", "timeout_ms", .unit = " ms" },
	{ "idle", .key = "idle_ms", .unit = " ms" },
	{ "published", .key = "publish", .describe = describe_port },
	{ "home", "policy", .key = "home" },
	{ "review", "policy", .key = "review" },
	{ "checkpoint", "policy", .key = "checkpoint" },
	{ "read", "policy", .key = "read" },
	{ "write", "policy", .key = "write" },
	{ "hide", "policy", .key = "hide" },
	{ "mount", "policy", .key = "mount" },
	{ "env", "policy", .key = "env" },
	{ "allow", "policy", .key = "allow" },
	{ "deny", "policy", .key = "deny" },
	{ "secret", "policy", .key = "secrets" },
	{ "host port", "policy", .key = "host_ports" },
	{ "ssh agent", "policy", .key = "ssh_agent" },
};

static int print_help(void)
{
	fputs("Usage: hutch inspect [NAME] [--json]\n"
	      "\n"
	      "Tells a sandbox's state, image, isolation, limits, ports and policy. While it\n"
	      "runs, the hosts are those in force. Without NAME, or with `.`, that is this\n"
	      "workspace's newest sandbox.\n"
	      "\n"
	      "Example:\n"
	      "  hutch inspect dev --json | jq '.publish[0].host_port'\n",
	      stdout);
	return 0;
}

static void print_value(struct arena *arena, const struct line *line, const json_t *value)
{
	const char *text = json_is_true(value) ? "yes" : json_string_value(value);

	if (!value || json_is_null(value) || json_is_false(value))
		return;
	if (line->describe)
		text = line->describe(arena, value);
	else if (line->unit)
		text = arena_printf(arena, "%lld%s", json_integer_value(value), line->unit);
	if (text)
		printf("%-11s %s\n", line->label, text_escape(arena, text));
}

static void print_text(struct arena *arena, const json_t *facts)
{
	array_each(line, lines) {
		const json_t *value = json_object_get(
			line->section ? json_object_get(facts, line->section) : facts, line->key);

		if (!json_is_array(value))
			print_value(arena, line, value);
		for (size_t i = 0; i < json_array_size(value); i++)
			print_value(arena, line, json_array_get(value, i));
	}
}

int cmd_inspect(const struct context *context, char **args)
{
	autonamed struct named sandbox = NAMED_NONE;
	struct arguments arguments;
	struct err err;

	if (arguments_read(context, args, &arguments, &err) < 0)
		return arguments_refuse(context, &err);
	if (arguments.help)
		return print_help();

	const char *name = arguments_optional_name(&arguments, &err);
	if (!name)
		return arguments_refuse(context, &err);
	lifecycle_sweep(context);
	if (name_resolve(context, name, CHOOSE_PRESENT, &sandbox, &err) <= 0)
		return arguments_failed(&arguments, &err);

	json_auto_t *facts = facts_in_full(context, &sandbox);
	if (arguments.json) {
		say_json(json_incref(facts));
		return 0;
	}
	/* --home has no effect on an image. */
	if (json_is_string(json_object_get(facts, "image")))
		json_object_del(json_object_get(facts, "policy"), "home");
	print_text(context->arena, facts);
	return 0;
}
