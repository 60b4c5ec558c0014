/*
 * Delivers the agent's configuration. The keeper does nothing else meanwhile, which is what orders
 * racing replacements, inside and in the stored copy alike. One that it has stopped waiting for
 * keeps others out until it is answered.
 */
#include "sandbox/config_delivery.h"

#include "base/base64.h"
#include "base/clock.h"
#include "base/scope.h"
#include "base/text.h"
#include "driver/await.h"
#include "sandbox/config_pack.h"
#include "sandbox/event_json.h"
#include "sandbox/residence.h"
#include "wire/config_install.h"

#define STALL_S 10 /* of a replacement, during which the keeper serves nobody */
#define LOOK_MS 100

/* The ferry reads `stream` only as fast as the far side takes it, so its offset shows progress. */
static int await_from_afar(struct keeper *keeper, int stream, struct buf *failure, struct err *err)
{
	struct channel *supervisor = &keeper->sandbox.channel;
	const struct remote_kind *kind = keeper->outpost.remote.kind;
	bool is_first = !keeper->gateway.control;
	unsigned stall_s = is_first ? kind->answer_wait_s : STALL_S;
	uint64_t deadline_ms = 0;
	off_t reached = -1;

	while (!channel_wait_for(supervisor, MESSAGE_CONFIG, clock_now_ms() + LOOK_MS, failure)) {
		off_t offset = lseek(stream, 0, SEEK_CUR);
		bool is_interrupted = await_readable(-1, 0) == EINTR;

		if (supervisor->closed)
			return fail(err, 0, "the sandbox has ended");
		if (offset != reached)
			deadline_ms = clock_now_ms() + (uint64_t)stall_s * 1000;
		reached = offset;
		if (!is_interrupted && clock_wait_ms(deadline_ms))
			continue;
		keeper->outpost.owes_config = true;
		if (is_interrupted)
			return fail(err, EINTR, "wait for the %s", kind->noun);
		return fail(err, 0, "the %s has not answered for %u seconds%s", kind->noun, stall_s,
			    is_first ? "" : "; this configuration takes effect if it does");
	}
	return 0;
}

static int install(struct keeper *keeper, int stream, struct err *err)
{
	struct channel *supervisor = &keeper->sandbox.channel;
	autobuf struct buf failure = { 0 };

	if (lseek(stream, 0, SEEK_SET) < 0)
		return fail(err, errno, "read the copy");
	if (keeper->containment.berth.engine) {
		autoclose int dir = containment_open_config(keeper);

		return config_install(dir, stream, err);
	}
	/* We would serve nobody until it is back, not even `hutch stop`. */
	if (keeper->outpost.is_cut)
		return fail(err, 0, "the stream to the sandbox is lost; try again when it is back");
	channel_send_fds(supervisor, MESSAGE_CONFIG, NULL, 0, &stream, 1);
	if (keeper_is_remote(keeper)) {
		if (await_from_afar(keeper, stream, &failure, err) < 0)
			return -1;
	} else if (!channel_wait_for(supervisor, MESSAGE_CONFIG, 0, &failure)) {
		return fail(err, 0, "the sandbox has ended");
	}
	return failure.len ? fail(err, 0, "%s", buf_text(&failure)) : 0;
}

static int install_and_store(struct keeper *keeper, int stream, struct err *err)
{
	const char *kept_dir = keeper->request->kept_dir;

	if (config_check_secrets(stream, &keeper->plan.egress, err) < 0)
		return -1;
	if (!kept_dir)
		return install(keeper, stream, err);
	if (config_stage(kept_dir, stream, err) < 0)
		return -1;
	if (install(keeper, stream, err) == 0)
		return config_commit(kept_dir, err);
	if (!keeper->outpost.owes_config)
		config_unstage(kept_dir);
	return -1;
}

void config_hear_late(struct keeper *keeper, const struct message *answer)
{
	const char *kept_dir = keeper->request->kept_dir;
	struct err err;

	keeper->outpost.owes_config = false;
	if (answer->len)
		err_set(&err, 0, "%.*s", (int)answer->len, answer->payload);
	else if (!kept_dir || config_commit(kept_dir, &err) == 0)
		return;
	if (kept_dir)
		config_unstage(kept_dir);
	err_prefix(&err, "the last `hutch agent-config`");
	keeper_say(keeper, VOICE_WARNING, err.text);
}

static int deliver_planned(struct keeper *keeper, struct err *err)
{
	autoclose int stream = config_pack(keeper->plan.config_source, err);

	if (stream < 0 || install_and_store(keeper, stream, err) < 0)
		return fail_context(err, "%s", keeper->request->policy->agent_config.origin);
	return 0;
}

/* The secrets may be others than when it was stored. */
static int deliver_kept(struct keeper *keeper, struct err *err)
{
	const char *path = path_join(keeper->arena, keeper->request->kept_dir, AGENT_CONFIG_KEPT);
	autoclose int stream = file_open(AT_FDCWD, path, O_RDONLY);

	if (stream < 0)
		return fail(err, errno, "open %s", path);
	if (config_check_secrets(stream, &keeper->plan.egress, err) < 0)
		return -1;
	return install(keeper, stream, err);
}

static int deliver_first(struct keeper *keeper, struct err *err)
{
	if (keeper->plan.config_source)
		return deliver_planned(keeper, err);
	if (deliver_kept(keeper, err) == 0)
		return 0;
	if (keeper->outpost.owes_config)
		return fail_context(err, "deliver the agent's configuration");

	struct err cause = *err;
	return fail(err, 0,
		    "the agent's stored configuration: %s; `hutch agent-config %s DIR` replaces it",
		    cause.text, keeper->result->name);
}

int config_deliver_first(struct keeper *keeper, struct err *err)
{
	const struct residence *heeding = keeper_is_remote(keeper) ? keeper->residence : NULL;

	if (!keeper->plan.has_config)
		return 0;
	residence_heed_starter(heeding, true);

	int result = deliver_first(keeper, err);
	residence_heed_starter(heeding, false);
	return result;
}

static const struct config_source *find_asked(struct arena *arena, const struct run_request *run,
					      const json_t *request, struct err *err)
{
	const struct plan_request planned = { .host = run->host,
					      .workspace = run->workspace,
					      .policy = run->policy };
	struct bytes dir;

	if (!json_object_get(request, "dir") && run->policy->agent_config.text)
		return config_source_find(arena, &planned, NULL, err);
	if (base64_decode(arena, json_text_at(arena, request, "dir"), &dir) && dir.len &&
	    dir.data[0] == '/' && !memchr(dir.data, '\0', dir.len))
		return config_source_find(arena, &planned, arena_copy(arena, dir.data, dir.len),
					  err);
	err_set(err, 0, "the request names no absolute path");
	return NULL;
}

int config_deliver_asked(void *self, const json_t *request, json_t *answer, struct err *err)
{
	struct keeper *keeper = self;
	const char *kept_dir = keeper->request->kept_dir;
	autoarena struct arena arena = { 0 };

	if (!keeper->plan.has_config && !kept_dir)
		return fail(err, 0,
			    "a throwaway run has a configuration only if it was started with "
			    "--agent-config; start it again with that");
	if (keeper->outpost.owes_config)
		return fail(err, 0, "it has yet to take the last configuration; try again later");

	const struct config_source *source = find_asked(&arena, keeper->request, request, err);
	autoclose int stream = source ? config_pack(source, err) : -1;
	if (stream < 0)
		return -1;

	/* An exchange for nothing would pull the tree from under its readers. */
	bool changed = !kept_dir || !config_is_stored(kept_dir, stream);
	if (changed && install_and_store(keeper, stream, err) < 0)
		return -1;

	json_t *notices = json_array();
	vec_each(notice, &source->notices)
		json_array_append_new(notices, json_from_bytes(*notice));
	json_object_set_new(answer, "notices", notices);
	json_object_set_new(answer, "changed", json_boolean(changed));
	return 0;
}
