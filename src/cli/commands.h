/* The subcommands. Each gets the words after its name and gives the exit status. */
#pragma once

#include "plan/workspace.h"

enum {
	STATUS_FAILED = 1,
	STATUS_USAGE = 2,
	/* `run` leaves the small numbers to the command. */
	STATUS_TIMEOUT = 124,
	STATUS_RUN_FAILED = 125,
	STATUS_NOT_EXECUTABLE = 126,
	STATUS_NOT_FOUND = 127,
};

/* What may follow a subcommand, or one of its verbs. */
struct grammar {
	/* As options name their values. "..." repeats the one before. */
	const char *operands;
	unsigned takes;       /* the flags of arguments_read(), */
	unsigned trait;       /* or else those of the policy's options that have this */
	const char *unlisted; /* flags that neither --help nor completion offers */
	const char *verb;
};

/* Where hutch was started. main() fills it in, after clearing up behind runs that crashed. */
struct context {
	struct arena *arena;
	struct host host;
	struct workspace workspace;
	strings reversed; /* as in struct recovery */
	const struct command *command;
	const struct grammar *grammar; /* of the verb, if one was given */
};

struct command {
	const char *name;
	int (*run)(const struct context *context, char **args);
	int failure_status;
	const char *summary;
	struct grammar grammar;
	const struct grammar *verbs; /* NULL, or rows that end with one that has no verb */
};

/* Ends with a row that has no name. */
extern const struct command commands[];

const struct command *command_find(const char *name);
/* That of the verb `first_word`, else the command's own. The word may be NULL. */
const struct grammar *command_grammar(const struct command *command, const char *first_word);
strings command_verbs(struct arena *arena, const struct command *command);
/* `flag` is a name without its dashes. */
bool grammar_lists(const struct grammar *grammar, const char *flag);

int cmd_agent_config(const struct context *context, char **args);
int cmd_allow(const struct context *context, char **args);
int cmd_apply(const struct context *context, char **args);
int cmd_create(const struct context *context, char **args);
int cmd_diff(const struct context *context, char **args);
int cmd_discard(const struct context *context, char **args);
int cmd_doctor(const struct context *context, char **args);
int cmd_download(const struct context *context, char **args);
int cmd_edit(const struct context *context, char **args);
int cmd_exec(const struct context *context, char **args);
int cmd_forward(const struct context *context, char **args);
int cmd_guard(const struct context *context, char **args);
int cmd_hook(const struct context *context, char **args);
int cmd_image(const struct context *context, char **args);
int cmd_inspect(const struct context *context, char **args);
int cmd_logs(const struct context *context, char **args);
int cmd_ls(const struct context *context, char **args);
int cmd_policy(const struct context *context, char **args);
int cmd_revoke(const struct context *context, char **args);
int cmd_rm(const struct context *context, char **args);
int cmd_run(const struct context *context, char **args);
int cmd_shell(const struct context *context, char **args);
int cmd_ssh_config(const struct context *context, char **args);
int cmd_start(const struct context *context, char **args);
int cmd_stop(const struct context *context, char **args);
int cmd_undo(const struct context *context, char **args);
int cmd_upload(const struct context *context, char **args);
int cmd_why(const struct context *context, char **args);
