/*
 * Delivers the agent's configuration. The keeper does nothing else meanwhile, which is what orders
 * racing replacements, inside and in the stored copy alike.
 */
#include "sandbox/config_delivery.h"

#include "base/base64.h"
#include "base/scope.h"
#include "base/text.h"
#include "sandbox/config_pack.h"
#include "sandbox/event_json.h"
#include "wire/config_install.h"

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
	if (!channel_wait_for(supervisor, MESSAGE_CONFIG, &failure))
		return fail(err, 0, "the sandbox has ended");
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
	config_unstage(kept_dir);
	return -1;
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

int config_deliver_first(struct keeper *keeper, struct err *err)
{
	const struct plan *plan = &keeper->plan;

	if (!plan->has_config)
		return 0;
	if (plan->config_source)
		return deliver_planned(keeper, err);
	if (deliver_kept(keeper, err) == 0)
		return 0;

	struct err cause = *err;
	return fail(err, 0,
		    "the agent's stored configuration: %s; `hutch agent-config %s DIR` replaces it",
		    cause.text, keeper->result->name);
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
