/* hutch run: one command in a throwaway sandbox. */
#include <errno.h>
#include <signal.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/text.h"
#include "cli/dry_run.h"
#include "cli/explain.h"
#include "cli/report.h"
#include "cli/say.h"
#include "cli/settings.h"

static void print_help(void)
{
	puts("Usage: hutch run [OPTIONS] [--] CMD [ARG...]\n\n"
	     "Runs CMD with the enclosing git work tree (else the current directory) writable, "
	     "the\n"
	     "system read-only, a private home, and only the hosts that you allow in reach. At "
	     "the\n"
	     "end it lists what was blocked.\n\nOptions:");
	settings_print_options(stdout);
	puts("\nExit status: the command's own; 128+n on signal n; 124 on timeout; 125 when hutch "
	     "fails;\n"
	     "126 when CMD cannot be executed; 127 when it is not found.\n\n"
	     "Examples:\n"
	     "  hutch run make -j4\n"
	     "  hutch run --allow example.com curl https://example.com\n"
	     "  hutch run --profile npm --publish 3000 npm run dev\n"
	     "  hutch run --secret API_TOKEN@api.example.com ./deploy\n"
	     "  hutch run --read . --home fresh python3 audit.py\n"
	     "  hutch run --hide '**/.env' --read ~/datasets bash\n"
	     "  hutch run --timeout 90s --memory 2G --report result.json npm test\n"
	     "  hutch run --dry-run true");
}

static void speak(const struct policy *policy, enum voice voice, const char *text)
{
	if (voice == VOICE_WARNING ||
	    (!policy->quiet && (voice == VOICE_NOTICE || isatty(STDERR_FILENO))))
		say("%s", text);
}

static bool is_missing(int code)
{
	return code == ENOENT || code == ENOTDIR;
}

static void explain_not_executed(const struct context *context, const char *program, int code)
{
	const char *path = path_join(context->arena, context->host.cwd, program);

	if (!is_missing(code))
		say("%s: cannot execute: %s", program, strerror(code));
	else if (strchr(program, '/') && access(path, X_OK) == 0)
		say("%s: not found in the sandbox, or its interpreter is not; share it with --read",
		    program);
	else
		say("%s: command not found", program);
}

static void say_blocked(struct arena *arena, const struct policy *policy,
			const blocked_list *blocked)
{
	strings lines = explain_briefly(arena, blocked, policy->name.text);
	const char *host = explain_first_host(arena, blocked);

	vec_each(line, &lines)
		speak(policy, VOICE_NOTICE, *line);
	if (host)
		speak(policy, VOICE_TERMINAL_NOTICE,
		      arena_printf(arena, "`hutch allow . --save %s` allows a host for good",
				   host));
}

static int status_of(const struct run_result *result)
{
	switch (result->cause) {
	case RUN_EXITED:
		return result->number;
	case RUN_SIGNALLED:
	case RUN_OUT_OF_MEMORY:
		return 128 + result->number;
	case RUN_TIMED_OUT:
		return STATUS_TIMEOUT;
	case RUN_NOT_EXECUTED:
		return is_missing(result->number) ? STATUS_NOT_FOUND : STATUS_NOT_EXECUTABLE;
	default:
		return STATUS_RUN_FAILED;
	}
}

static int run(const struct context *context, const struct settings *settings,
	       struct run_result *result, struct err *err)
{
	const struct policy *policy = &settings->policy;
	struct run_request request = {
		.host = &context->host,
		.workspace = &context->workspace,
		.policy = policy,
		.argv = settings->command,
		.stdio = { STDIN_FILENO, STDOUT_FILENO, STDERR_FILENO },
		.owns_stdio = true,
		.say = speak,
	};

	if (!settings->command[0])
		return fail(err, 0,
			    "no command to run; try `hutch run bash`, or see `hutch run --help`");

	int outcome = sandbox_run(context->arena, &request, result, err);
	say_blocked(context->arena, policy, &result->blocked);
	if (outcome < 0)
		return -1;
	if (result->cause == RUN_NOT_EXECUTED)
		explain_not_executed(context, result->program, result->number);
	else if (result->cause == RUN_TIMED_OUT)
		speak(policy, VOICE_NOTICE, "the command was ended by --timeout");
	else if (result->cause == RUN_OUT_OF_MEMORY)
		speak(policy, VOICE_NOTICE, "the command was killed for using more than --memory");
	return 0;
}

static int refuse(const struct err *err)
{
	say("%s", err->text);
	return STATUS_RUN_FAILED;
}

static bool under_a_shell(void)
{
	return tcgetpgrp(STDERR_FILENO) == getpgrp() && getsid(0) != getpid();
}

/* A shell shows 130 either way, but leaves a loop only if its child died of the signal. */
static void end_interrupted(void)
{
	sigset_t interrupt;

	sigemptyset(&interrupt);
	sigaddset(&interrupt, SIGINT);
	raise(SIGINT);
	sigprocmask(SIG_UNBLOCK, &interrupt, NULL);
}

int cmd_run(const struct context *context, char **args)
{
	uint64_t began_ms = clock_now_ms();
	struct settings settings = { 0 };
	struct run_result result = { 0 };
	struct report report;
	struct err err, report_err;
	int outcome = settings_load(context, args, &settings, &err);

	if (outcome == 0 && settings.help) {
		print_help();
		return 0;
	}
	if (outcome == 0 && settings.policy.dry_run)
		return dry_run(context, &settings, &err) < 0 ? refuse(&err) : 0;
	if (report_open(context, &settings.policy, &report, &report_err) < 0)
		return refuse(outcome < 0 ? &err : &report_err);

	if (outcome == 0)
		outcome = run(context, &settings, &result, &err);
	int status = outcome < 0 ? refuse(&err) : status_of(&result);
	struct ending ending = { &result, status, outcome < 0 ? err.text : NULL,
				 clock_now_ms() - began_ms };
	if (report_write(context, &report, &ending, &report_err) < 0)
		return refuse(&report_err);
	if (result.cause == RUN_SIGNALLED && result.number == SIGINT && under_a_shell())
		end_interrupted();
	return status;
}
