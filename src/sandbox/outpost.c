/* Whatever comes over the channel may be a lie, and can shape nothing but that sandbox's own plan.
 */
#include "sandbox/outpost.h"

#include "base/clock.h"
#include "base/scope.h"
#include "base/text.h"
#include "driver/await.h"
#include "driver/excerpt.h"
#include "driver/remote/note.h"
#include "sandbox/attendant.h"
#include "sandbox/definition.h"
#include "sandbox/joins.h"
#include "sandbox/residence.h"

#define EXCERPT "excerpt"
#define FINDINGS_MAX 10000
#define LAST_WORDS_MS 2000
#define INTERRUPT_POLL_MS 100

/* Gives false once the ferry has said why it gave up. */
static bool hear_ferry(struct keeper *keeper, const struct message *message)
{
	struct outpost *self = &keeper->outpost;
	const char *noun = self->remote.kind->noun;
	autoarena struct arena arena = { 0 };

	if (message->type == MESSAGE_FAILED) {
		self->failure = arena_copy(keeper->arena, message->payload, message->len);
		self->is_left |= message->number == FERRY_SUPERSEDED;
		return false;
	}
	self->is_cut = message->number;
	if (keeper->gateway.audit && message->number)
		gateway_note(keeper, OUTCOME_FAILED,
			     arena_printf(&arena,
					  "the stream to the %s is lost, and nothing leaves the "
					  "sandbox until it is back: %.*s",
					  noun, (int)message->len, message->payload));
	else if (keeper->gateway.audit)
		gateway_note(keeper, OUTCOME_ALLOWED,
			     arena_printf(&arena, "the stream to the %s is back", noun));
	return true;
}

struct pollfd outpost_prepare(const struct outpost *self)
{
	return self->ferry.pid ? channel_poll(&self->ferry.news) : (struct pollfd){ .fd = -1 };
}

void outpost_pump(struct keeper *keeper, short revents)
{
	struct channel *news = &keeper->outpost.ferry.news;
	struct message message;

	if (!revents)
		return;
	channel_transfer(news, revents);
	while (channel_next(news, &message))
		hear_ferry(keeper, &message);
}

static int explain(struct keeper *keeper, struct err *err)
{
	struct outpost *self = &keeper->outpost;
	const struct remote_kind *kind = self->remote.kind;
	uint64_t deadline_ms = clock_now_ms() + LAST_WORDS_MS;
	struct message message;

	while (!self->failure && channel_wait(&self->ferry.news, deadline_ms, &message) &&
	       hear_ferry(keeper, &message))
		continue;

	const char *reason = kind->explain(&self->remote) ?: self->failure;
	if (reason)
		return fail(err, 0, "%s", reason);
	return fail(err, 0, "hutch-init %s in the %s",
		    keeper->sandbox.channel.closed ? "ended early" : "did not answer", kind->noun);
}

int outpost_report_loss(struct keeper *keeper, struct err *err)
{
	explain(keeper, err);
	gateway_note(keeper, OUTCOME_FAILED, err->text);
	if (keeper->residence && keeper->residence->joins)
		joins_tell_loss(keeper->residence->joins, err);
	return -1;
}

static int expect(struct keeper *keeper, enum message_type type, struct message *answer,
		  struct err *err)
{
	const struct remote_kind *kind = keeper->outpost.remote.kind;
	struct channel *channel = &keeper->sandbox.channel;
	/* The ferry is the first to give up on a place that never answers, and knows more. */
	uint64_t deadline_ms = clock_now_ms() + (uint64_t)kind->answer_wait_s * 2000;

	while (!channel_wait(channel, clock_now_ms() + INTERRUPT_POLL_MS, answer)) {
		if (await_readable(-1, 0) == EINTR)
			return fail(err, EINTR, "wait for the %s", kind->noun);
		if (channel->closed || !clock_wait_ms(deadline_ms))
			return explain(keeper, err);
	}
	if (answer->type == type)
		return 0;
	return fail(err, 0, "in the %s: %.*s", kind->noun, (int)answer->len, answer->payload);
}

/* The image is hutch's own where the driver takes it from the store. */
static struct survey_request wish_list(const struct keeper *keeper)
{
	static const char *const dirs[] = { "/usr/local/bin", "/usr/bin", "/bin" };
	static const char *const names[] = { "ssh", "scp", "sftp" };
	const struct policy *policy = keeper->request->policy;
	const char *root = keeper->outpost.guest.root;

	if (keeper->outpost.remote.kind->from_store)
		return (struct survey_request){ .root = root };

	struct survey_request request = excerpt_request(keeper->arena, policy, root);
	array_each(dir, dirs)
		array_each(name, names)
			if (policy->ssh_agent)
				vec_push(keeper->arena, &request.places,
					 path_join(keeper->arena, *dir, *name));
	return request;
}

static int survey(struct keeper *keeper, findings *list, struct site *site, struct err *err)
{
	struct survey_request request = wish_list(keeper);
	autobuf struct buf asked = { 0 };
	struct codec codec = codec_writer(&asked);
	struct message answer;

	survey_request_codec(&codec, &request);
	channel_send(&keeper->sandbox.channel, MESSAGE_SURVEY, 0, asked.data, asked.len);
	if (expect(keeper, MESSAGE_SURVEY, &answer, err) < 0)
		return -1;
	codec = codec_reader(keeper->arena, answer.payload, answer.len);
	findings_codec(&codec, list);

	bool is_sound = codec_done(&codec) && list->len <= FINDINGS_MAX;
	if (expect(keeper, MESSAGE_SURVEY, &answer, err) < 0)
		return -1;
	codec = codec_reader(keeper->arena, answer.payload, answer.len);
	site_codec(&codec, site);
	return is_sound && codec_done(&codec) ? 0
					      : fail(err, 0, "hutch-init's answer is malformed");
}

static int adopt_findings(struct keeper *keeper, const findings *list, const struct site *site,
			  struct err *err)
{
	struct outpost *self = &keeper->outpost;
	struct arena *arena = keeper->arena;
	const char *path = path_join(
		arena, record_run_dir(arena, keeper->request->host, keeper->result->name), EXCERPT);
	autoclose int dir = record_make_run_dir(&keeper->record);

	if (dir < 0 || excerpt_store(arena, dir, EXCERPT, list, false) < 0)
		return fail(err, errno, "write to %s", path);
	if (excerpt_adopt(arena, path, &self->image, err) < 0)
		return -1;
	self->image.env = site->env;
	self->guest.identity = identity_of_ids(arena, &self->image, site->uid, site->gid);
	return 0;
}

static int start(struct keeper *keeper, struct err *err)
{
	const struct run_request *request = keeper->request;
	const struct residence *residence = keeper->residence;
	struct outpost *self = &keeper->outpost;
	struct remote *remote = &self->remote;
	const int private[] = { keeper->record.file, residence ? residence->starter.fd : -1,
				residence ? residence->lock : -1 };

	remote->sandbox = keeper->result->name;
	remote->lasting = residence;
	remote->guest = request->guest;
	remote->dir = request->kept_dir
			      ?: record_run_dir(keeper->arena, request->host, keeper->result->name);
	if (remote_start(remote, err) < 0)
		return -1;
	vec_each(notice, &remote->notices)
		keeper_say(keeper, VOICE_NOTICE, *notice);
	return ferry_start(remote, private, ARRAY_LEN(private), &self->ferry,
			   &keeper->sandbox.channel, err);
}

int outpost_begin(struct keeper *keeper, struct err *err)
{
	struct outpost *self = &keeper->outpost;
	findings list = { 0 };
	struct site site = { 0 };
	mode_t mask = umask(0);

	umask(mask);
	keeper->command.umask = mask;
	self->host = *keeper->request->host;
	self->guest = *keeper->request->guest;
	self->image = *self->guest.image;
	self->guest.image = &self->image;
	residence_heed_starter(keeper->residence, true);

	bool failed = start(keeper, err) < 0 || survey(keeper, &list, &site, err) < 0;
	residence_heed_starter(keeper->residence, false);
	if (failed)
		return -1;
	self->host.landlock_abi = site.landlock_abi;
	return self->remote.kind->from_store ? 0 : adopt_findings(keeper, &list, &site, err);
}

/* There is no lesser launch to fall back on. */
int outpost_await(struct keeper *keeper, struct err *err)
{
	struct message answer;

	if (expect(keeper, MESSAGE_READY, &answer, err) < 0)
		return -1;
	keeper->result->decision = (struct launch_decision){ .reason = LAUNCH_REMOTE,
							     .dir = keeper->request->host->cwd };
	return gateway_heed_marker(keeper, arena_copy(keeper->arena, answer.payload, answer.len),
				   err);
}

/* A start that fails or is interrupted must not cost the processes that it found. */
static bool is_only_visiting(const struct keeper *keeper)
{
	return keeper->outpost.remote.lives_on && !keeper->residence->committed;
}

/* A keeper that is told to end, but not by `hutch stop`, is on a machine that is going down. */
int outpost_lets_go(struct keeper *keeper, const struct attendant *attendant, struct err *err)
{
	struct outpost *self = &keeper->outpost;
	const struct residence *residence = keeper->residence;

	if (!keeper_is_remote(keeper))
		return 0;
	if (residence && self->remote.kind->outlives_keeper)
		self->is_left |=
			is_only_visiting(keeper)
				? attendant->ending_signal || residence_is_ending(residence)
				: residence->committed && attendant->ending_signal &&
					  !attendant->is_stopped;
	if (self->is_left)
		return 1;
	if (attendant->ending_signal && self->is_cut)
		return fail(err, 0,
			    "the stream to the %s is lost, so its processes were not asked to end",
			    self->remote.kind->noun);
	return 0;
}

void outpost_finish(struct keeper *keeper)
{
	struct remote *remote = &keeper->outpost.remote;
	struct err err;

	if (!remote->dir || !remote->name || keeper->outpost.is_left || is_only_visiting(keeper))
		return;

	bool is_stored =
		keeper->residence && definition_exists(keeper->request->host, keeper->result->name);
	remote->notices = (strings){ 0 };
	if ((is_stored ? remote_stop : remote_remove)(remote, &err) < 0)
		keeper_say(keeper, VOICE_WARNING, err.text);
	vec_each(notice, &remote->notices)
		keeper_say(keeper, VOICE_WARNING, *notice);
}
