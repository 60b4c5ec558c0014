/*
 * The gate loads large libraries, so it starts only when the supervisor speaks on the link, or when
 * the plan needs its certificate. What it reports is bounded and checked, as it reads hostile
 * bytes.
 */
#include <signal.h>
#include <sys/socket.h>
#include <sys/wait.h>

#include "base/clock.h"
#include "base/process.h"
#include "base/scope.h"
#include "base/self.h"
#include "base/text.h"
#include "sandbox/config_delivery.h"
#include "sandbox/joins.h"
#include "sandbox/publish.h"
#include "sandbox/residence.h"
#include "sandbox/status.h"

#define ANSWER_WAIT_MS 5000
#define DRAIN_MS 60000
#define SIGNAL_POLL_MS 100

static void check_trail(struct keeper *keeper, int result, const struct err *err)
{
	if (result < 0)
		keeper_say(keeper, VOICE_WARNING, err->text);
}

static void record(struct keeper *keeper, const struct egress_event *event)
{
	struct err err;

	check_trail(keeper, audit_add(keeper->gateway.audit, event, &err), &err);
	if (keeper->residence && keeper->residence->joins)
		joins_note(keeper->residence->joins, event);
}

void gateway_note(struct keeper *keeper, uint32_t outcome, const char *text)
{
	record(keeper,
	       &(struct egress_event){ .kind = EVENT_NOTE, .outcome = outcome, .detail = text });
}

int gateway_heed_marker(struct keeper *keeper, const char *marker, struct err *err)
{
	keeper->gateway.no_sockets = text_equal(marker, MARKER_NO_SOCKETS);
	if (keeper->gateway.no_sockets && keeper->plan.network_grant)
		return fail(err, 0, "%s needs a network, and here %s; %s",
			    keeper->plan.network_grant, gap_no_sockets.text, gap_no_sockets.fix);
	return 0;
}

int gateway_make_link(struct keeper *keeper, struct err *err)
{
	int ends[2];

	if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) < 0)
		return fail(err, errno, "make a channel");
	keeper->gateway.link = ends[0];
	return ends[1];
}

_Static_assert(PROCESS_EXTRA_FD == CHANNEL_FD, "the gate must find its channel");

static int start(struct keeper *keeper, struct err *err)
{
	struct gateway *gateway = &keeper->gateway;
	const char *program = self_helper(keeper->arena, "hutch-gate");
	/* Whatever happens, we let go of it: the sandbox's listeners must die with the gate. */
	autoclose int link = move_fd(&gateway->link);
	autobuf struct buf plan = { 0 };
	struct codec codec = codec_writer(&plan);
	int ends[2];

	gateway->started = true;
	if (!program)
		return fail(err, 0, SELF_MISSING, "hutch-gate");
	if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) < 0)
		return fail(err, errno, "make a channel");

	autoclose int ours = ends[0], theirs = ends[1];
	pid_t pid = process_start(
		&(struct process_setup){ .path = program,
					 .argv = (const char *[]){ "hutch-gate", "serve", NULL },
					 .stdio = { PROCESS_NULL, PROCESS_NULL, PROCESS_OURS },
					 .extra = theirs,
					 .in_root = true,
					 .own_session = true });
	if (pid < 0)
		return fail(err, errno, "start hutch-gate");
	gateway->pid = pid;
	close_fd(&theirs);
	setsockopt(ours, SOL_SOCKET, SO_SNDTIMEO,
		   &(struct timeval){ .tv_sec = ANSWER_WAIT_MS / 1000 }, sizeof(struct timeval));
	gateway->gate = (struct channel){ .fd = move_fd(&ours) };
	gate_setup_codec(&codec, &keeper->plan.gate);
	egress_rules_codec(&codec, &keeper->plan.egress);
	channel_send_fds(&gateway->gate, MESSAGE_PLAN, plan.data, plan.len, &link, 1);
	return 0;
}

/* Gives how it had ended, if it had. */
static int stop(struct gateway *gateway)
{
	int status = 0;

	if (!gateway->pid)
		return 0;
	kill(gateway->pid, SIGKILL);
	TEMP_FAILURE_RETRY(waitpid(gateway->pid, &status, 0));
	channel_close(&gateway->gate);
	gateway->pid = 0;
	return status;
}

static void lose_gate(struct keeper *keeper, const char *why)
{
	int status = stop(&keeper->gateway);

	if (!why && WIFSIGNALED(status))
		why = arena_printf(keeper->arena, "hutch-gate died of signal %d", WTERMSIG(status));
	else if (!why)
		why = arena_printf(keeper->arena, "hutch-gate ended with status %d",
				   WEXITSTATUS(status));

	const char *text = arena_printf(
		keeper->arena, "%s; nothing can leave the sandbox until it is started again", why);
	keeper_say(keeper, VOICE_WARNING, text);
	gateway_note(keeper, OUTCOME_FAILED, text);
}

static void take_event(struct keeper *keeper, const struct message *message)
{
	autoarena struct arena arena = { 0 };
	struct codec codec = codec_reader(&arena, message->payload, message->len);
	struct egress_event event;

	egress_event_codec(&codec, &event);
	if (codec_done(&codec))
		record(keeper, &event);
}

/* 1 for an answer of that type, 0 for another message. */
static int take(struct keeper *keeper, const struct message *message, enum message_type awaited,
		struct err *err)
{
	if (message->type == MESSAGE_FAILED)
		return fail(err, 0, "%.*s", (int)message->len, message->payload);
	if (message->type == MESSAGE_EVENT && keeper->gateway.audit)
		take_event(keeper, message);
	return message->type == awaited;
}

static int await(struct keeper *keeper, enum message_type type, uint64_t wait_ms,
		 struct message *answer, struct err *err)
{
	uint64_t deadline_ms = clock_now_ms() + wait_ms;
	int result = 0;

	while (result == 0 && clock_wait_ms(deadline_ms) &&
	       channel_wait(&keeper->gateway.gate, deadline_ms, answer))
		result = take(keeper, answer, type, err);
	if (result != 0)
		return result;
	return fail(err, EPIPE, "hutch-gate %s",
		    keeper->gateway.gate.closed ? "ended early" : "did not answer");
}

const char *gateway_authority(void *keeper, struct err *err)
{
	struct message ready;

	if (start(keeper, err) < 0 || await(keeper, MESSAGE_READY, ANSWER_WAIT_MS, &ready, err) < 0)
		return NULL;
	return arena_copy(((struct keeper *)keeper)->arena, ready.payload, ready.len);
}

int gateway_begin(struct keeper *keeper, struct err *err)
{
	const struct run_request *request = keeper->request;
	struct gateway *gateway = &keeper->gateway;

	gateway->audit = audit_new(keeper->arena, request->host, request->workspace,
				   keeper->result->name, keeper->command.argv.items[0]);
	if (keeper->residence)
		audit_resume(gateway->audit);
	if (!keeper->plan.published.len)
		return 0;
	return !gateway->started && start(keeper, err) < 0 ? -1 : publish_ports(keeper, err);
}

static int need_gate(struct keeper *keeper, struct err *err)
{
	if (keeper->gateway.no_sockets)
		return fail(err, 0, "it is degraded, and %s; %s", gap_no_sockets.text,
			    gap_no_sockets.fix);
	if (!keeper->gateway.started && start(keeper, err) < 0)
		return -1;
	if (!keeper->gateway.pid)
		return fail(err, 0, "its gate has ended, so nothing leaves it; start it again");
	return 0;
}

static int forward_port(void *self, int client, uint32_t port, struct err *err)
{
	struct keeper *keeper = self;

	if (need_gate(keeper, err) < 0)
		return -1;
	listener_send(&keeper->gateway.gate,
		      &(struct listener){ LISTENER_FORWARDED, port, client });
	return 0;
}

static int apply_rules(void *self, const struct egress_rules *rules, bool grants, struct err *err)
{
	struct keeper *keeper = self;
	struct gateway *gateway = &keeper->gateway;
	struct egress_rules copy = *rules;
	autobuf struct buf payload = { 0 };
	struct codec codec = codec_writer(&payload);
	struct message done;

	if (rules->host_ports.len > LINK_PORTS_MAX)
		return fail(err, 0, "at most %d ports can be forwarded each way", LINK_PORTS_MAX);
	if (gateway->unarmed && rules->endpoints.len)
		return fail(err, 0,
			    "it has no firewall to lead connections out, as " NETWORK_NEEDS
			    "; or create it with --allow, which then takes the degraded launch");
	if (need_gate(keeper, err) < 0)
		return -1;
	egress_rules_codec(&codec, &copy);
	/* A remote supervisor may be away, or an impostor, and has no say in what is revoked. */
	channel_send(&gateway->gate, MESSAGE_RULES, !grants && keeper_is_remote(keeper),
		     payload.data, payload.len);
	if (await(keeper, MESSAGE_DONE, ANSWER_WAIT_MS, &done, err) >= 0)
		return 0;
	/* Nobody can tell which rules a silent gate goes by. */
	if (err->code == EPIPE)
		lose_gate(keeper, err->text);
	return -1;
}

void gateway_open_control(struct keeper *keeper)
{
	struct gateway *gateway = &keeper->gateway;
	struct control_owner owner = { .self = keeper,
				       .rules = &keeper->plan.egress,
				       .audit = gateway->audit,
				       .apply = apply_rules,
				       .status = status_of_sandbox,
				       .configure = config_deliver_asked,
				       .forward = forward_port };
	struct err err;

	gateway->control = control_open(keeper->arena, &keeper->record, owner, &err);
	if (!gateway->control)
		keeper_say(keeper, VOICE_WARNING, err.text);
}

void gateway_prepare(const struct gateway *gateway, struct pollfd polls[GATEWAY_POLLS])
{
	polls[0] = gateway->pid
			   ? (struct pollfd){ gateway->gate.fd, channel_events(&gateway->gate), 0 }
			   : (struct pollfd){ gateway->link, POLLIN, 0 };
	control_prepare(gateway->control, polls + 1);
}

static void start_if_wanted(struct keeper *keeper)
{
	struct gateway *gateway = &keeper->gateway;
	struct err err;
	char first;
	ssize_t len =
		gateway->link < 0 ? -1 : recv(gateway->link, &first, 1, MSG_PEEK | MSG_DONTWAIT);

	if (len == 0)
		close_fd(&gateway->link);
	else if (len > 0 && start(keeper, &err) < 0)
		lose_gate(keeper, err.text);
}

static void serve_gate(struct keeper *keeper)
{
	struct gateway *gateway = &keeper->gateway;
	struct message message;
	struct err err;

	while (gateway->pid && channel_next(&gateway->gate, &message))
		if (take(keeper, &message, MESSAGE_READY, &err) < 0)
			lose_gate(keeper, err.text);
	if (gateway->pid && gateway->gate.closed)
		lose_gate(keeper, NULL);
}

void gateway_pump(struct keeper *keeper, const struct pollfd polls[GATEWAY_POLLS])
{
	struct gateway *gateway = &keeper->gateway;
	struct err err;

	if (gateway->pid)
		channel_transfer(&gateway->gate, polls[0].revents);
	else if (polls[0].revents)
		start_if_wanted(keeper);
	control_pump(gateway->control, polls + 1);
	serve_gate(keeper);
	check_trail(keeper, audit_flush(gateway->audit, &err), &err);
}

void gateway_catch_up(struct keeper *keeper)
{
	struct gateway *gateway = &keeper->gateway;
	struct message done;
	struct err err;

	start_if_wanted(keeper);
	if (!gateway->pid)
		return;
	channel_send(&gateway->gate, MESSAGE_CATCH_UP, 0, NULL, 0);
	if (await(keeper, MESSAGE_CATCH_UP, ANSWER_WAIT_MS, &done, &err) < 0)
		lose_gate(keeper, gateway->gate.closed ? NULL : err.text);
	serve_gate(keeper);
	check_trail(keeper, audit_flush(gateway->audit, &err), &err);
}

int gateway_hear(struct keeper *keeper, const struct message *message, struct err *err)
{
	keeper->gateway.unarmed |= message->type == MESSAGE_UNARMED;
	if (message->type == MESSAGE_UNROUTED)
		record(keeper,
		       &(struct egress_event){ .kind = EVENT_CONNECT, .cause = CAUSE_UNNOTED });
	else if (keeper->plan.egress.endpoints.len)
		return fail(err, (int)message->number,
			    "%s cannot be carried out, but by --isolation degraded; " NETWORK_NEEDS,
			    keeper->plan.egress.endpoints.items[0].origin);
	return 0;
}

static void tell_gate(struct gateway *gateway, enum message_type type)
{
	if (!gateway->pid)
		return;
	channel_send(&gateway->gate, type, 0, NULL, 0);
	channel_flush(&gateway->gate);
}

void gateway_suspend(struct gateway *gateway)
{
	tell_gate(gateway, MESSAGE_STOPPED);
}

void gateway_resume(struct gateway *gateway)
{
	control_catch_up(gateway->control);
	tell_gate(gateway, MESSAGE_GO);
}

static bool asked_to_end(void)
{
	sigset_t pending;

	sigpending(&pending);
	return sigismember(&pending, SIGINT) || sigismember(&pending, SIGTERM) ||
	       sigismember(&pending, SIGHUP) || sigismember(&pending, SIGQUIT);
}

static void end_gate(struct keeper *keeper, uint32_t grace_ms)
{
	struct channel *gate = &keeper->gateway.gate;
	struct message last;
	struct err err;

	channel_send(gate, MESSAGE_END, grace_ms, NULL, 0);
	for (uint64_t until_ms = clock_now_ms() + grace_ms;
	     clock_wait_ms(until_ms) && !gate->closed;) {
		if (await(keeper, MESSAGE_END, SIGNAL_POLL_MS, &last, &err) >= 0)
			return;
		if (asked_to_end()) {
			channel_send(gate, MESSAGE_END, 0, NULL, 0);
			break;
		}
	}
	if (await(keeper, MESSAGE_END, ANSWER_WAIT_MS, &last, &err) < 0)
		lose_gate(keeper, gate->closed ? NULL : err.text);
}

void gateway_finish(struct keeper *keeper, bool drain)
{
	struct gateway *gateway = &keeper->gateway;

	control_close(gateway->control);
	gateway->control = NULL;
	start_if_wanted(keeper);
	if (gateway->pid)
		end_gate(keeper, drain ? DRAIN_MS : 0);
	keeper->result->blocked = audit_finish(gateway->audit);
	gateway->audit = NULL;
}

void gateway_close(struct gateway *gateway)
{
	stop(gateway);
	close_fd(&gateway->link);
	gateway->started = false;
}
