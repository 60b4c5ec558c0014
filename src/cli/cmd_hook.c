/* hutch hook: the command guard, in the hooks of a coding agent on the host. */
#include <stdio.h>

#include "base/text.h"
#include "cli/arguments.h"
#include "cli/hook_serve.h"
#include "cli/say.h"
#include "hook/install.h"

struct hook_arguments {
	struct arguments common;
	const struct hook_agent *agent;
	const char *verb; /* NULL for the hook itself */
};

static const char *agent_names(struct arena *arena)
{
	strings names = hook_agent_names(arena);

	return text_enumerate(arena, &names, "or");
}

static void print_help(struct arena *arena)
{
	printf("Usage: hutch hook install AGENT [--block-only | --wrap] [--json]\n"
	       "       hutch hook uninstall AGENT [--json]\n"
	       "       hutch hook AGENT [--block-only]\n"
	       "\n"
	       "Has each shell command of an agent on the host blocked with a reason, or run in\n"
	       "a sandbox. The agent's own file tools are not covered; `hutch run AGENT` covers\n"
	       "all.\n"
	       "\n"
	       "AGENT is %s.\n"
	       "The last form is what the agent runs.\n"
	       "\n"
	       "Options:\n"
	       "  --block-only  Apply the rules, and sandbox nothing; the default for cursor and\n"
	       "                hermes, whose own rules may not match a rewritten command\n"
	       "  --wrap        Sandbox their commands too\n"
	       "  --json        Print JSON\n"
	       "\n"
	       "Examples:\n"
	       "  hutch hook install claude\n"
	       "  hutch hook install codex --block-only\n"
	       "  hutch hook uninstall claude\n",
	       agent_names(arena));
}

static int read_operands(struct arena *arena, struct hook_arguments *out, struct err *err)
{
	const strings *operands = &out->common.operands;
	size_t at = 0;

	if (operands->len && (text_equal(operands->items[0], "install") ||
			      text_equal(operands->items[0], "uninstall")))
		out->verb = operands->items[at++];
	if (operands->len != at + 1)
		return fail(err, 0, "expected one AGENT: %s", agent_names(arena));
	out->agent = hook_agent_find(operands->items[at]);
	if (!out->agent)
		return fail(err, 0, "unknown agent '%.100s'; choose %s", operands->items[at],
			    agent_names(arena));
	if (out->common.block_only && out->common.wrap)
		return fail(err, 0, "give either --block-only or --wrap");
	return 0;
}

static int read_arguments(const struct context *context, char **args, struct hook_arguments *out,
			  struct err *err)
{
	*out = (struct hook_arguments){ 0 };
	if (arguments_read(context, args, &out->common, err) < 0)
		return -1;
	return out->common.help ? 0 : read_operands(context->arena, out, err);
}

static void tell(const struct hook_installation *job)
{
	if (job->remove) {
		say("%s %s", job->changed ? "removed the hook from" : "there is no hook in",
		    job->path);
		return;
	}
	say("%s %s; it %s", job->changed ? "installed the hook in" : "the hook is already in",
	    job->path,
	    job->block_only ? "blocks commands, and sandboxes none"
			    : "blocks or sandboxes each command");
	if (!job->block_only)
		say("%s", job->agent->caution);
	else if (job->agent->keeps_shell)
		say("--wrap would sandbox them, but %s", job->agent->caution);
	if (job->changed)
		say("now %s", job->agent->next);
}

static int install(const struct context *context, const struct hook_arguments *arguments)
{
	const struct hook_agent *agent = arguments->agent;
	struct hook_installation job = {
		.agent = agent,
		.remove = text_equal(arguments->verb, "uninstall"),
		.block_only = arguments->common.block_only ||
			      (agent->keeps_shell && !arguments->common.wrap),
	};
	struct err err;

	if (hook_install(context->arena, &context->host, &job, &err) < 0)
		return arguments_failed(&arguments->common, &err);

	bool wraps = !job.remove && !job.block_only;
	if (arguments->common.json)
		say_json(json_pack("{s:s, s:o, s:b, s:b, s:b, s:s?, s:s?}", "agent", agent->name,
				   "settings", say_json_text(job.path), "installed", !job.remove,
				   "changed", job.changed, "wraps", wraps, "next",
				   job.remove ? NULL : agent->next, "caution",
				   wraps ? agent->caution : NULL));
	else
		tell(&job);
	return 0;
}

int cmd_hook(const struct context *context, char **args)
{
	struct hook_arguments arguments;
	struct err err;

	/* These two appear only in what hutch itself writes. */
	if (args[0] && text_equal(args[0], "shell") && args[1] && !args[2])
		return hook_serve_shell(context, args[1]);
	if (args[0] && text_equal(args[0], "from") && args[1] && args[2] && args[3])
		return hook_serve_from(context, args[1], args + 2);
	if (read_arguments(context, args, &arguments, &err) < 0)
		return arguments_refuse(context, &err);
	if (arguments.common.help) {
		print_help(context->arena);
		return 0;
	}
	return arguments.verb ? install(context, &arguments)
			      : hook_serve(context, arguments.agent, arguments.common.block_only);
}
