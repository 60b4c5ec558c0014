/* hutch forward: serves a running sandbox's port on the host's loopback. */
#include <stdio.h>

#include "cli/arguments.h"
#include "cli/names.h"
#include "cli/say.h"
#include "sandbox/event_json.h"
#include "sandbox/forward.h"

#define FORWARD_VERSION 1

static int print_help(void)
{
	fputs("Usage: hutch forward NAME [HOSTPORT:]PORT [--json]\n"
	      "\n"
	      "Makes PORT of a running sandbox reachable on the host's loopback, until this\n"
	      "command is interrupted or the sandbox stops. A HOSTPORT of 0 picks a free one.\n"
	      "The server may listen on 127.0.0.1 or ::1, and may start later.\n"
	      "\n"
	      "      --json  Print one line of JSON once the port is open\n"
	      "\n"
	      "Examples:\n"
	      "  hutch forward dev 3000\n"
	      "  hutch forward . 0:8080\n",
	      stdout);
	return 0;
}

static int read_operands(const strings *operands, struct port_pair *ports, struct err *err)
{
	if (operands->len != 2)
		return fail(err, 0, "expected NAME [HOSTPORT:]PORT");
	if (name_check(operands->items[0], err) < 0)
		return -1;
	return port_pair_parse(operands->items[1], ports, err);
}

static void announce(struct arena *arena, const char *name, const struct forward *forward,
		     bool json)
{
	const struct port_pair *ports = &forward->ports;
	autobuf struct buf line = { 0 };
	strings addresses = { 0 };

	vec_push(arena, &addresses, arena_printf(arena, "127.0.0.1:%u", ports->host));
	if (forward->v6 >= 0)
		vec_push(arena, &addresses, arena_printf(arena, "[::1]:%u", ports->host));
	if (!json) {
		say("port %u of %s is at %s until you interrupt this", ports->inside, name,
		    addresses.items[0]);
		return;
	}
	json_add_line(&line,
		      json_pack("{s:i, s:s, s:i, s:i, s:o}", "version", FORWARD_VERSION, "name",
				name, "host_port", (int)ports->host, "port", (int)ports->inside,
				"addresses", json_from_strings(&addresses)));
	fputs(line.data, stdout);
	fflush(stdout);
}

int cmd_forward(const struct context *context, char **args)
{
	autonamed struct named sandbox = NAMED_NONE;
	struct arguments arguments;
	struct port_pair ports;
	struct err err;

	if (arguments_read(context, args, &arguments, &err) < 0)
		return arguments_refuse(context, &err);
	if (arguments.help)
		return print_help();
	if (read_operands(&arguments.operands, &ports, &err) < 0)
		return arguments_refuse(context, &err);
	if (name_resolve(context, arguments.operands.items[0], CHOOSE_SOLE_RUNNING, &sandbox,
			 &err) <= 0) {
		int status = arguments_failed(&arguments, &err);

		name_say_choices(&sandbox);
		return status;
	}

	autoforward struct forward forward = FORWARD_OF(ports);
	if (forward_open(&forward, &context->host, sandbox.name, sandbox.record, &err) < 0)
		return arguments_failed(&arguments, &err);
	announce(context->arena, sandbox.name, &forward, arguments.json);
	if (forward_serve(&forward, &err) < 0)
		return arguments_failed(&arguments, &err);
	say("%s has stopped", sandbox.name);
	return 0;
}
