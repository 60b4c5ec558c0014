/* hutch allow and hutch revoke: change what a running sandbox may reach, and keep the change. */
#include <stdio.h>

#include "base/text.h"
#include "cli/arguments.h"
#include "cli/explain.h"
#include "cli/names.h"
#include "cli/order.h"
#include "cli/saved_change.h"
#include "cli/saved_mark.h"
#include "cli/say.h"
#include "sandbox/control_protocol.h"
#include "sandbox/event_json.h"

#define ITEMS_MAX 256

static int print_help(void)
{
	fputs("Usage: hutch allow NAME [--save] [--json] HOST[:PORT]...\n"
	      "       hutch allow NAME [--save] [--json] --host-port [HOSTPORT:]PORT\n"
	      "       hutch revoke NAME [--save] [--json] HOST[:PORT]...\n"
	      "       hutch revoke NAME [--save] [--json] --host-port [HOSTPORT:]PORT\n"
	      "\n"
	      "Changes at once what a running sandbox may reach. NAME is `.` for the one in\n"
	      "this workspace. No port means 80 and 443, and HOST:* means every port.\n"
	      "`revoke` overrules any grant, and ends the open connections. `allow` lifts a\n"
	      "`revoke`, but not a policy's deny.\n"
	      "\n"
	      "  --host-port [HOSTPORT:]PORT  A port of the host's loopback\n"
	      "  --save                       Keep the change for the repository; the\n"
	      "                               sandbox need not be running\n"
	      "  --json                       Print what changed as JSON\n"
	      "\n"
	      "Examples:\n"
	      "  hutch allow . example.com\n"
	      "  hutch allow . --save '*.example.com' git.example.com:22\n"
	      "  hutch allow build --host-port 5432\n"
	      "  hutch revoke . 'example.com:*'\n",
	      stdout);
	return 0;
}

static int add_item(struct order *order, const char *text, bool is_port, struct err *err)
{
	struct rule_change change;

	if (order->items.len == ITEMS_MAX)
		return fail(err, 0, "%s takes at most %d hosts at a time", order->verb, ITEMS_MAX);
	if (rule_change_parse(order->context->arena, text, is_port, &change, err) < 0)
		return fail_context(err, "%s %.100s", is_port ? "--host-port" : order->verb, text);
	vec_push(order->context->arena, &order->items,
		 (struct item){ .live = change, .kept = change });
	return 0;
}

static bool looks_like_host(struct arena *arena, const char *word)
{
	struct target target;
	struct err unused;

	return strpbrk(word, ".:") && target_parse(arena, word, &target, &unused) == 0;
}

static int fail_without_name(const struct order *order, struct err *err)
{
	const struct arguments *arguments = &order->arguments;
	autobuf struct buf rest = { 0 };

	vec_each(host, &arguments->operands)
		buf_printf(&rest, " %s", explain_for_shell(order->context->arena, *host));
	vec_each(port, &arguments->host_ports)
		buf_printf(&rest, " --host-port %s", *port);
	return fail(err, 0,
		    "%s needs a sandbox's NAME first, or `.` for this workspace's; try `hutch %s "
		    ".%s%s`",
		    order->verb, order->verb, arguments->save ? " --save" : "",
		    rest.len ? rest.data : " HOST");
}

/* A sandbox may be named like a host, so only one that is not there counts as forgotten. */
static bool lacks_name(const struct order *order)
{
	const strings *operands = &order->arguments.operands;
	autonamed struct named sandbox = NAMED_NONE;
	struct err unused;

	if (!operands->len)
		return true;

	const char *first = operands->items[0];
	return looks_like_host(order->context->arena, first) &&
	       (name_check(first, &unused) < 0 ||
		name_resolve(order->context, first, CHOOSE_NEWEST, &sandbox, &unused) == 0);
}

static int read_items(struct order *order, struct err *err)
{
	const strings *operands = &order->arguments.operands;

	if (lacks_name(order))
		return fail_without_name(order, err);
	if (name_check(operands->items[0], err) < 0)
		return -1;
	for (size_t i = 1; i < operands->len; i++)
		if (add_item(order, operands->items[i], false, err) < 0)
			return -1;
	vec_each(port, &order->arguments.host_ports)
		if (add_item(order, *port, true, err) < 0)
			return -1;
	if (!order->items.len)
		return fail(err, 0,
			    "%s needs a HOST[:PORT] or --host-port after the sandbox's NAME",
			    order->verb);
	return 0;
}

static int find_stopped(struct order *order, const char *name, struct err *err)
{
	autonamed struct named stopped = NAMED_NONE;
	struct err unused;

	if (name_resolve(order->context, name, CHOOSE_LASTING, &stopped, &unused) <= 0)
		return -1;
	if (!order->arguments.save)
		return fail(err, 0,
			    "%s is stopped; `hutch start %s` starts it, and --save keeps the "
			    "change for its next start",
			    name, name);
	order->stopped_repository = stopped.repository_dir;
	return 0;
}

static int find_sandbox(struct order *order, struct err *err)
{
	const char *name = order->arguments.operands.items[0];
	int found = name_resolve(order->context, name, CHOOSE_SOLE_RUNNING, &order->sandbox, err);

	if (found != 0)
		return found > 0 ? 0 : -1;
	if (!text_equal(name, NAME_HERE))
		return find_stopped(order, name, err);
	if (order->arguments.save)
		return 0;

	const struct err cause = *err;
	return fail(err, 0, "%s; --save keeps the change for the runs to come", cause.text);
}

static int open_saved(struct order *order, struct err *err)
{
	const struct context *context = order->context;
	const char *here = context->workspace.state_dir;
	const char *dir = order->sandbox.name         ? order->sandbox.repository_dir
			  : order->stopped_repository ? order->stopped_repository
						      : here;

	if (!*dir)
		return fail(err, 0, "the repository of %s is not known yet; try again",
			    order->arguments.operands.items[0]);
	if (saved_open(context, dir, &order->saved, err) < 0)
		return -1;
	return text_equal(dir, here) ? saved_other_rules(context, &order->others, err) : 0;
}

static const char *optional_text(struct arena *arena, const json_t *object, const char *key)
{
	return json_object_get(object, key) ? json_text_at(arena, object, key) : NULL;
}

static int tell_keeper(struct order *order, struct err *err)
{
	struct arena *arena = order->context->arena;
	const struct named *sandbox = &order->sandbox;
	json_t *changes = json_array();
	json_auto_t *answer = NULL;

	vec_each(item, &order->items)
		json_array_append_new(changes, order_item_json(arena, item));
	if (control_ask(&order->context->host, sandbox->name, sandbox->record,
			json_pack("{s:s, s:o, s:o}", "verb", order->verb, "changes", changes,
				  "saved_file", say_json_text(order->saved.path)),
			&answer, err) < 0)
		return fail_context(err, "%s", sandbox->name);
	order->pending = !answer;
	for (size_t i = 0; i < order->items.len; i++) {
		const json_t *done = json_array_get(json_object_get(answer, "changes"), i);
		struct item *item = &order->items.items[i];

		item->live.changed = json_is_true(json_object_get(done, "changed"));
		item->live.remains = optional_text(arena, done, "remains");
		item->live.limited = optional_text(arena, done, "limited");
		item->live.denied = optional_text(arena, done, "denied");
		item->kept.granted = optional_text(arena, done, "granted");
	}
	return 0;
}

static int edit_saved(struct order *order, struct err *err)
{
	struct arena *arena = order->context->arena;

	vec_each(item, &order->items) {
		autoarena struct arena texts = { 0 };
		const char *before = saved_text(&texts, &order->saved.rules);

		if (!order->grants)
			item->denial_saved =
				saved_revoke(arena, &order->saved, &order->others, &item->kept);
		else if (saved_allow(arena, &order->saved, &order->others, &item->kept, err) < 0)
			return -1;
		item->file_changed = !text_equal(before, saved_text(&texts, &order->saved.rules));
	}
	return 0;
}

/* The next `run --reuse` may join a sandbox that has taken the change. */
static int store_saved(const struct order *order, struct err *err)
{
	const struct context *context = order->context;
	const struct named *sandbox = &order->sandbox;
	const char *before = sandbox->lasting && !order->pending
				     ? saved_mark_of_repository(context, sandbox->repository_dir)
				     : NULL;

	if (saved_replace(&order->saved, saved_text(context->arena, &order->saved.rules), err) < 0)
		return -1;
	if (before)
		saved_mark_advance(context, sandbox, before);
	return 0;
}

/* Whatever can refuse a grant does so before anything has changed. */
static int carry_out(struct order *order, struct err *err)
{
	bool save = order->arguments.save;

	if (find_sandbox(order, err) < 0 || (save && open_saved(order, err) < 0) ||
	    (save && order->grants && edit_saved(order, err) < 0) ||
	    (order->sandbox.name && tell_keeper(order, err) < 0))
		return -1;
	if (!save)
		return 0;
	/* Only the sandbox knows what its flags and profiles grant. */
	if (!order->grants && edit_saved(order, err) < 0)
		return -1;
	if (store_saved(order, err) < 0)
		return order->sandbox.name
			       ? fail_context(err, "changed %s, but not saved", order->sandbox.name)
			       : -1;
	return 0;
}

static int change_rules(const struct context *context, char **args, bool grants)
{
	struct order order = { .context = context,
			       .verb = context->command->name,
			       .grants = grants,
			       .sandbox = NAMED_NONE,
			       .saved.dir = -1 };
	struct err err;

	if (arguments_read(context, args, &order.arguments, &err) < 0)
		return arguments_refuse(context, &err);
	if (order.arguments.help)
		return print_help();
	if (read_items(&order, &err) < 0)
		return arguments_refuse(context, &err);

	int result = carry_out(&order, &err);
	saved_close(&order.saved);
	named_close(&order.sandbox);
	if (result < 0) {
		int status = command_failed(&err);

		name_say_choices(&order.sandbox);
		return status;
	}
	order_report(&order);
	return 0;
}

int cmd_allow(const struct context *context, char **args)
{
	return change_rules(context, args, true);
}

int cmd_revoke(const struct context *context, char **args)
{
	return change_rules(context, args, false);
}
