/* hutch-init while the command runs. It trusts the keeper and nothing that is inside. */
#include "init/supervisor.h"

#include <sys/signalfd.h>
#include <sys/wait.h>

#include "base/clock.h"
#include "base/scope.h"
#include "init/spawner.h"

#define TIMEOUT_GRACE_MS 2000
#define BACKLOG_MAX_BYTES ((size_t)1 << 20)

enum {
	POLL_KEEPER = STREAM_COUNT,
	POLL_SPAWNER,
	POLL_SIGNALS,
	POLL_FEED,
	POLL_NETWORK = POLL_FEED + 2
};

static bool reap_one(struct supervisor *self, int flags)
{
	int status;
	pid_t pid = waitpid(-1, &status, flags | __WALL);

	/* A child can make us its tracer, and would then wait for us at every signal. */
	if (pid > 0 && WIFSTOPPED(status))
		kill(pid, SIGKILL);
	else if (pid > 0 && pid == self->spawner_pid) {
		self->spawner_pid = 0;
		self->status = status;
	}
	return pid > 0;
}

/*
 * main() made sure that kill(-1) stays within the sandbox. No fork slips past it: a process with a
 * fatal signal pending cannot finish one.
 */
void supervisor_empty(struct supervisor *self)
{
	kill(-1, SIGKILL);
	while (reap_one(self, 0))
		continue;
	feed_close(&self->feed);
}

static void forward_signal(struct supervisor *self, uint32_t signal)
{
	if (!self->spawner_pid)
		return;
	if (!command_has_terminal(&self->command))
		signal_command(self->spawner_pid, (int)signal);
	else if (self->spawner.out.len < BACKLOG_MAX_BYTES)
		channel_send(&self->spawner, MESSAGE_SIGNAL, signal, NULL, 0);
}

static int serve_keeper(struct supervisor *self, struct err *err)
{
	struct message message;

	while (channel_next(&self->keeper, &message)) {
		if (message.type == MESSAGE_SIGNAL)
			forward_signal(self, message.number);
		else if (message.type == MESSAGE_RESIZE)
			command_io_resize(&self->io, message.number);
		else if (!relay_receive(&self->relay, &message))
			return fail(err, 0, "the keeper sent a bad message of type %u",
				    message.type);
		else if (message.type == MESSAGE_REFUSE && message.number == STREAM_SCREEN)
			command_io_hang_up(&self->io, &self->relay);
	}
	return 0;
}

/* The spawner may only say how its command fares, and not so often that it fills our memory. */
static void serve_spawner(struct supervisor *self)
{
	struct message message;

	while (channel_next(&self->spawner, &message))
		if ((message.type == MESSAGE_NOT_EXECUTED || message.type == MESSAGE_STOPPED ||
		     message.type == MESSAGE_WANTS_TERMINAL || message.type == MESSAGE_FAILED) &&
		    self->keeper.out.len < BACKLOG_MAX_BYTES)
			channel_send(&self->keeper, message.type, message.number, message.payload,
				     message.len);
}

/* The clock runs here, since the keeper may be suspended. */
static void enforce_timeout(struct supervisor *self)
{
	if (clock_wait_ms(self->terminate_ms) == 0) {
		channel_send(&self->keeper, MESSAGE_TIMED_OUT, 0, NULL, 0);
		kill(-1, SIGTERM);
		kill(-1, SIGCONT);
		self->terminate_ms = 0;
		self->kill_ms = clock_now_ms() + TIMEOUT_GRACE_MS;
	} else if (clock_wait_ms(self->kill_ms) == 0) {
		supervisor_empty(self);
	}
}

static void read_signals(struct supervisor *self, int signals)
{
	struct signalfd_siginfo info;

	while (read(signals, &info, sizeof(info)) == sizeof(info))
		if (info.ssi_signo == SIGIO)
			notify_signalled(&self->notify);
	while (self->spawner_pid && reap_one(self, WNOHANG))
		continue;

	/* A stopped session leader would neither pass signals on nor end with its command. */
	siginfo_t stopped = { 0 };
	if (self->spawner_pid && command_has_terminal(&self->command) &&
	    waitid(P_PID, (id_t)self->spawner_pid, &stopped, WSTOPPED | WNOHANG) == 0 &&
	    stopped.si_pid)
		kill(self->spawner_pid, SIGCONT);
}

static void wait_for_events(struct supervisor *self, int signals)
{
	struct pollfd polls[POLL_NETWORK + NETWORK_POLLS_MAX];
	size_t network_polls = network_prepare(&self->network, &polls[POLL_NETWORK]);
	uint64_t deadline_ms =
		clock_earlier(clock_earlier(self->notify.due_ms, self->network.arm_ms),
			      clock_earlier(self->terminate_ms, self->kill_ms));

	relay_prepare(&self->relay, polls);
	polls[POLL_KEEPER] = (struct pollfd){ self->keeper.fd, channel_events(&self->keeper), 0 };
	polls[POLL_SPAWNER] = (struct pollfd){ self->spawner.closed ? -1 : self->spawner.fd,
					       channel_events(&self->spawner), 0 };
	polls[POLL_SIGNALS] = (struct pollfd){ signals, POLLIN, 0 };
	feed_prepare(&self->feed, &polls[POLL_FEED]);
	/* If we cannot hear the keeper, the sandbox must not go on. */
	if (poll(polls, POLL_NETWORK + network_polls,
		 self->spawner_pid ? clock_wait_ms(deadline_ms) : -1) < 0 &&
	    errno != EINTR)
		self->keeper.closed = true;

	/* What the session leader said must not be overtaken by the output that followed it. */
	channel_transfer(&self->spawner, polls[POLL_SPAWNER].revents);
	serve_spawner(self);
	feed_pump(&self->feed, &polls[POLL_FEED]);
	relay_pump(&self->relay, &self->keeper, polls);
	channel_transfer(&self->keeper, polls[POLL_KEEPER].revents);

	if (polls[POLL_SIGNALS].revents)
		read_signals(self, signals);
	if (self->spawner_pid)
		network_pump(&self->network, &polls[POLL_NETWORK], network_polls);
}

static int run_command(struct supervisor *self, int signals, struct err *err)
{
	while (self->spawner_pid && !self->keeper.closed) {
		if (serve_keeper(self, err) < 0)
			return -1;
		wait_for_events(self, signals);
		if (self->spawner_pid)
			enforce_timeout(self);
		if (notify_begin(&self->notify)) {
			if (tree_restore(&self->tree, &self->notify, &self->keeper, err) < 0)
				return -1;
			notify_end(&self->notify);
		}
	}
	return 0;
}

static int send_last_output(struct supervisor *self, int signals, struct err *err)
{
	static const struct pollfd none_ready[STREAM_COUNT];

	channel_transfer(&self->spawner, POLLIN);
	serve_spawner(self);
	network_finish(&self->network);
	channel_send(&self->keeper, MESSAGE_EXITED, (uint32_t)self->status, NULL, 0);
	self->relay.draining = true;
	while (!self->keeper.closed) {
		if (serve_keeper(self, err) < 0)
			return -1;
		relay_pump(&self->relay, &self->keeper, none_ready);
		if (!relay_busy(&self->relay, STREAM_SOURCE))
			break;
		wait_for_events(self, signals);
	}
	return 0;
}

int supervise(struct supervisor *self, struct err *err)
{
	sigset_t wanted;

	sigemptyset(&wanted);
	sigaddset(&wanted, SIGCHLD);
	sigaddset(&wanted, SIGIO);
	autoclose int signals = signalfd(-1, &wanted, SFD_CLOEXEC | SFD_NONBLOCK);
	if (signals < 0)
		return fail(err, errno, "receive signals");
	if (self->command.timeout_ms)
		self->terminate_ms = clock_now_ms() + self->command.timeout_ms;
	if (self->spec.mounts.len)
		notify_start(&self->notify);

	if (run_command(self, signals, err) < 0)
		return -1;
	supervisor_empty(self);
	if (send_last_output(self, signals, err) < 0)
		return -1;
	channel_flush(&self->keeper);
	return 0;
}
