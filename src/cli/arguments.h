/* The arguments of the subcommands that act on a sandbox, where options may come anywhere. */
#pragma once

#include "cli/commands.h"

/* What a subcommand takes besides --json and --help. */
enum {
	TAKES_FOLLOW = 1 << 0,
	TAKES_SAVE = 1 << 1,
	TAKES_HOST_PORT = 1 << 2,
	TAKES_ALLOW = 1 << 3, /* --allow HOST, as pasted from a denial, is the operand HOST */
	TAKES_QUIET = 1 << 4,
	TAKES_ALL = 1 << 5,
	TAKES_INSTALL = 1 << 6,
	TAKES_EDITOR = 1 << 7,
	TAKES_WRAP = 1 << 8,
	TAKES_PATHS = 1 << 9, /* the words after -- are not operands */
	TAKES_STAT = 1 << 10,
	TAKES_LIST = 1 << 11,
	TAKES_POINT = 1 << 12,
	TAKES_CLUSTER = 1 << 13,
};

struct arguments {
	strings operands, hosts, host_ports, editors, paths, points;
	strings drivers, contexts, namespaces;
	bool json, help, follow, save, quiet, all, install, block_only, wrap, stat, list;
};

/* Takes the flags of the context's grammar. */
int arguments_read(const struct context *context, char **args, struct arguments *out,
		   struct err *err);
bool arguments_is_help(const char *word);
/* For a subcommand whose one operand is an optional NAME. Gives "." for none, NULL on failure. */
const char *arguments_optional_name(const struct arguments *arguments, struct err *err);

struct flag_outline {
	const char *name, *letter;
	const char *argument, *summary; /* each may be NULL */
};

typedef VEC(struct flag_outline) flag_outlines;

flag_outlines arguments_outline(struct arena *arena, const struct grammar *grammar);

/* These say what is wrong, and give the exit status. */
int arguments_refuse(const struct context *context, const struct err *err);
/* For a subcommand with verbs, when `word`, which may be NULL, is none of them. */
int arguments_refuse_verb(const struct context *context, const char *word);
int command_failed(const struct err *err);
/* With --json, also prints a line that has the "error". */
int arguments_failed(const struct arguments *arguments, const struct err *err);
