/* hutch run: one command, in a throwaway sandbox or with --reuse in a lasting one. */
#include <stdio.h>

#include "base/clock.h"
#include "base/scope.h"
#include "cli/dry_run.h"
#include "cli/guest.h"
#include "cli/outcome.h"
#include "cli/podman_first.h"
#include "cli/reuse.h"
#include "cli/say.h"
#include "cli/settings.h"
#include "cli/summary.h"

struct invocation {
	const struct context *context;
	char **args;
	struct settings settings;
	bool loaded;
};

static void print_help(const struct grammar *grammar)
{
	puts("Usage: hutch run [OPTIONS] [--] CMD [ARG...]\n"
	     "\n"
	     "Runs CMD with the enclosing git work tree (else the current directory) writable,\n"
	     "the system read-only, a private home, and only the hosts that you allow in\n"
	     "reach. At the end it lists what was blocked.\n"
	     "\n"
	     "Options:");
	settings_print_options(grammar, NULL);
	puts("\n"
	     "Exit status: the command's own; 128+n on signal n; 124 on timeout; 125 when\n"
	     "hutch fails; 126 when CMD cannot be executed; 127 when it is not found.\n"
	     "\n"
	     "Examples:\n"
	     "  hutch run make -j4\n"
	     "  hutch run --allow example.com curl https://example.com\n"
	     "  hutch run --profile npm --publish 3000 npm run dev\n"
	     "  hutch run --secret API_TOKEN@api.example.com ./deploy\n"
	     "  hutch run --read . --home fresh python3 audit.py\n"
	     "  hutch run --hide '**/.env' --read ~/datasets bash\n"
	     "  hutch run --timeout 90s --memory 2G --report result.json npm test\n"
	     "  hutch run --reuse cargo check\n"
	     "  hutch run --image node:22 --here npm test\n"
	     "  hutch run --dry-run true");
}

static int run_throwaway(const struct invocation *self, struct run_result *result, struct err *err)
{
	const struct context *context = self->context;
	struct run_request request = {
		.host = &context->host,
		.workspace = &context->workspace,
		.policy = &self->settings.policy,
		.argv = self->settings.command,
		.stdio = { STDIN_FILENO, STDOUT_FILENO, STDERR_FILENO },
		.owns_stdio = true,
		.say = outcome_speak,
		.sum_up = summary_make,
	};

	if (guest_open(context, request.policy, NULL, &request.guest, &request.image_hold, err) < 0)
		return -1;

	autoclose int hold = request.image_hold;
	if (guest_advice(request.policy))
		outcome_speak(request.policy, VOICE_TERMINAL_NOTICE, guest_advice(request.policy));
	return sandbox_run(context->arena, &request, result, err);
}

static int run(const void *invocation, struct run_result *result, struct err *err)
{
	const struct invocation *self = invocation;

	if (!self->settings.command[0] && self->settings.policy.image.text)
		return fail(err, 0,
			    "no command to run; an image's entrypoint and default command are "
			    "not used, so name one, such as sh");
	if (!self->settings.command[0])
		return fail(err, 0,
			    "no command to run; try `hutch run bash`, or see `hutch run --help`");
	if (self->settings.policy.reuse)
		return reuse_run(self->context, &self->settings, result, err);
	if (self->settings.idle_is_flag)
		return fail(err, 0,
			    "--idle needs --reuse, or `hutch create`; --timeout limits a run");
	return run_throwaway(self, result, err);
}

static void amend(const void *invocation, struct err *err)
{
	const struct invocation *self = invocation;

	podman_first(self->context, self->loaded ? &self->settings.policy : NULL, self->args,
		     LINE_ENDS_IN_COMMAND, err);
}

int cmd_run(const struct context *context, char **args)
{
	struct invocation self = { .context = context, .args = args };
	const struct policy *policy = &self.settings.policy;
	struct errand errand = { .context = context,
				 .policy = policy,
				 .began_ms = clock_now_ms(),
				 .failure_status = STATUS_RUN_FAILED,
				 .amend = amend,
				 .owner = &self };
	struct err err;

	if (settings_load(context, args, &self.settings, &err) < 0)
		return outcome_of(&errand, &err);
	self.loaded = true;
	if (self.settings.help) {
		print_help(context->grammar);
		return 0;
	}
	if (policy->dry_run) {
		if (dry_run(context, &self.settings, policy->reuse, &err) == 0)
			return 0;
		amend(&self, &err);
		say("%s", err.text);
		return STATUS_RUN_FAILED;
	}
	errand.name = policy->name.text;
	errand.run = run;
	return outcome_of(&errand, &err);
}
