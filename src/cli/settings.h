/* From the words of a command line to the policy that all layers make together. */
#pragma once

#include "cli/commands.h"
#include "policy/option.h"
#include "policy/policy.h"

struct settings {
	struct policy policy;
	bool json, help;
	char **command;    /* the words after the options; command[0] may be NULL */
	bool idle_is_flag; /* in a file it may be meant for other sandboxes */
};

/*
 * Parses the options and loads the layers, asking on a terminal about a workspace's file that is
 * not trusted. With --help it loads nothing. After a failure `policy.report` is still set if the
 * flag was read.
 */
int settings_load(const struct context *context, char **args, struct settings *settings,
		  struct err *err);

/* The same for a subcommand that runs no command, and so may print JSON. */
int settings_load_without_command(const struct context *context, char **args,
				  struct settings *settings, struct err *err);

/* The lines of --help for the grammar's options, but for `described`, which may be NULL. */
void settings_print_options(const struct grammar *grammar, const char *described);
