/* hutch: picks the subcommand. */
#include <fcntl.h>
#include <signal.h>
#include <sys/resource.h>
#include <unistd.h>

#include "base/arguments.h"
#include "base/text.h"
#include "changes/apply/journal.h"
#include "changes/history/checkpoint.h"
#include "cli/commands.h"
#include "cli/completion.h"
#include "cli/inside.h"
#include "cli/say.h"
#include "config.h"
#include "sandbox/record.h"

#define DESCRIPTORS_MIN 64

static void print_help(FILE *out)
{
	fputs("Usage: hutch COMMAND [ARG...]\n"
	      "\n"
	      "Runs a command on your project, as you, with your keys, the rest of your home,\n"
	      "your other processes and all hosts but those you allow out of its reach.\n"
	      "\n"
	      "Commands:\n",
	      out);
	for (const struct command *command = commands; command->name; command++)
		fprintf(out, "  %-12s %s\n", command->name, command->summary);
	fputs("\n"
	      "Examples:\n"
	      "  hutch run make test          Build and test; only the project is writable\n"
	      "  hutch run --hide .env bash   A shell that cannot read .env\n"
	      "  hutch run claude             A coding agent that never sees its API key\n"
	      "  hutch run --image alpine sh  A shell in an image; --here mounts this directory\n"
	      "  hutch create dev             A sandbox that lasts; `hutch shell dev` enters it\n"
	      "  hutch allow . example.com    Let it reach one more host, from another terminal\n"
	      "  hutch doctor                 What holds on this host, and how to close gaps\n"
	      "\n"
	      "`hutch COMMAND --help` and `man hutch` tell more; --version names the release.\n",
	      out);
}

/* Otherwise the first file that we open would stand in for a closed stream. */
static void fill_standard_descriptors(void)
{
	for (int fd = 0; fd < 3; fd++)
		if (fcntl(fd, F_GETFD) < 0 && open("/dev/null", O_RDWR) < 0)
			_exit(STATUS_RUN_FAILED);
}

static void recover(struct context *context)
{
	struct change_log log = { .arena = context->arena };
	struct err err;
	int result = records_recover(&context->host, &log, &err);

	vec_each(change, &log.entries)
		say("after a run that was cut short: %s", change_describe(context->arena, change));
	if (result < 0)
		say("%s", err.text);

	struct recovery recovery = { 0 };
	result = journal_recover(context->arena, &context->host, &recovery, &err);
	context->reversed = recovery.reversed;
	vec_each(notice, &recovery.notices)
		say("%s", *notice);
	if (result < 0)
		say("%s", err.text);
	checkpoint_recover(&context->host);
}

/* A run may have deleted the very directory from which its user wants to undo that. */
static int find_host(struct arena *arena, const char *command, struct host *host, struct err *err)
{
	static const char *const rescuers[] = { "diff", "apply", "discard", "undo" };

	if (host_inspect(arena, host, err) == 0)
		return 0;

	const char *cwd = host_deleted_cwd(arena);
	array_each(rescuer, rescuers) {
		if (cwd && text_equal(command, *rescuer)) {
			host_inspect_at(arena, cwd, host);
			return 0;
		}
	}
	return -1;
}

/* Or whatever failed first would be blamed. */
static int check_descriptors(struct err *err)
{
	struct rlimit files;

	if (getrlimit(RLIMIT_NOFILE, &files) < 0 || files.rlim_cur >= DESCRIPTORS_MIN)
		return 0;
	return fail(
		err, 0,
		"the limit of open files is %u, and hutch needs %d; raise it with `ulimit -n 1024`",
		(unsigned)files.rlim_cur, DESCRIPTORS_MIN);
}

static int dispatch(const struct command *command, char **args)
{
	autoarena struct arena arena = { 0 };
	struct context context = { .arena = &arena,
				   .command = command,
				   .grammar = command_grammar(command, args[0]) };
	struct err err;

	if (check_descriptors(&err) < 0 ||
	    find_host(&arena, command->name, &context.host, &err) < 0) {
		say("%s", err.text);
		return command->failure_status;
	}
	recover(&context);
	workspace_find(&arena, &context.host, &context.workspace);

	int status = command->run(&context, args);
	if (fflush(stdout) != 0 || ferror(stdout)) {
		say("cannot write to standard output");
		return command->failure_status;
	}
	return status;
}

static int complete(char **words)
{
	autoarena struct arena arena = { 0 };
	struct context context = { .arena = &arena };
	struct err unused;

	if (host_inspect(&arena, &context.host, &unused) < 0)
		return STATUS_FAILED;
	completion_print(&context, words);
	return 0;
}

static const char *nearest_command(const char *word, const strings *names)
{
	/* What other tools call these. */
	static const char *const synonyms[][2] = {
		{ "deny", "revoke" },     { "kill", "stop" },         { "attach", "shell" },
		{ "pull", "image pull" }, { "load", "image load" },   { "images", "image ls" },
		{ "rmi", "image rm" },    { "prune", "image prune" },
	};

	array_each(synonym, synonyms)
		if (text_equal(word, (*synonym)[0]))
			return (*synonym)[1];
	return text_nearest(word, names);
}

int main(int argc, char **argv)
{
	autoarena struct arena arena = { 0 };
	strings names = { 0 };

	fill_standard_descriptors();
	/* Ignored, it would take the status of each program that we run. */
	signal(SIGCHLD, SIG_DFL);
	inside_hand_over(argv);
	argv = arguments_copy(&arena, argv);
	if (argc < 2) {
		print_help(stderr);
		return STATUS_USAGE;
	}
	if (text_equal(argv[1], "--complete"))
		return complete(argv + 2);
	for (const struct command *command = commands; command->name; command++) {
		if (text_equal(argv[1], command->name))
			return dispatch(command, argv + 2);
		if (text_equal(argv[1], "help") && argc > 2 && text_equal(argv[2], command->name))
			return dispatch(command, (char *[]){ (char[]){ "--help" }, NULL });
		if (argv[1][0] != '-')
			vec_push(&arena, &names, command->name);
	}
	if (text_equal(argv[1], "--help") || text_equal(argv[1], "-h") ||
	    text_equal(argv[1], "help")) {
		print_help(stdout);
		return 0;
	}
	if (text_equal(argv[1], "--version")) {
		puts("hutch " HUTCH_VERSION);
		return 0;
	}
	if (argv[1][0] == '-')
		say("argument 1: unknown option '%.100s'; options follow the command, as in `hutch "
		    "run --read . make`; see --help",
		    argv[1]);
	else
		say("unknown command '%s'; the nearest is `hutch %s`, and `hutch run %s` sandboxes "
		    "it",
		    argv[1], nearest_command(argv[1], &names), argv[1]);
	return STATUS_USAGE;
}
