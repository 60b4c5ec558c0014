/* `hutch policy check`, `show` and `trust`. What they print of a file is escaped first. */
#include <stdio.h>

#include "base/path.h"
#include "base/scope.h"
#include "base/text.h"
#include "cli/arguments.h"
#include "cli/say.h"
#include "cli/settings_layers.h"
#include "guard/guard.h"
#include "policy/flags.h"
#include "policy/load.h"
#include "policy/network.h"
#include "policy/show.h"
#include "policy/trust.h"
#include "sandbox/event_json.h"
#include "sandbox/state.h"

static int print_help(void)
{
	fputs("Usage: hutch policy check FILE [--json]\n"
	      "       hutch policy show [OPTIONS OF RUN] [--json]\n"
	      "       hutch policy trust [--json]\n"
	      "\n"
	      "  check  Tell whether a policy file is valid, and what in it may surprise\n"
	      "  show   Print what all layers make together, with each value's origin\n"
	      "  trust  Accept the workspace's hutch.yaml as it is now; with no such file,\n"
	      "         forget the ones that were accepted\n"
	      "\n"
	      "A policy is YAML whose keys are the options of `hutch run`. The layers are\n"
	      "profiles, ~/.config/hutch/policy.yaml, hutch.yaml, --policy and flags: lists\n"
	      "add up, and a later single value wins.\n"
	      "\n"
	      "Examples:\n"
	      "  echo 'hide: [.env]' > hutch.yaml && hutch policy trust\n"
	      "  hutch policy check ci.yaml\n"
	      "  hutch policy show --profile read-only --memory 2G\n",
	      stdout);
	return 0;
}

static int usage_error(const struct context *context, const char *problem)
{
	struct err err;

	err_set(&err, 0, "%s", problem);
	return arguments_refuse(context, &err);
}

/* A file may switch off a rule of the user's own policy, so those count too, where they load. */
static int check_rules(const struct context *context, const struct policy *policy, struct err *err)
{
	const char *path = path_join(context->arena, context->host.config_dir, "policy.yaml");
	const struct guard_rules *rules;
	struct policy both = { 0 };
	entries own = { 0 };

	if (guard_rules_load(context->arena, policy, &rules, err) == 0)
		return guard_rules_verify(rules, err);
	if (load_file(context->arena, path, LAYER_USER, &own, &(struct err){ 0 }) < 0)
		return -1;
	vec_each(entry, &own)
		if (entry->rule)
			vec_push(context->arena, &both.guard.rules, *entry->rule);
	vec_each(rule, &policy->guard.rules)
		vec_push(context->arena, &both.guard.rules, *rule);
	if (guard_rules_load(context->arena, &both, &rules, err) < 0)
		return -1;
	return guard_rules_verify(rules, err);
}

static int check_file(const struct context *context, const char *path, strings *notes,
		      struct err *err)
{
	entries list = { 0 };
	struct merged merged;

	if (load_file(context->arena, path, LAYER_FILE, &list, err) < 0 ||
	    merge_layers(context->arena, context->host.config_dir, &list, &merged, err) < 0 ||
	    check_rules(context, &merged.policy, err) < 0)
		return -1;
	vec_each(entry, &merged.entries)
		if (entry->network)
			vec_each(note, &entry->network->notes)
				vec_push(context->arena, notes, *note);
	return 0;
}

static json_t *check_json(const char *path, const char *error, const strings *notes)
{
	json_t *whole = json_pack("{s:o, s:b, s:o}", "file", say_json_text(path), "valid", !error,
				  "error", say_json_text(error));

	if (notes->len)
		json_object_set_new(whole, "notes", json_from_strings(notes));
	return whole;
}

static int policy_check(const struct context *context, char **args)
{
	struct arguments arguments;
	struct err err;

	if (arguments_read(context, args, &arguments, &err) < 0)
		return arguments_refuse(context, &err);
	if (arguments.help)
		return print_help();
	if (arguments.operands.len != 1)
		return usage_error(context, "policy check takes one FILE");

	const char *path = arguments.operands.items[0];
	strings notes = { 0 };
	bool valid = check_file(context, path, &notes, &err) == 0;
	vec_each(note, &notes)
		say("note: %s", *note);
	if (arguments.json)
		say_json(check_json(path, valid ? NULL : err.text, &notes));
	else if (valid)
		printf("%s: valid\n", text_escape(context->arena, path));
	return valid ? 0 : command_failed(&err);
}

/* A flag's path starts at the current directory, but the output is a file, where it would not. */
static void rebase_paths(const struct context *context, entries *flags)
{
	const char *root = context->workspace.root, *cwd = context->host.cwd;
	const char *below = root ? path_below(root, cwd) : NULL;

	vec_each(flag, flags) {
		const char *path = flag->value.text;
		bool whole_workspace = entry_is(flag, "read") && text_equal(path, ".");

		if (flag->option->traits & OPTION_PATH && path[0] != '~' && !whole_workspace)
			flag->value.text = path_join(context->arena, below ? below : cwd, path);
	}
}

static const struct {
	const char *name, *note;
} workspace_states[] = {
	[WORKSPACE_POLICY_ABSENT] = { "absent", NULL },
	[WORKSPACE_POLICY_IGNORED] = { "ignored", NULL },
	[WORKSPACE_POLICY_REMOVED] = { "missing", "was trusted and is now missing" },
	[WORKSPACE_POLICY_UNTRUSTED] = { "untrusted", "is not trusted and is left out; "
						      "`hutch policy trust` accepts it" },
	[WORKSPACE_POLICY_TRUSTED] = { "trusted", NULL },
};

static json_t *workspace_json(const struct workspace_policy *file)
{
	return json_pack("{s:o, s:s, s:o}", "file", say_json_text(file->path), "state",
			 workspace_states[file->state].name, "sha256", say_json_text(file->hash));
}

static void print_merged(struct arena *arena, const struct layers *layers, const entries *merged)
{
	const struct workspace_policy *file = &layers->workspace;

	if (workspace_states[file->state].note)
		say("%s %s", file->path, workspace_states[file->state].note);
	if (entries_switch(&layers->flags, "json"))
		say_json(json_pack("{s:o, s:o}", "policy", show_json(arena, merged),
				   "workspace_policy", workspace_json(file)));
	else
		printf("# A key that is not listed has its default.\n%s", show_yaml(arena, merged));
}

static int policy_show(const struct context *context, char **args)
{
	struct layers layers = { 0 };
	struct merged merged;
	struct err err;
	char **rest;

	if (flags_parse(context->arena, args, &layers.flags, &rest, &err) < 0)
		return arguments_refuse(context, &err);
	if (entries_last(&layers.flags, "help"))
		return print_help();
	if (*rest)
		return usage_error(context,
				   "policy show takes only options; --policy FILE adds a file");
	rebase_paths(context, &layers.flags);
	if (layers_read(context, &layers, &err) < 0 ||
	    layers_merge(context, &layers, &merged, &err) < 0)
		return command_failed(&err);
	print_merged(context->arena, &layers, &merged.entries);
	return 0;
}

static int update_trust(const struct context *context, struct workspace_policy *file,
			struct err *err)
{
	if (workspace_policy_read(context, file, err) < 0)
		return -1;
	if (!file->path)
		return fail(err, 0, "%s is no workspace; run this in a project", context->host.cwd);
	if (file->state == WORKSPACE_POLICY_ABSENT)
		return fail(err, 0, "there is no %s to trust; write it first", file->path);
	if (file->state != WORKSPACE_POLICY_REMOVED)
		return workspace_policy_trust(context, file, err);

	autoclose int state = state_open(&context->host, err);
	if (state < 0 || trust_forget(context->arena, context->workspace.state_dir, err) < 0)
		return -1;
	file->state = WORKSPACE_POLICY_ABSENT;
	return 0;
}

static int policy_trust(const struct context *context, char **args)
{
	struct workspace_policy file;
	struct arguments arguments;
	struct err err;

	if (arguments_read(context, args, &arguments, &err) < 0)
		return arguments_refuse(context, &err);
	if (arguments.help)
		return print_help();
	if (arguments.operands.len)
		return usage_error(
			context,
			"policy trust takes no FILE; it trusts the workspace's hutch.yaml");
	if (update_trust(context, &file, &err) < 0)
		return command_failed(&err);

	const char *path = text_escape(context->arena, file.path);
	if (arguments.json)
		say_json(workspace_json(&file));
	else if (file.state == WORKSPACE_POLICY_TRUSTED)
		printf("%s: trusted (SHA-256 %s)\n", path, file.hash);
	else
		printf("%s: missing, so the trust in it is forgotten\n", path);
	return 0;
}

int cmd_policy(const struct context *context, char **args)
{
	static const struct {
		const char *name;
		int (*run)(const struct context *context, char **args);
	} verbs[] = {
		{ "check", policy_check },
		{ "show", policy_show },
		{ "trust", policy_trust },
	};

	if (args[0] && arguments_is_help(args[0]))
		return print_help();
	array_each(verb, verbs)
		if (args[0] && text_equal(verb->name, args[0]))
			return verb->run(context, args + 1);
	return arguments_refuse_verb(context, args[0]);
}
