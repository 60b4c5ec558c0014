/* The table of subcommands, which dispatch, the parser, --help and completion all read. */
#include "cli/commands.h"

#include "base/text.h"
#include "cli/arguments.h"
#include "policy/option.h"

static const struct grammar image_verbs[] = {
	{ "", .takes = TAKES_QUIET, .verb = "pull" },
	{ "FILE", .verb = "load" },
	{ "", .verb = "ls" },
	{ "REF ...", .verb = "rm" },
	{ "", .verb = "prune" },
	{ 0 },
};

static const struct grammar hook_verbs[] = {
	{ "AGENT", .takes = TAKES_WRAP, .verb = "install" },
	{ "AGENT", .takes = TAKES_WRAP, .unlisted = "block-only wrap", .verb = "uninstall" },
	{ 0 },
};

static const struct grammar policy_verbs[] = {
	{ "FILE", .verb = "check" },
	{ "", .trait = OPTION_FLAG, .verb = "show" },
	{ "", .verb = "trust" },
	{ 0 },
};

const struct command commands[] = {
	{ "run", cmd_run, STATUS_RUN_FAILED, "Run one command in a throwaway sandbox",
	  .grammar = { "CMD", .trait = OPTION_FLAG } },
	{ "create", cmd_create, STATUS_FAILED,
	  "Make a named sandbox, which lasts until it is removed",
	  .grammar = { "", .trait = OPTION_FLAG, .unlisted = "name report reuse" } },
	{ "exec", cmd_exec, STATUS_RUN_FAILED, "Run a command in a named sandbox",
	  .grammar = { "SANDBOX CMD", .trait = OPTION_EXEC } },
	{ "shell", cmd_shell, STATUS_FAILED, "Open a shell in a named sandbox",
	  .grammar = { "SANDBOX", .trait = OPTION_EXEC, .unlisted = "detach" } },
	{ "upload", cmd_upload, STATUS_FAILED, "Copy files into a named sandbox",
	  .grammar = { "SANDBOX PATH", .takes = TAKES_QUIET | TAKES_ALL } },
	{ "download", cmd_download, STATUS_FAILED, "Copy files out of a named sandbox",
	  .grammar = { "SANDBOX INSIDE PATH", .takes = TAKES_QUIET } },
	{ "ls", cmd_ls, STATUS_FAILED, "List the sandboxes",
	  .grammar = { "", .takes = TAKES_CLUSTER } },
	{ "inspect", cmd_inspect, STATUS_FAILED, "Tell a sandbox's state and policy",
	  .grammar = { .operands = "SANDBOX" } },
	{ "stop", cmd_stop, STATUS_FAILED, "End a sandbox's processes, and keep its files",
	  .grammar = { "SANDBOX ...", .takes = TAKES_CLUSTER } },
	{ "start", cmd_start, STATUS_FAILED, "Start a stopped sandbox",
	  .grammar = { .operands = "SANDBOX" } },
	{ "rm", cmd_rm, STATUS_FAILED, "Stop a sandbox and remove it",
	  .grammar = { "SANDBOX ...", .takes = TAKES_CLUSTER } },
	{ "diff", cmd_diff, STATUS_FAILED, "Show what a run staged, or changed in place",
	  .grammar = { "SANDBOX", .takes = TAKES_PATHS | TAKES_STAT } },
	{ "apply", cmd_apply, STATUS_FAILED, "Make the changes that --review has staged",
	  .grammar = { "SANDBOX", .takes = TAKES_PATHS } },
	{ "discard", cmd_discard, STATUS_FAILED, "Drop the changes that --review has staged",
	  .grammar = { "SANDBOX", .takes = TAKES_PATHS } },
	{ "undo", cmd_undo, STATUS_FAILED, "Reverse the last apply or checkpointed run",
	  .grammar = { "SANDBOX", .takes = TAKES_PATHS | TAKES_LIST | TAKES_POINT } },
	{ "why", cmd_why, STATUS_FAILED, "Tell what was blocked, and what would allow it",
	  .grammar = { .operands = "SANDBOX" } },
	{ "logs", cmd_logs, STATUS_FAILED, "Print a sandbox's audit trail",
	  .grammar = { "SANDBOX", .takes = TAKES_FOLLOW } },
	{ "allow", cmd_allow, STATUS_FAILED, "Let a running sandbox reach a host",
	  .grammar = { "SANDBOX", .takes = TAKES_SAVE | TAKES_HOST_PORT | TAKES_ALLOW,
		       .unlisted = "allow" } },
	{ "revoke", cmd_revoke, STATUS_FAILED, "Cut a running sandbox off from a host",
	  .grammar = { "SANDBOX", .takes = TAKES_SAVE | TAKES_HOST_PORT } },
	{ "edit", cmd_edit, STATUS_FAILED, "Open VS Code, Cursor or Zed in a named sandbox",
	  .grammar = { "SANDBOX", .takes = TAKES_EDITOR } },
	{ "forward", cmd_forward, STATUS_FAILED, "Reach a running sandbox's port from the host",
	  .grammar = { .operands = "SANDBOX" } },
	{ "ssh-config", cmd_ssh_config, STATUS_FAILED,
	  "Let ssh, scp, rsync and git reach NAME.hutch",
	  .grammar = { "", .takes = TAKES_INSTALL } },
	{ "image", cmd_image, STATUS_FAILED, "Pull, load, list and remove images",
	  .verbs = image_verbs },
	{ "agent-config", cmd_agent_config, STATUS_FAILED,
	  "Replace the configuration that a sandbox shows its agent",
	  .grammar = { .operands = "SANDBOX DIR" } },
	{ "guard", cmd_guard, STATUS_FAILED, "Judge a shell command: block it, or sandbox it",
	  .grammar = { .operands = "" } },
	/* Agents take this status for a block, and most others for consent. */
	{ "hook", cmd_hook, STATUS_USAGE, "Guard each shell command of an agent on the host",
	  .grammar = { "AGENT", .takes = TAKES_WRAP }, .verbs = hook_verbs },
	{ "policy", cmd_policy, STATUS_FAILED, "Check, show or trust a policy",
	  .verbs = policy_verbs },
	{ "doctor", cmd_doctor, STATUS_FAILED, "Try out what this host can enforce",
	  .grammar = { .operands = "" } },
	{ 0 },
};

const struct command *command_find(const char *name)
{
	for (const struct command *command = commands; command->name; command++)
		if (text_equal(command->name, name))
			return command;
	return NULL;
}

const struct grammar *command_grammar(const struct command *command, const char *first_word)
{
	for (const struct grammar *one = command->verbs; first_word && one && one->verb; one++)
		if (text_equal(one->verb, first_word))
			return one;
	return &command->grammar;
}

strings command_verbs(struct arena *arena, const struct command *command)
{
	strings verbs = { 0 };

	for (const struct grammar *one = command->verbs; one && one->verb; one++)
		vec_push(arena, &verbs, one->verb);
	return verbs;
}

bool grammar_lists(const struct grammar *grammar, const char *flag)
{
	autoarena struct arena arena = { 0 };
	strings unlisted = text_split(&arena, grammar->unlisted ?: "", " ");

	return !strings_contain(&unlisted, flag);
}
