/* The keeper's event loop. What comes over the channel is bounded and checked, whoever sent it. */
#include "sandbox/keeper.h"

#include <sys/signalfd.h>
#include <sys/wait.h>

#include "base/clock.h"
#include "base/scope.h"
#include "sandbox/watcher.h"

#define FOREGROUND_POLL_MS 100   /* `fg` sends no signal to a job that is running */
#define UNWATCHED_MS 10          /* most short commands are over by then, and need no watcher */
#define TIMEOUT_PATIENCE_MS 4000 /* the grace period, and then some */
#define SIGNAL_PATIENCE_MS 1000

enum {
	POLL_CHANNEL = STREAM_COUNT,
	POLL_WATCHER,
	POLL_SIGNALS,
	POLL_GATEWAY,
	POLL_COUNT = POLL_GATEWAY + GATEWAY_POLLS
};

struct loop {
	struct keeper *keeper;
	struct channel *channel;
	struct watcher watcher;
	bool awaiting_foreground;
	bool exited, timed_out, gave_up;
	int ending_signal; /* the last one that asked us to end */
	int status, exec_error;
	uint64_t give_up_ms; /* on output that nobody reads */
};

int keeper_take_signals(struct err *err)
{
	static const int handled[] = { SIGHUP,  SIGINT,   SIGQUIT, SIGTERM, SIGUSR1,
				       SIGUSR2, SIGWINCH, SIGTSTP, SIGCONT };
	sigset_t set;

	sigemptyset(&set);
	array_each(number, handled)
		sigaddset(&set, *number);
	int signals = signalfd(-1, &set, SFD_CLOEXEC | SFD_NONBLOCK);
	sigaddset(&set, SIGIO);
	sigaddset(&set, SIGPIPE);
	sigaddset(&set, SIGTTIN);
	sigaddset(&set, SIGTTOU);
	sigprocmask(SIG_BLOCK, &set, NULL);
	signal(SIGCHLD, SIG_DFL);
	return signals < 0 ? fail(err, errno, "receive signals") : signals;
}

static void say_changes(struct keeper *keeper)
{
	keeper->changes_said = sandbox_say_changes(keeper->request, &keeper->result->changes,
						   keeper->changes_said);
}

static void resume(struct loop *loop)
{
	struct console *console = &loop->keeper->console;

	gateway_resume(&loop->keeper->gateway);
	loop->awaiting_foreground = console_update(console);
	channel_send(loop->channel, MESSAGE_RESIZE, console_size(console), NULL, 0);
	channel_send(loop->channel, MESSAGE_SIGNAL, SIGCONT, NULL, 0);
}

/* `whom` is 0 for the whole job, when a raw terminal kept Ctrl-Z from reaching the rest of it. */
static void suspend(struct loop *loop, pid_t whom)
{
	sigset_t set;

	console_release(&loop->keeper->console);
	channel_flush(loop->channel);
	sigemptyset(&set);
	sigaddset(&set, SIGTSTP);
	gateway_suspend(&loop->keeper->gateway);
	kill(whom, SIGTSTP);
	sigprocmask(SIG_UNBLOCK, &set, NULL);
	sigprocmask(SIG_BLOCK, &set, NULL);

	/* The SIGCONT that woke us is passed on below, and once is enough. */
	sigemptyset(&set);
	sigaddset(&set, SIGCONT);
	sigtimedwait(&set, NULL, &(struct timespec){ 0 });
	resume(loop);
}

static void lose_patience(struct loop *loop)
{
	loop->give_up_ms = clock_earlier(loop->give_up_ms, clock_now_ms() + SIGNAL_PATIENCE_MS);
}

static void on_signal(struct loop *loop, int number)
{
	bool has_terminal = command_has_terminal(&loop->keeper->command);

	if (number == SIGCONT) {
		resume(loop);
	} else if (number == SIGWINCH && has_terminal) {
		channel_send(loop->channel, MESSAGE_RESIZE, console_size(&loop->keeper->console),
			     NULL, 0);
	} else {
		channel_send(loop->channel, MESSAGE_SIGNAL, (uint32_t)number, NULL, 0);
		if (number == SIGHUP || number == SIGINT || number == SIGQUIT ||
		    number == SIGTERM) {
			loop->ending_signal = number;
			if (loop->exited)
				lose_patience(loop);
		}
		/* On a terminal we wait to hear that the command has stopped. */
		if (number == SIGTSTP && !has_terminal)
			suspend(loop, getpid());
	}
}

static int on_message(struct loop *loop, const struct message *message, struct err *err)
{
	struct keeper *keeper = loop->keeper;

	switch (message->type) {
	case MESSAGE_EXITED:
		loop->exited = true;
		loop->status = (int)message->number;
		if (loop->ending_signal && loop->status != 0)
			lose_patience(loop);
		return 0;
	case MESSAGE_TIMED_OUT:
		loop->timed_out = true;
		return 0;
	case MESSAGE_NOT_EXECUTED:
		loop->exec_error = (int)message->number;
		return 0;
	case MESSAGE_STOPPED:
		/* With no terminal of the caller's, no shell would bring us back. */
		if (keeper->console.terminal >= 0)
			suspend(loop, keeper->console.raw ? 0 : getpid());
		return 0;
	case MESSAGE_WANTS_TERMINAL:
		keeper->console.wanted = true;
		loop->awaiting_foreground = console_update(&keeper->console);
		return 0;
	case MESSAGE_RESTORED:
	case MESSAGE_VANISHED:
		if (message->number >= keeper->plan.spec.mounts.len)
			break;
		change_log_add(&keeper->result->changes,
			       message->type == MESSAGE_RESTORED ? CHANGE_RESTORED
								 : CHANGE_VANISHED,
			       keeper->plan.spec.mounts.items[message->number].path, NULL);
		return 0;
	case MESSAGE_UNARMED:
	case MESSAGE_UNROUTED:
		return gateway_hear(keeper, message, err);
	case MESSAGE_FAILED:
		return fail(err, 0, "%.*s", (int)message->len, message->payload);
	default:
		if (relay_receive(&keeper->console.relay, message))
			return 0;
	}
	return fail(err, 0, "the sandbox sent a bad message of type %u", message->type);
}

static int wait_for_events(struct loop *loop, int signals, struct err *err)
{
	struct console *console = &loop->keeper->console;
	struct signalfd_siginfo info;
	struct pollfd polls[POLL_COUNT];
	uint64_t deadline_ms = loop->give_up_ms;

	if (loop->awaiting_foreground)
		deadline_ms = clock_earlier(deadline_ms, clock_now_ms() + FOREGROUND_POLL_MS);
	relay_prepare(&console->relay, polls);
	polls[POLL_CHANNEL] = (struct pollfd){ loop->channel->closed ? -1 : loop->channel->fd,
					       channel_events(loop->channel), 0 };
	polls[POLL_WATCHER] =
		(struct pollfd){ loop->watcher.pid ? loop->watcher.channel.fd : -1, POLLIN, 0 };
	polls[POLL_SIGNALS] = (struct pollfd){ signals, POLLIN, 0 };
	gateway_prepare(&loop->keeper->gateway, &polls[POLL_GATEWAY]);
	int ready = poll(polls, POLL_COUNT, clock_wait_ms(deadline_ms));
	if (ready < 0 && errno != EINTR)
		return fail(err, errno, "wait for the sandbox");
	loop->gave_up = ready == 0 && clock_wait_ms(loop->give_up_ms) == 0;

	/* A signal ends the round: after being stopped, the terminal may be another job's. */
	if (read(signals, &info, sizeof(info)) == sizeof(info)) {
		on_signal(loop, (int)info.ssi_signo);
		return 0;
	}
	if (loop->awaiting_foreground) {
		loop->awaiting_foreground = console_update(console);
		if (!loop->awaiting_foreground)
			channel_send(loop->channel, MESSAGE_RESIZE, console_size(console), NULL, 0);
	}
	relay_pump(&console->relay, loop->channel, polls);
	channel_transfer(loop->channel, polls[POLL_CHANNEL].revents);
	gateway_pump(loop->keeper, &polls[POLL_GATEWAY]);
	return polls[POLL_WATCHER].revents
		       ? watcher_collect(&loop->watcher, &loop->keeper->result->changes, err)
		       : 0;
}

/* Nothing that could block or suspend us comes before the watcher's start. */
static int begin(struct loop *loop, struct err *err)
{
	struct keeper *keeper = loop->keeper;
	const struct baseline *baseline = &keeper->record.baseline;
	struct pollfd polls[] = { { loop->channel->fd, POLLIN, 0 },
				  { keeper->gateway.link, POLLIN, 0 } };
	struct message first;

	poll(polls, ARRAY_LEN(polls), UNWATCHED_MS);
	channel_transfer(loop->channel, POLLIN);

	bool spoke = channel_next(loop->channel, &first);
	if (spoke && first.type == MESSAGE_EXITED)
		return on_message(loop, &first, err);
	if (baseline->roots.len &&
	    watcher_start(&loop->watcher, baseline, loop->channel->fd, err) < 0)
		return -1;
	gateway_open_control(keeper);
	return spoke ? on_message(loop, &first, err) : 0;
}

static int run_loop(struct loop *loop, int signals, struct err *err)
{
	const struct relay *relay = &loop->keeper->console.relay;

	for (;;) {
		struct message message;

		while (channel_next(loop->channel, &message))
			if (on_message(loop, &message, err) < 0)
				return -1;
		if (loop->gave_up || (loop->exited && !relay_busy(relay, STREAM_SINK)))
			return 0;
		if (loop->channel->closed && (!loop->exited || relay_expects_data(relay)))
			return fail(err, 0,
				    "hutch-init ended before the command and its output did");
		say_changes(loop->keeper);
		if (wait_for_events(loop, signals, err) < 0)
			return -1;
	}
}

static void note_ending(const struct loop *loop, struct run_result *result)
{
	bool signalled = WIFSIGNALED(loop->status);

	result->number = signalled ? WTERMSIG(loop->status) : WEXITSTATUS(loop->status);
	result->cause = signalled ? RUN_SIGNALLED : RUN_EXITED;
	if (loop->timed_out || (loop->gave_up && !loop->ending_signal)) {
		result->cause = RUN_TIMED_OUT;
	} else if (loop->gave_up) {
		result->cause = RUN_SIGNALLED;
		result->number = loop->ending_signal;
	} else if (loop->exec_error) {
		result->cause = RUN_NOT_EXECUTED;
		result->number = loop->exec_error;
	} else if (result->number == (signalled ? SIGKILL : 128 + SIGKILL) &&
		   cgroup_ran_out_of_memory(&loop->keeper->cgroup)) {
		/* A shell passes its child's death on as an exit status. */
		result->cause = RUN_OUT_OF_MEMORY;
		result->number = SIGKILL;
	}
}

/* Our copies would keep a pipe open after the command has closed its end. */
static void let_go_of_stdio(const struct run_request *request)
{
	autoclose int null = request->owns_stdio ? open("/dev/null", O_RDWR | O_CLOEXEC) : -1;

	if (null >= 0) {
		dup2(null, request->stdio[0]);
		if (!request->policy->report.text)
			dup2(null, request->stdio[1]); /* the report may go to /dev/stdout */
	}
}

int keeper_serve(struct keeper *keeper, int signals, struct err *err)
{
	struct loop loop = { .keeper = keeper, .channel = &keeper->sandbox.channel };

	if (keeper->command.timeout_ms)
		loop.give_up_ms = clock_now_ms() + keeper->command.timeout_ms + TIMEOUT_PATIENCE_MS;
	loop.awaiting_foreground = console_update(&keeper->console);
	channel_send_fds(loop.channel, MESSAGE_GO, NULL, 0, &keeper->record.sandbox_lock, 1);
	let_go_of_stdio(keeper->request);
	int result = begin(&loop, err) < 0 ? -1 : run_loop(&loop, signals, err);
	bool was_short = !loop.watcher.pid;
	if (watcher_stop(&loop.watcher, &keeper->result->changes, err) < 0)
		result = -1;
	if (result == 0)
		note_ending(&loop, keeper->result);
	/*
	 * The last repair must not race the sandbox. After EXITED it is empty, and only tearing
	 * down.
	 */
	if (!loop.exited)
		native_stop(&keeper->sandbox);
	else if (was_short && keeper->plan.spec.mounts.len)
		native_release(&keeper->sandbox); /* waiting would add a tenth to such a run */
	return result;
}
