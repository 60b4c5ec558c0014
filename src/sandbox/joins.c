/*
 * Serves `hutch exec`. The socket lies in the state directory, which no sandbox sees, and a client
 * must be the same user. A command's streams go past the keeper, straight to its usher.
 */
#include "sandbox/joins.h"

#include <string.h>
#include <sys/epoll.h>
#include <sys/resource.h>
#include <sys/socket.h>

#include "base/clock.h"
#include "base/scope.h"
#include "sandbox/control_protocol.h"
#include "sandbox/event_json.h"
#include "sandbox/join_protocol.h"
#include "sandbox/profile_advice.h"
#include "sandbox/run_socket.h"

#define EVENTS_MAX 64
#define FIRST_COMMAND_MS 5000 /* for the run that started the sandbox, however short --idle is */

struct visit {
	struct visit *next;
	struct channel client;
	struct arena arena;
	const char *program; /* NULL until it has asked */
	bool held_secret;
	struct digest digest;
};

struct joins {
	struct keeper *keeper;
	int listener, waiting;
	struct visit *visits;
	size_t count;
	uint64_t last_left_ms;
};

static void watch(const struct joins *joins, int operation, struct visit *visit)
{
	struct epoll_event event = { visit->client.out.len ? EPOLLIN | EPOLLOUT : EPOLLIN,
				     { .ptr = visit } };

	if (epoll_ctl(joins->waiting, operation, visit->client.fd, &event) < 0)
		visit->client.closed = true;
}

static void drop(struct joins *joins, struct visit *visit)
{
	struct visit **place = &joins->visits;

	while (*place != visit)
		place = &(*place)->next;
	*place = visit->next;
	joins->count--;
	joins->last_left_ms = clock_now_ms();
	watch(joins, EPOLL_CTL_DEL, visit);
	channel_close(&visit->client);
	digest_free(&visit->digest);
	arena_free(&visit->arena);
	free(visit);
}

static int compose(struct joins *joins, struct visit *visit, const struct message *message,
		   struct buf *payload, struct err *err)
{
	autoarena struct arena arena = { 0 };
	struct codec in = codec_reader(&arena, message->payload, message->len);
	struct codec out = codec_writer(payload);
	struct join_request request = { 0 };

	join_request_codec(&in, &request);
	if (request.protocol != JOIN_PROTOCOL || !codec_done(&in))
		return fail(err, 0, "another release of hutch runs it; stop it and start it again");
	if (joins->count > JOINS_MAX)
		return fail(err, 0,
			    "%d commands are running in it, which is the most; wait for one to end",
			    JOINS_MAX);
	visit->held_secret = !join_complete(&arena, joins->keeper, &request);
	visit->program = arena_strdup(&visit->arena, request.command.argv.items[0]);
	command_spec_codec(&out, &request.command);
	if (payload->len > CHANNEL_PAYLOAD_MAX)
		return fail(err, 0,
			    "the command line is over %zu MiB; pass the data in a file or on stdin",
			    CHANNEL_PAYLOAD_MAX >> 20);
	return 0;
}

static void admit(struct joins *joins, struct visit *visit, const struct message *message)
{
	autochannel struct channel session = { .fd = channel_take_fd(&visit->client) };
	autoclose int input = channel_take_fd(&visit->client);
	autobuf struct buf payload = { 0 };
	struct err err;

	if (session.fd < 0 || message->number != 1U + (input >= 0))
		visit->client.closed = true;
	else if (compose(joins, visit, message, &payload, &err) < 0)
		channel_send_failure(&session, FAILURE_RULE, &err);
	else
		channel_send_fds(&joins->keeper->sandbox.channel, MESSAGE_SESSION, payload.data,
				 payload.len, (int[]){ session.fd, input }, message->number);
}

/* The caller may run git next, so what the command planted is reverted before it hears from us. */
static int sum_up(struct joins *joins, struct visit *visit, bool was_killed, struct err *err)
{
	struct keeper *keeper = joins->keeper;
	autobuf struct buf payload = { 0 };
	struct codec codec = codec_writer(&payload);

	if (watcher_catch_up(&keeper->watcher, joins->count == 1, &keeper->result->changes, err) <
	    0)
		return -1;
	gateway_catch_up(keeper);
	if (visit->held_secret)
		keeper_say(keeper, VOICE_NOTICE, KEEPER_SECRET_IN_ARGV);

	struct run_result result = *keeper->result;
	result.program = visit->program;
	result.blocked = digest_list(&visit->arena, &visit->digest);
	profile_advice_add(&visit->arena, keeper->request->host->config_dir, &result.blocked);
	join_summary_codec(&codec, &(struct join_summary){
					   &result, keeper->residence->notices,
					   was_killed && cgroup_ran_out_of_memory(&keeper->cgroup),
					   keeper->gateway.no_sockets });
	channel_send(&visit->client, MESSAGE_DONE, 0, payload.data, payload.len);
	residence_forget_untold(keeper->residence);
	return 0;
}

static int hear(struct joins *joins, struct visit *visit, struct err *err)
{
	struct message message;
	int result = 0;

	channel_transfer(&visit->client, POLLIN);
	while (result == 0 && channel_next(&visit->client, &message)) {
		if (message.type == MESSAGE_COMMAND && !visit->program)
			admit(joins, visit, &message);
		else if (message.type == MESSAGE_END && visit->program)
			result = sum_up(joins, visit, message.number, err);
		else
			visit->client.closed = true;
	}
	channel_transfer(&visit->client, 0);
	watch(joins, EPOLL_CTL_MOD, visit);
	if (visit->client.closed)
		drop(joins, visit);
	return result;
}

static int welcome(struct joins *joins, struct err *err)
{
	autoclose int fd = accept4(joins->listener, NULL, NULL, SOCK_NONBLOCK | SOCK_CLOEXEC);

	if (fd < 0 || !control_peer_is_us(fd, NULL))
		return 0;

	struct visit *visit = must_realloc(NULL, sizeof(*visit));
	*visit = (struct visit){ .next = joins->visits,
				 .client = { .fd = move_fd(&fd), .takes_fds = true } };
	joins->visits = visit;
	joins->count++;
	watch(joins, EPOLL_CTL_ADD, visit);
	return hear(joins, visit, err);
}

int joins_pump(struct joins *joins, struct err *err)
{
	struct epoll_event events[EVENTS_MAX];
	int count = epoll_wait(joins->waiting, events, EVENTS_MAX, 0);

	for (int i = 0; i < count; i++) {
		struct visit *visit = events[i].data.ptr;

		if ((visit ? hear(joins, visit, err) : welcome(joins, err)) < 0)
			return -1;
	}
	return 0;
}

void joins_note(struct joins *joins, const struct egress_event *event)
{
	autoarena struct arena arena = { 0 };
	struct blocked one = digest_line_of(&arena, event);

	for (struct visit *visit = joins->visits; visit; visit = visit->next)
		digest_add(&visit->digest, &one);
}

struct joins *joins_open(struct keeper *keeper, struct err *err)
{
	autoclose int listener = run_socket_listen(&keeper->record, JOIN_SOCKET_NAME);
	autoclose int waiting = listener < 0 ? -1 : epoll_create1(EPOLL_CLOEXEC);
	struct rlimit files;

	if (waiting < 0 || epoll_ctl(waiting, EPOLL_CTL_ADD, listener,
				     &(struct epoll_event){ .events = EPOLLIN }) < 0) {
		err_set(err, errno, "make the sandbox's socket in the state directory");
		return NULL;
	}
	if (getrlimit(RLIMIT_NOFILE, &files) == 0)
		setrlimit(RLIMIT_NOFILE, &(struct rlimit){ files.rlim_max, files.rlim_max });

	struct joins *joins = arena_alloc(keeper->arena, sizeof(*joins));
	*joins = (struct joins){ .keeper = keeper,
				 .listener = move_fd(&listener),
				 .waiting = move_fd(&waiting),
				 .last_left_ms = clock_now_ms() };
	if (keeper->request->policy->reuse)
		joins->last_left_ms += FIRST_COMMAND_MS;
	return joins;
}

int joins_fd(const struct joins *joins)
{
	return joins->waiting;
}

void joins_tell_loss(struct joins *joins, const struct err *err)
{
	for (struct visit *visit = joins->visits; visit; visit = visit->next) {
		channel_send(&visit->client, MESSAGE_FAILED, FAILURE_HOST, err->text,
			     strlen(err->text));
		channel_transfer(&visit->client, 0);
	}
}

uint64_t joins_idle_since_ms(const struct joins *joins)
{
	return joins->count ? 0 : joins->last_left_ms;
}

void joins_close(struct joins *joins)
{
	while (joins->visits)
		drop(joins, joins->visits);
	close_fd(&joins->listener);
	close_fd(&joins->waiting);
}
