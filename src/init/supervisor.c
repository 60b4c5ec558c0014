/* hutch-init while commands run. It trusts the keeper and nothing that is inside. */
#include "init/supervisor.h"

#include <string.h>
#include <sys/signalfd.h>
#include <sys/wait.h>

#include "base/clock.h"
#include "base/scope.h"
#include "init/descendants.h"
#include "init/guards.h"
#include "init/spawner.h"
#include "init/takeover.h"
#include "wire/config_install.h"

enum {
	POLL_SIGNALS = JOB_POLLS,
	POLL_MEDIATOR,
	POLL_ANCHOR,
	POLL_NETWORK
};

void supervisor_say_ready(struct supervisor *self, const struct message *marked)
{
	if (!self->spec.mounts.len && !mediator_makes_sockets(self->network.mediator))
		channel_send(&self->keeper, MESSAGE_READY, 0, MARKER_NO_SOCKETS,
			     strlen(MARKER_NO_SOCKETS));
	else
		channel_send(&self->keeper, MESSAGE_READY, 0, marked->payload, marked->len);
}

static bool reap_one(struct supervisor *self, int flags)
{
	int status;
	pid_t pid = waitpid(-1, &status, flags | __WALL);

	/* A child can make us its tracer, and would then wait for us at every signal. */
	if (pid > 0 && WIFSTOPPED(status)) {
		kill(pid, SIGKILL);
	} else if (pid > 0 && pid == self->spawner_pid) {
		self->spawner_pid = 0;
		self->status = status;
		/* One that has not begun to serve would leave the keeper waiting for it. */
		self->over |= !self->spec.lasting || !self->job.begun;
	} else if (pid > 0) {
		servants_reaped(&self->servants, pid, status);
	} else if (pid < 0) {
		self->over |= self->stopping;
	}
	return pid > 0;
}

/* Orphans come to us, so the sandbox is empty once we have no child, whatever a walk has missed. */
static void kill_by_walking(struct supervisor *self)
{
	for (unsigned round = 0;; round++) {
		while (reap_one(self, WNOHANG))
			continue;
		if (waitid(P_ALL, 0, &(siginfo_t){ 0 }, WEXITED | WNOHANG | WNOWAIT | __WALL) < 0)
			return;
		descendants_hunt(round);
	}
}

/*
 * Unless the launch is unscoped, main() made sure that kill(-1) stays within the sandbox. No fork
 * slips past it: a process with a fatal signal pending cannot finish one.
 */
void supervisor_empty(struct supervisor *self)
{
	servants_settle(&self->servants);
	if (self->launch == LAUNCH_UNSCOPED)
		kill_by_walking(self);
	else
		kill(-1, SIGKILL);
	while (reap_one(self, 0))
		continue;
	feed_close(&self->job.feed);
	self->over = true;
}

static void terminate_all(struct supervisor *self)
{
	if (self->launch == LAUNCH_UNSCOPED) {
		descendants_terminate(ANCESTOR_SELF);
	} else {
		kill(-1, SIGTERM);
		kill(-1, SIGCONT);
	}
	self->terminate_ms = 0;
	self->kill_ms = clock_now_ms() + JOB_GRACE_MS;
}

static void stop(struct supervisor *self)
{
	self->stopping = true;
	channel_close(&self->spawner);
	terminate_all(self);
	reap_one(self, WNOHANG);
}

static void take_signal(struct supervisor *self, uint32_t signal)
{
	if (self->over)
		return;
	if (self->spec.lasting) {
		if (signal_asks_to_end((int)signal) && !self->stopping)
			stop(self);
	} else if (command_has_terminal(&self->job.command)) {
		job_signal_leader(&self->job, signal);
	} else {
		signal_command(self->spawner_pid, (int)signal);
	}
}

static int serve_keeper(struct supervisor *self, struct err *err)
{
	struct message message;

	while (channel_next(&self->keeper, &message)) {
		if (message.type == MESSAGE_SIGNAL)
			take_signal(self, message.number);
		else if (message.type == MESSAGE_SESSION && self->spec.lasting)
			supervisor_admit(self, &message);
		else if (message.type == MESSAGE_ANSWER)
			agent_socket_answer(&self->agent, &message);
		else if (message.type == MESSAGE_CONFIG)
			config_serve(self->tree.config, &self->keeper);
		else if (!takeover_hear(self, &message) &&
			 job_receive(&self->job, &message, err) < 0)
			return -1;
	}
	return 0;
}

/* The clock runs here, since the keeper may be suspended. */
static void enforce_timeout(struct supervisor *self)
{
	if (clock_wait_ms(self->terminate_ms) == 0) {
		channel_send(&self->keeper, MESSAGE_TIMED_OUT, 0, NULL, 0);
		terminate_all(self);
	} else if (clock_wait_ms(self->kill_ms) == 0) {
		supervisor_empty(self);
	}
}

static void read_signals(struct supervisor *self, int signals)
{
	struct signalfd_siginfo info;

	while (read(signals, &info, sizeof(info)) == sizeof(info)) {
		if (info.ssi_signo == SIGIO)
			notify_signalled(&self->notify);
		/* An engine stops a container so. Only a sender outside has no number in here. */
		if (info.ssi_signo == SIGTERM && info.ssi_code == SI_USER && !info.ssi_pid)
			take_signal(self, SIGTERM);
	}
	while (!self->over && reap_one(self, WNOHANG))
		continue;

	/* Unless it is the command, a stopped spawner would serve nobody. */
	siginfo_t stopped = { 0 };
	if (self->spawner_pid && (self->spec.lasting || command_has_terminal(&self->job.command)) &&
	    waitid(P_PID, (id_t)self->spawner_pid, &stopped, WSTOPPED | WNOHANG) == 0 &&
	    stopped.si_pid)
		kill(self->spawner_pid, SIGCONT);
}

static void wait_for_events(struct supervisor *self, int signals)
{
	struct pollfd polls[POLL_NETWORK + NETWORK_POLLS_MAX + AGENT_POLLS_MAX + SERVANTS_MAX];
	size_t network_polls = network_prepare(&self->network, &polls[POLL_NETWORK]);
	struct pollfd *of_agent = &polls[POLL_NETWORK + network_polls];
	size_t agent_polls = self->over ? 0 : agent_socket_prepare(&self->agent, of_agent);
	struct pollfd *of_servants = of_agent + agent_polls;
	size_t servant_polls = self->over ? 0 : servants_prepare(&self->servants, of_servants);
	uint64_t deadline_ms =
		clock_earlier(clock_earlier(self->notify.due_ms, self->network.arm_ms),
			      clock_earlier(self->terminate_ms, self->kill_ms));

	deadline_ms = clock_earlier(deadline_ms, self->agent.due_ms);
	job_prepare(&self->job, polls);
	polls[POLL_MEDIATOR] = mediator_prepare(self->network.mediator, &deadline_ms);
	polls[POLL_ANCHOR] = takeover_prepare(self);
	polls[POLL_SIGNALS] = (struct pollfd){ signals, POLLIN, 0 };
	/* If we cannot hear the keeper, the sandbox must not go on. */
	if (poll(polls, POLL_NETWORK + network_polls + agent_polls + servant_polls,
		 self->over ? -1 : clock_wait_ms(deadline_ms)) < 0 &&
	    errno != EINTR)
		self->keeper.closed = self->anchor.closed = true;

	job_pump(&self->job, polls);
	servants_pump(&self->servants, of_servants, servant_polls);
	if (polls[POLL_SIGNALS].revents)
		read_signals(self, signals);
	if (!self->over)
		mediator_pump(self->network.mediator, polls[POLL_MEDIATOR].revents);
	if (!self->over)
		network_pump(&self->network, &polls[POLL_NETWORK], network_polls);
	agent_socket_pump(&self->agent, of_agent, agent_polls);
	takeover_pump(self, polls[POLL_ANCHOR].revents);
}

static int run_commands(struct supervisor *self, int signals, struct err *err)
{
	for (;;) {
		if (serve_keeper(self, err) < 0)
			return -1;
		if (self->over || (self->keeper.closed && !takeover_is_possible(self)))
			return 0;
		wait_for_events(self, signals);
		if (!self->over)
			enforce_timeout(self);
		if (notify_begin(&self->notify)) {
			if (guards_restore(&self->tree, &self->notify, &self->keeper, err) < 0)
				return -1;
			notify_end(&self->notify);
		}
	}
}

static int send_last_output(struct supervisor *self, int signals, struct err *err)
{
	network_finish(&self->network);
	job_report(&self->job, self->status);
	while (!self->keeper.closed) {
		if (serve_keeper(self, err) < 0)
			return -1;
		if (job_drain(&self->job))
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
	if (self->spec.contained)
		sigaddset(&wanted, SIGTERM);
	autoclose int signals = signalfd(-1, &wanted, SFD_CLOEXEC | SFD_NONBLOCK);
	if (signals < 0)
		return fail(err, errno, "receive signals");
	network_start(&self->network);
	if (!self->spec.lasting && self->job.command.timeout_ms)
		self->terminate_ms = clock_now_ms() + self->job.command.timeout_ms;
	if (self->spec.mounts.len)
		notify_start(&self->notify);
	takeover_allow(self);

	if (run_commands(self, signals, err) < 0)
		return -1;
	supervisor_empty(self);
	if (send_last_output(self, signals, err) < 0)
		return -1;
	channel_flush(&self->keeper);
	return 0;
}
