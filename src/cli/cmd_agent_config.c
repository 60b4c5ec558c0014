/* hutch agent-config: replaces the agent's configuration. A running sandbox's keeper copies it. */
#include <stdio.h>

#include "base/base64.h"
#include "base/scope.h"
#include "base/text.h"
#include "cli/arguments.h"
#include "cli/names.h"
#include "cli/say.h"
#include "sandbox/config_pack.h"
#include "sandbox/control_protocol.h"
#include "sandbox/definition.h"
#include "sandbox/record.h"
#include "wire/config_stream.h"

#define AGENT_CONFIG_VERSION 1

static int print_help(void)
{
	printf("Usage: hutch agent-config NAME DIR [--json]\n"
	       "\n"
	       "Replaces $HUTCH_DIR/config/current in a sandbox with a read-only copy of DIR, in\n"
	       "one step. A named sandbox may be stopped, and keeps the copy until it is\n"
	       "removed.\n"
	       "\n"
	       "DIR may hold only plain files and directories: up to %zu GiB, %d entries and\n"
	       "%d levels. What the sandbox's --hide or a default mask covers is left out.\n"
	       "\n"
	       "Example:\n"
	       "  hutch agent-config box ~/agents/reviewer\n",
	       CONFIG_MAX_BYTES >> 30, CONFIG_MAX_ENTRIES, CONFIG_MAX_DEPTH);
	return 0;
}

static int ask_keeper(const struct context *context, const char *name, int record, const char *dir,
		      struct err *err)
{
	json_auto_t *answer = NULL;

	if (control_ask(&context->host, name, record,
			json_pack("{s:s, s:s}", "verb", "agent-config", "dir",
				  base64_encode(context->arena, dir, strlen(dir))),
			&answer, err) < 0)
		return -1;
	if (!answer)
		say("%s is suspended, and copies %s as it resumes", name, dir);

	const json_t *notices = json_object_get(answer, "notices");
	for (size_t i = 0; i < json_array_size(notices); i++)
		say("%s", json_string_value(json_array_get(notices, i)));
	return 0;
}

/* Those whose values this process has. The next start looks for all. */
static struct egress_rules known_secrets(struct arena *arena, const struct definition *definition)
{
	struct egress_rules rules = { 0 };

	vec_each(name, &definition->secrets) {
		const char *value = getenv(*name);

		if (value)
			vec_push(arena, &rules.secrets,
				 (struct secret){ .name = *name, .value = value });
	}
	return rules;
}

/* The patterns of --hide mean what they meant where the sandbox was created. */
static const struct config_source *find_source(const struct context *context,
					       const struct definition *definition, const char *dir,
					       struct err *err)
{
	struct host host = context->host;
	const struct workspace workspace = { .root = definition->root };
	const struct plan_request request = { .host = &host,
					      .workspace = &workspace,
					      .policy = &definition->policy };

	host.cwd = definition->cwd;
	return config_source_find(context->arena, &request, dir, err);
}

static int store(const struct context *context, const char *name, const char *dir, struct err *err)
{
	const char *kept_dir = definition_dir(context->arena, &context->host, name);
	struct definition definition;

	if (definition_load(context->arena, &context->host, name, &definition, err) < 0)
		return -1;

	const struct egress_rules rules = known_secrets(context->arena, &definition);
	const struct config_source *source = find_source(context, &definition, dir, err);
	autoclose int stream = source ? config_pack(source, err) : -1;
	if (stream < 0 || config_check_secrets(stream, &rules, err) < 0 ||
	    config_stage(kept_dir, stream, err) < 0 || config_commit(kept_dir, err) < 0)
		return -1;
	vec_each(notice, &source->notices)
		say("%s", *notice);
	return 0;
}

static int replace(const struct context *context, const struct named *sandbox, const char *dir,
		   struct err *err)
{
	if (!sandbox->lasting)
		return ask_keeper(context, sandbox->name, sandbox->record, dir, err);

	/* With the lock it is not started, so it runs already or the stored copy is ours to change.
	 */
	autoclose int lock = definition_lock(&context->host, sandbox->name, LOCK_IF_THERE, err);
	if (lock < 0)
		return -1;

	autoclose int record = record_open_live(&context->host, sandbox->name);
	return record < 0 ? store(context, sandbox->name, dir, err)
			  : ask_keeper(context, sandbox->name, record, dir, err);
}

static int check_operands(const strings *operands, struct err *err)
{
	if (operands->len != 2 || !*operands->items[1])
		return fail(err, 0, "agent-config needs a sandbox's NAME and a DIR");
	return name_check(operands->items[0], err);
}

int cmd_agent_config(const struct context *context, char **args)
{
	autonamed struct named sandbox = NAMED_NONE;
	struct arguments arguments;
	struct err err;

	if (arguments_read(context, args, &arguments, &err) < 0)
		return arguments_refuse(context, &err);
	if (arguments.help)
		return print_help();
	if (check_operands(&arguments.operands, &err) < 0)
		return arguments_refuse(context, &err);

	const char *dir = path_expand(context->arena, context->host.home, context->host.cwd,
				      arguments.operands.items[1]);
	if (name_resolve(context, arguments.operands.items[0], CHOOSE_SOLE_PRESENT, &sandbox,
			 &err) <= 0) {
		int status = arguments_failed(&arguments, &err);

		name_say_choices(&sandbox);
		return status;
	}
	if (replace(context, &sandbox, dir, &err) < 0) {
		err_prefix(&err, "%s", sandbox.name);
		return arguments_failed(&arguments, &err);
	}
	if (arguments.json)
		say_json(json_pack("{s:i, s:o, s:o}", "version", AGENT_CONFIG_VERSION, "name",
				   say_json_text(sandbox.name), "source", say_json_text(dir)));
	return 0;
}
