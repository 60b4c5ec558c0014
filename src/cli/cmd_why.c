/* hutch why: the digest of an audit trail. Its text may be a sandbox's, so all of it is escaped. */
#include <stdio.h>

#include "base/text.h"
#include "cli/arguments.h"
#include "cli/explain.h"
#include "cli/names.h"
#include "cli/say.h"
#include "sandbox/profile_advice.h"
#include "sandbox/trail.h"

#define WHY_VERSION 1
#define LOCALHOST_HINT \
	"the sandbox's localhost is its own; a port of the host's needs --host-port PORT"

static int print_help(void)
{
	fputs("Usage: hutch why [NAME] [--json]\n"
	      "\n"
	      "Tells what a sandbox could not reach, why, and what would allow it. Without\n"
	      "NAME, or with `.`, that is this workspace's newest sandbox, also one that has\n"
	      "ended. It also lists the hosts that the agent has asked for with\n"
	      "`hutch request`, until you allow or revoke them.\n"
	      "\n"
	      "Examples:\n"
	      "  hutch why\n"
	      "  hutch why build --json | jq -r '.denials[].flag // empty'\n",
	      stdout);
	return 0;
}

static int read_digest(const struct context *context, const char *name, blocked_list *lines,
		       struct err *err)
{
	autotrail struct trail_reader reader =
		trail_reader(trail_path(context->arena, &context->host, name));
	struct digest digest = { 0 };
	int result = trail_digest(&reader, &digest, err);

	*lines = digest_list(context->arena, &digest);
	digest_free(&digest);
	return result;
}

static const char *name_if_running(const struct named *sandbox)
{
	return sandbox->record >= 0 ? sandbox->name : NULL;
}

static void print_json(struct arena *arena, const struct named *sandbox, const blocked_list *lines)
{
	say_json(json_pack("{s:i, s:o, s:s, s:o, s:o, s:o}", "version", WHY_VERSION, "name",
			   say_json_text(sandbox->name), "state", name_state(sandbox), "workspace",
			   say_json_text(sandbox->workspace), "denials",
			   explain_list_json(arena, lines), "requests",
			   explain_requests_json(arena, lines, name_if_running(sandbox))));
}

static void print_requests(struct arena *arena, const struct named *sandbox,
			   const blocked_list *lines)
{
	const char *heading =
		"\nThe agent asks for these hosts. Run the command for each that you grant:\n";

	vec_each(line, lines) {
		const char *command = explain_grant(arena, line, name_if_running(sandbox));
		const char *reason = explain_reason(arena, &line->last);

		if (!command)
			continue;
		printf("%s  %s\n", heading, text_escape(arena, command));
		if (reason)
			printf("    %s\n", text_escape(arena, reason));
		heading = "";
	}
}

static blocked_list without_requests(struct arena *arena, const blocked_list *lines)
{
	blocked_list rest = { 0 };

	vec_each(line, lines)
		if (line->last.kind != EVENT_HOST_REQUEST)
			vec_push(arena, &rest, *line);
	return rest;
}

static void print_denials(struct arena *arena, const struct named *sandbox,
			  const blocked_list *lines)
{
	const char *name = text_escape(arena, sandbox->name);
	const char *host = explain_first_host(arena, lines);
	blocked_list ordered = explain_order(arena, lines);
	bool runs = sandbox->record >= 0;

	printf("%s:%s\n", text_escape(arena, name_describe(arena, sandbox)),
	       lines->len ? "" : " nothing was blocked");
	if (!lines->len)
		puts("  note: " LOCALHOST_HINT);
	vec_each(line, &ordered)
		printf("  %s\n", text_escape(arena, explain_line(arena, line)));
	if (host && runs)
		printf("\n`hutch allow %s %s` allows a host at once; --save keeps it.\n", name,
		       host);
	else if (host)
		printf("\n`hutch allow . --save %s` allows a host for the repository.\n", host);
}

static void print_text(struct arena *arena, const struct named *sandbox, const blocked_list *lines)
{
	blocked_list denials = without_requests(arena, lines);

	print_denials(arena, sandbox, &denials);
	print_requests(arena, sandbox, lines);
}

int cmd_why(const struct context *context, char **args)
{
	autonamed struct named sandbox = NAMED_NONE;
	struct arguments arguments;
	blocked_list lines;
	struct err err;

	if (arguments_read(context, args, &arguments, &err) < 0)
		return arguments_refuse(context, &err);
	if (arguments.help)
		return print_help();

	const char *name = arguments_optional_name(&arguments, &err);
	if (!name)
		return arguments_refuse(context, &err);

	int found = name_resolve(context, name, CHOOSE_NEWEST, &sandbox, &err);
	if (found <= 0 || read_digest(context, sandbox.name, &lines, &err) < 0) {
		int status = arguments_failed(&arguments, &err);

		if (!found && text_equal(name, NAME_HERE))
			say(LOCALHOST_HINT);
		return status;
	}
	if (!arguments.json)
		profile_advice_add(context->arena, context->host.config_dir, &lines);
	(arguments.json ? print_json : print_text)(context->arena, &sandbox, &lines);
	return 0;
}
