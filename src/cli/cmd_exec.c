/* hutch exec and hutch shell: one command in a named sandbox. */
#include <stdio.h>
#include <string.h>

#include "base/clock.h"
#include "cli/names.h"
#include "cli/outcome.h"
#include "cli/say.h"
#include "cli/settings.h"
#include "policy/flags.h"
#include "policy/merge.h"
#include "sandbox/exec.h"

struct invocation {
	const struct context *context;
	entries flags;
	struct merged merged;
	const char *name;
	char **command;
	bool is_shell;
};

static void print_exec_help(const struct grammar *grammar)
{
	puts("Usage: hutch exec NAME [OPTIONS] [--] CMD [ARG...]\n"
	     "\n"
	     "Runs CMD in a sandbox that `hutch create` has made. What it leaves in the\n"
	     "background lives on, and its later output is discarded. If hutch is interrupted\n"
	     "or the time is up, all that CMD started is ended. The NAME . stands for this\n"
	     "workspace's sandbox.\n"
	     "\n"
	     "Options:");
	settings_print_options(grammar, NULL);
	puts("\nThe exit status is as for `hutch run`.\n\nExamples:\n"
	     "  hutch exec box make test\n"
	     "  hutch exec box -w src -e CI=1 --timeout 5m npm test\n"
	     "  hutch exec box --detach sh -c 'npm run dev >/tmp/dev.log 2>&1'");
}

static void print_shell_help(const struct grammar *grammar)
{
	puts("Usage: hutch shell [NAME] [OPTIONS]\n"
	     "\n"
	     "Runs the sandbox's $SHELL, else bash, else sh, and exits as that does. Without a\n"
	     "NAME it is this workspace's sandbox.\n"
	     "\n"
	     "Options:");
	settings_print_options(grammar, NULL);
}

static bool wants_help(const struct invocation *self)
{
	return entries_last(&self->flags, "help");
}

/* Options may stand on either side of NAME. */
static int read_words(struct invocation *self, char **args, struct err *err)
{
	struct arena *arena = self->context->arena;

	if (flags_parse_for_exec(arena, args, 0, &self->flags, &self->command, err) < 0)
		return -1;
	self->name = *self->command ? *self->command++ : self->is_shell ? NAME_HERE : NULL;
	if (!wants_help(self) && flags_parse_for_exec(arena, args, (size_t)(self->command - args),
						      &self->flags, &self->command, err) < 0)
		return -1;
	if (wants_help(self))
		return 0;
	if (merge_layers(arena, self->context->host.config_dir, &self->flags, &self->merged, err) <
	    0)
		return -1;
	if (self->is_shell && *self->command)
		return fail(err, 0, "`hutch shell` takes no command; `hutch exec %s ...` runs one",
			    self->name);
	if (!self->is_shell && !*self->command)
		return fail(
			err, 0,
			"exec needs a sandbox's NAME and a command, as in `hutch exec box make`; "
			"`hutch shell` opens a shell");
	if (self->merged.policy.detach && (self->is_shell || self->merged.policy.tty == TTY_FORCE))
		return fail(err, 0,
			    "--detach leaves no terminal to work on; leave it out, or use tmux");
	return name_check(self->name, err);
}

static int run(const void *invocation, struct run_result *result, struct err *err)
{
	const struct invocation *self = invocation;
	const struct context *context = self->context;
	autonamed struct named found = NAMED_NONE;

	if (name_resolve(context, self->name, CHOOSE_LASTING_RUNNING, &found, err) <= 0)
		return -1;

	struct exec_request request = { .host = &context->host,
					.name = found.name,
					.policy = &self->merged.policy,
					.workdir = self->merged.policy.workdir.text,
					.ambient = plan_ambient_names(context->arena, true),
					.argv = self->is_shell ? NULL : self->command,
					.say = outcome_speak };
	return sandbox_exec(context->arena, &request, result, err);
}

static int join(const struct context *context, char **args, bool is_shell)
{
	struct invocation self = { .context = context, .is_shell = is_shell };
	struct errand errand = { .context = context,
				 .policy = &self.merged.policy,
				 .began_ms = clock_now_ms(),
				 .failure_status = is_shell ? STATUS_USAGE : STATUS_RUN_FAILED,
				 .owner = &self };
	struct err err;

	if (read_words(&self, args, &err) < 0) {
		const struct entry *report = entries_last(&self.flags, "report");

		if (report)
			self.merged.policy.report = report->value;
		return outcome_of(&errand, &err);
	}
	if (wants_help(&self)) {
		(is_shell ? print_shell_help : print_exec_help)(context->grammar);
		return 0;
	}
	errand.name = self.name;
	errand.failure_status = is_shell ? STATUS_FAILED : STATUS_RUN_FAILED;
	errand.run = run;
	return outcome_of(&errand, &err);
}

int cmd_exec(const struct context *context, char **args)
{
	return join(context, args, false);
}

int cmd_shell(const struct context *context, char **args)
{
	return join(context, args, true);
}
