/* The life of a sandbox: launch, serve, settle, clear up. */
#include <sys/signalfd.h>

#include "base/scope.h"
#include "sandbox/agent_state.h"
#include "sandbox/attendant.h"
#include "sandbox/config_delivery.h"
#include "sandbox/keeper.h"

static void say_gaps(const struct keeper *keeper)
{
	const struct launch_decision *decision = &keeper->result->decision;
	autobuf struct buf line = { 0 };

	/* That is how the user asks for silence. */
	if (decision->reason == LAUNCH_SWITCHED_OFF || !keeper->result->gaps.len)
		return;
	if (decision->reason != LAUNCH_MAPPED)
		buf_add_text(&line, "degraded sandbox; ");
	buf_add_text(&line, "gaps:");
	vec_each(gap, &keeper->result->gaps)
		buf_printf(&line, " %s", (*gap)->id);
	buf_add_text(&line, " (see `hutch doctor`)");
	/* Where the probe failed, its warning has given the command. */
	if (decision->command && decision->reason != LAUNCH_UNUSABLE)
		buf_printf(&line, "; for the full one, run `%s`", decision->command);
	keeper_say(keeper, VOICE_TERMINAL_NOTICE, line.data);
}

/* Reports a failure of the last repair unless the run has one already. */
static int settle(struct keeper *keeper, int result, struct err *err)
{
	struct change_log *log = &keeper->result->changes;
	struct err own;
	bool unsettled = changes_settle(&keeper->record.baseline, log, &own) < 0;

	keeper_say_changes(keeper);
	if (log->omitted)
		keeper_say(keeper, VOICE_WARNING,
			   arena_printf(keeper->arena, "and %zu more changes", log->omitted));
	/* Only now, as it can take a minute, for which a planted setting must not stay live. */
	gateway_finish(keeper, result == 0 && keeper->result->cause == RUN_EXITED);
	keeper->unsettled = unsettled;
	if (unsettled && result == 0)
		*err = own;
	return unsettled ? -1 : result;
}

static int launch_and_serve(struct keeper *keeper, int signals, struct err *err)
{
	const struct run_request *request = keeper->request;
	struct run_result *result = keeper->result;

	if (console_open(request->stdio, keeper->residence ? TTY_NONE : request->policy->tty,
			 request->host->landlock_abi, &keeper->console, &keeper->command,
			 err) < 0 ||
	    keeper_launch(keeper, err) < 0)
		return -1;
	result->gaps = launch_gaps(keeper->arena, result->decision.reason,
				   keeper->gateway.no_sockets, request->host->landlock_abi);
	result->program = keeper->command.argv.items[0];
	if (request->probe_only)
		return 0;
	say_gaps(keeper);
	vec_each(notice, &keeper->plan.notices)
		keeper_say(keeper, VOICE_NOTICE, *notice);

	if (config_deliver_first(keeper, err) < 0 || gateway_begin(keeper, err) < 0)
		return -1;

	int served = keeper_serve(keeper, signals, err);
	console_release(&keeper->console);
	agent_state_finish(keeper);
	return settle(keeper, served, err);
}

struct keeper keeper_new(struct arena *arena, const struct run_request *request,
			 struct run_result *result)
{
	const struct policy *policy = request->policy;
	const struct remote *remote = request->guest ? request->guest->remote : NULL;

	*result = (struct run_result){
		.name = policy->name.text ? policy->name.text
					  : arena_printf(arena, "run-%s", random_hex(arena)),
		.isolate_user = policy->isolate_user,
		.changes.arena = arena,
	};
	return (struct keeper){
		.arena = arena,
		.request = request,
		.result = result,
		.sandbox.channel.fd = -1,
		.containment = { .berth = { .arena = arena,
					    .engine = request->guest ? request->guest->engine
								     : NULL },
				 .root = -1 },
		.outpost.remote = remote ? *remote : (struct remote){ 0 },
		.gateway.link = -1,
		.command.is_remote = remote,
		.command.timeout_ms = policy->limits.timeout_ms
	};
}

/* An engine can be slow enough for the user to give up, which is no failure of hutch's. */
static bool was_interrupted(struct keeper *keeper, int signals, const struct err *err)
{
	struct signalfd_siginfo info;

	while (err->code == EINTR && !keeper->residence && read(signals, &info, sizeof(info)) > 0) {
		if (signal_asks_to_end((int)info.ssi_signo)) {
			keeper->result->cause = RUN_SIGNALLED;
			keeper->result->number = (int)info.ssi_signo;
			return true;
		}
	}
	return false;
}

static int attend(struct keeper *keeper, struct err *err)
{
	autoclose int signals = attendant_take_signals(err);
	strings argv = { 0 };

	if (signals < 0)
		return -1;
	for (char **word = keeper->request->argv; *word; word++)
		vec_push(keeper->arena, &argv, *word);
	keeper->command.argv = policy_with_arguments(keeper->arena, keeper->request->policy, &argv);

	int outcome = launch_and_serve(keeper, signals, err);
	console_close(&keeper->console);
	gateway_close(&keeper->gateway);
	if (outcome < 0)
		keeper->result->cause = RUN_ERROR;
	return outcome < 0 && was_interrupted(keeper, signals, err) ? 0 : outcome;
}

static void say_for_safeguard(void *keeper, enum voice voice, const char *text)
{
	keeper_say(keeper, voice, text);
}

/* The safeguard comes first, since a checkpoint can take long and must give way to a signal. */
int keeper_run(struct keeper *keeper, struct err *err)
{
	const struct run_request *request = keeper->request;
	struct safeguard *safeguard = &keeper->safeguard;
	struct err own;

	*safeguard = (struct safeguard){ .arena = keeper->arena,
					 .host = request->host,
					 .workspace = request->workspace,
					 .policy = request->policy,
					 .name = keeper->result->name,
					 .say = say_for_safeguard,
					 .owner = keeper,
					 .sum_up = request->sum_up };
	if (safeguard_begin(safeguard, err) < 0)
		return -1;

	int outcome = attend(keeper, err);
	/* What has run must have ended; what never got the word must not mount behind our back. */
	if (outcome < 0 && request->policy->review)
		keeper_stop(keeper);
	if (safeguard_end(safeguard, keeper->result, outcome < 0 ? &own : err) < 0)
		return -1;
	if (outcome < 0 && !keeper->result->program)
		keeper->result->summary = (strings){ 0 };
	return outcome;
}

void keeper_stop(struct keeper *keeper)
{
	if (keeper->containment.berth.engine)
		berth_stop(&keeper->containment.berth, &keeper->sandbox.channel);
	else if (keeper_is_remote(keeper))
		ferry_stop(&keeper->outpost.ferry, &keeper->sandbox.channel);
	else
		native_stop(&keeper->sandbox);
}

void keeper_take_down(struct keeper *keeper)
{
	keeper_stop(keeper);
	containment_finish(keeper);
	outpost_finish(keeper);
}

int sandbox_run(struct arena *arena, const struct run_request *request, struct run_result *result,
		struct err *err)
{
	struct keeper keeper = keeper_new(arena, request, result);
	int outcome = keeper_run(&keeper, err);

	keeper_take_down(&keeper);
	record_finish(&keeper.record, keeper.unsettled);
	return outcome;
}
