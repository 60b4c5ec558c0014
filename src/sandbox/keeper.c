/* The keeper's event loop. What comes over the channel is bounded and checked, whoever sent it. */
#include "sandbox/keeper.h"

#include <string.h>

#include "sandbox/attendant.h"
#include "sandbox/config_delivery.h"
#include "sandbox/questions.h"
#include "sandbox/residence.h"

#define UNWATCHED_MS 10 /* most short commands are over by then, and need no watcher */

enum {
	POLL_WATCHER = ATTENDANT_POLLS,
	POLL_OUTPOST,
	POLL_GATEWAY,
	POLL_RESIDENCE = POLL_GATEWAY + GATEWAY_POLLS,
	POLL_COUNT = POLL_RESIDENCE + RESIDENCE_POLLS
};

void keeper_say(const struct keeper *keeper, enum voice voice, const char *text)
{
	if (keeper->residence)
		residence_say(keeper->residence, voice, text);
	else
		keeper->request->say(keeper->request->policy, voice, text);
}

void keeper_say_changes(struct keeper *keeper)
{
	const struct change_log *log = &keeper->result->changes;
	autoarena struct arena arena = { 0 };

	for (; keeper->changes_said < log->entries.len; keeper->changes_said++) {
		const struct change *change = &log->entries.items[keeper->changes_said];

		keeper_say(keeper, voice_of_change(change), change_describe(&arena, change));
	}
}

static void say_unaided(const struct keeper *keeper, int cause)
{
	keeper_say(keeper, VOICE_WARNING,
		   arena_printf(keeper->arena,
				"warning: --review cannot intercept system calls here (%s), so the "
				"project's directories cannot be renamed, nor files of another "
				"group changed; move directories with mv, " REVIEW_OR_CHECKPOINT,
				cause == EBUSY ? "what hutch runs under does so already"
					       : strerror(cause)));
}

static int on_message(struct keeper *keeper, struct attendant *attendant,
		      const struct message *message, struct err *err)
{
	switch (message->type) {
	case MESSAGE_RESTORED:
	case MESSAGE_VANISHED:
		if (message->number >= keeper->plan.spec.mounts.len)
			break;
		change_log_add(&keeper->result->changes,
			       message->type == MESSAGE_RESTORED ? CHANGE_RESTORED
								 : CHANGE_VANISHED,
			       keeper->plan.spec.mounts.items[message->number].path, NULL);
		return 0;
	case MESSAGE_UNAIDED:
		if (!keeper->plan.spec.staged.len)
			break;
		say_unaided(keeper, (int)message->number);
		return 0;
	case MESSAGE_UNARMED:
	case MESSAGE_UNROUTED:
		return gateway_hear(keeper, message, err);
	case MESSAGE_QUESTION:
		questions_answer(keeper, message);
		return 0;
	case MESSAGE_CONFIG:
		if (!keeper->outpost.owes_config)
			break;
		config_hear_late(keeper, message);
		return 0;
	case MESSAGE_DONE:
		if (!keeper->residence)
			break;
		return residence_open(keeper->residence, err);
	default:
		break;
	}
	return attendant_hear(attendant, message, err);
}

static int wait_for_events(struct keeper *keeper, struct attendant *attendant, struct err *err)
{
	struct watcher *watcher = &keeper->watcher;
	struct pollfd polls[POLL_COUNT];
	uint64_t deadline_ms = residence_prepare(keeper->residence, &polls[POLL_RESIDENCE]);

	polls[POLL_WATCHER] = (struct pollfd){ watcher->pid ? watcher->channel.fd : -1, POLLIN, 0 };
	polls[POLL_OUTPOST] = outpost_prepare(&keeper->outpost);
	gateway_prepare(&keeper->gateway, &polls[POLL_GATEWAY]);
	if (attendant_wait(attendant, polls, POLL_COUNT, deadline_ms, err) < 0)
		return -1;
	outpost_pump(keeper, polls[POLL_OUTPOST].revents);
	gateway_pump(keeper, &polls[POLL_GATEWAY]);
	if (polls[POLL_WATCHER].revents &&
	    watcher_collect(watcher, &keeper->result->changes, err) < 0)
		return -1;
	/* Commands that were cut off are to hear why, and not a summary. */
	if (keeper_is_remote(keeper) && attendant->channel->closed)
		return 0;
	return residence_pump(keeper->residence, &polls[POLL_RESIDENCE], err);
}

/* Nothing that could block or suspend us comes before the watcher's start. */
static int begin(struct keeper *keeper, struct attendant *attendant, struct err *err)
{
	const struct baseline *baseline = &keeper->record.baseline;
	struct channel *channel = attendant->channel;
	struct pollfd polls[] = { { channel->fd, POLLIN, 0 }, { keeper->gateway.link, POLLIN, 0 } };
	struct message first;

	poll(polls, ARRAY_LEN(polls), keeper->residence ? 0 : UNWATCHED_MS);
	channel_transfer(channel, POLLIN);

	bool spoke = channel_next(channel, &first);
	if (spoke && first.type == MESSAGE_EXITED)
		return on_message(keeper, attendant, &first, err);
	if (baseline->roots.len && watcher_start(&keeper->watcher, baseline, channel->fd, err) < 0)
		return -1;
	gateway_open_control(keeper);
	return spoke ? on_message(keeper, attendant, &first, err) : 0;
}

static int run_loop(struct keeper *keeper, struct attendant *attendant, struct err *err)
{
	for (;;) {
		struct message message;

		while (channel_next(attendant->channel, &message))
			if (on_message(keeper, attendant, &message, err) < 0)
				return -1;
		if (attendant_is_done(attendant))
			return 0;
		if (attendant_is_cut_off(attendant) && keeper_is_remote(keeper))
			return outpost_report_loss(keeper, err);
		if (attendant_is_cut_off(attendant))
			return fail(err, 0, "hutch-init ended before %s",
				    keeper->residence ? "it was told to"
						      : "the command and its output did");
		/* A lasting sandbox has nobody to tell until one of its commands ends. */
		if (!keeper->residence)
			keeper_say_changes(keeper);
		if (wait_for_events(keeper, attendant, err) < 0)
			return -1;

		/* Before a signal that has just been queued for the sandbox goes out. */
		int lets_go = outpost_lets_go(keeper, attendant, err);
		if (lets_go)
			return lets_go < 0 ? -1 : 0;
	}
}

int keeper_serve(struct keeper *keeper, int signals, struct err *err)
{
	const struct run_request *request = keeper->request;
	struct attendant attendant = { .channel = &keeper->sandbox.channel,
				       .console = &keeper->console,
				       .command = &keeper->command,
				       .gateway = &keeper->gateway,
				       .signals = signals };
	const int locks[] = { keeper->record.sandbox_lock, keeper->safeguard.stage.lock };

	attendant_begin(&attendant);
	channel_send_fds(attendant.channel, MESSAGE_GO, NULL, 0, locks,
			 keeper_is_remote(keeper)  ? 0
			 : request->policy->review ? 2
						   : 1);
	/* The report may go to /dev/stdout. */
	if (request->owns_stdio)
		attendant_let_go(request->stdio, request->policy->report.text);

	int result = begin(keeper, &attendant, err) < 0 ? -1 : run_loop(keeper, &attendant, err);
	bool was_short = !keeper->watcher.pid && !keeper->residence;
	residence_close(keeper->residence);
	if (watcher_stop(&keeper->watcher, &keeper->result->changes, err) < 0)
		result = -1;
	if (result == 0)
		attendant_note_ending(&attendant, keeper->result);
	if (run_was_killed(keeper->result) && cgroup_ran_out_of_memory(&keeper->cgroup))
		run_blame_memory(keeper->result);
	/*
	 * The last repair must not race the sandbox. After EXITED it is empty, and only tearing
	 * down.
	 */
	if (!attendant.exited || keeper->residence || !keeper->sandbox.pid)
		keeper_stop(keeper);
	else if (was_short && keeper->plan.spec.mounts.len)
		native_release(&keeper->sandbox); /* waiting would add a tenth to such a run */
	return result;
}
