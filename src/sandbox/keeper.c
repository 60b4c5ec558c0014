/* The keeper's event loop. What comes over the channel is bounded and checked, whoever sent it. */
#include "sandbox/keeper.h"

#include <sys/signalfd.h>
#include <sys/wait.h>

#include "base/clock.h"
#include "base/scope.h"

#define FOREGROUND_POLL_MS 100 /* `fg` sends no signal to a job that is running */
#define STAND_IN_POLL_MS 50
#define TIMEOUT_PATIENCE_MS 4000 /* for the grace period, and for output that is not read */

enum {
	POLL_CHANNEL = STREAM_COUNT,
	POLL_SIGNALS,
	POLL_COUNT
};

struct loop {
	struct keeper *keeper;
	struct channel *channel;
	struct notify notify;
	bool awaiting_foreground;
	bool exited, timed_out, impatient;
	int status, exec_error;
	uint64_t give_up_ms;
};

int keeper_take_signals(struct err *err)
{
	static const int handled[] = { SIGHUP,  SIGINT,   SIGQUIT, SIGTERM, SIGUSR1,
				       SIGUSR2, SIGWINCH, SIGTSTP, SIGCONT, SIGIO };
	sigset_t set;

	sigemptyset(&set);
	array_each(number, handled)
		sigaddset(&set, *number);
	int signals = signalfd(-1, &set, SFD_CLOEXEC | SFD_NONBLOCK);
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

static int repair(struct keeper *keeper, struct notify *notify, struct err *err)
{
	int result =
		changes_repair(&keeper->record.baseline, notify, &keeper->result->changes, err);

	say_changes(keeper);
	return result;
}

/* Suspending the command stops neither its other processes nor the user's prompt from running git.
 */
static _Noreturn void stand_in(struct keeper *keeper, int until)
{
	struct err ignored;

	do
		repair(keeper, NULL, &ignored);
	while (poll(&(struct pollfd){ until, POLLIN, 0 }, 1, STAND_IN_POLL_MS) == 0);
	_exit(0);
}

static void resume(struct loop *loop)
{
	struct console *console = &loop->keeper->console;

	loop->awaiting_foreground = console_update(console);
	channel_send(loop->channel, MESSAGE_RESIZE, console_size(console), NULL, 0);
	channel_send(loop->channel, MESSAGE_SIGNAL, SIGCONT, NULL, 0);
}

/* `whom` is 0 for the whole job, when a raw terminal kept Ctrl-Z from reaching the rest of it. */
static int suspend(struct loop *loop, pid_t whom, struct err *err)
{
	struct keeper *keeper = loop->keeper;
	sigset_t stop;
	int ends[2];

	console_release(&keeper->console);
	if (repair(keeper, NULL, err) < 0)
		return -1;
	channel_flush(loop->channel);
	if (pipe2(ends, O_CLOEXEC) < 0)
		return fail(err, errno, "suspend");

	autoclose int reader = ends[0], writer = ends[1];
	pid_t helper = fork();
	if (helper == 0) {
		close(writer);
		stand_in(keeper, reader);
	}
	if (helper > 0) {
		setpgid(helper, helper);
		sigemptyset(&stop);
		sigaddset(&stop, SIGTSTP);
		kill(whom, SIGTSTP);
		sigprocmask(SIG_UNBLOCK, &stop, NULL);
		sigprocmask(SIG_BLOCK, &stop, NULL);
		close_fd(&writer);
		waitpid(helper, NULL, 0);
	}
	/* The SIGCONT that woke us is passed on below, and once is enough. */
	sigemptyset(&stop);
	sigaddset(&stop, SIGCONT);
	sigtimedwait(&stop, NULL, &(struct timespec){ 0 });
	resume(loop);
	return 0;
}

static int on_signal(struct loop *loop, int number, struct err *err)
{
	bool has_terminal = command_has_terminal(&loop->keeper->command);

	if (number == SIGIO) {
		notify_signalled(&loop->notify);
	} else if (number == SIGCONT) {
		resume(loop);
	} else if (number == SIGWINCH && has_terminal) {
		channel_send(loop->channel, MESSAGE_RESIZE, console_size(&loop->keeper->console),
			     NULL, 0);
	} else {
		channel_send(loop->channel, MESSAGE_SIGNAL, (uint32_t)number, NULL, 0);
		loop->impatient |= loop->exited && signal_ends_run(number);
		/* On a terminal we wait to hear that the command has stopped. */
		if (number == SIGTSTP && !has_terminal)
			return suspend(loop, getpid(), err);
	}
	return 0;
}

static int on_stopped(struct loop *loop, struct err *err)
{
	const struct console *console = &loop->keeper->console;

	/* With no terminal of the caller's, no shell would bring us back. */
	if (console->terminal < 0)
		return 0;
	return suspend(loop, console->raw ? 0 : getpid(), err);
}

static int on_message(struct loop *loop, const struct message *message, struct err *err)
{
	struct keeper *keeper = loop->keeper;

	switch (message->type) {
	case MESSAGE_EXITED:
		loop->exited = true;
		loop->status = (int)message->number;
		return 0;
	case MESSAGE_TIMED_OUT:
		loop->timed_out = true;
		loop->give_up_ms = clock_now_ms() + TIMEOUT_PATIENCE_MS;
		return 0;
	case MESSAGE_NOT_EXECUTED:
		loop->exec_error = (int)message->number;
		return 0;
	case MESSAGE_STOPPED:
		return on_stopped(loop, err);
	case MESSAGE_WANTS_TERMINAL:
		keeper->console.wanted = true;
		loop->awaiting_foreground = console_update(&keeper->console);
		return 0;
	case MESSAGE_RESTORED:
		if (message->number >= keeper->plan.spec.mounts.len)
			break;
		change_log_add(&keeper->result->changes, CHANGE_RESTORED,
			       keeper->plan.spec.mounts.items[message->number].path, NULL);
		say_changes(keeper);
		return 0;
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
	uint64_t deadline_ms = clock_earlier(loop->notify.due_ms, loop->give_up_ms);

	if (loop->awaiting_foreground)
		deadline_ms = clock_earlier(deadline_ms, clock_now_ms() + FOREGROUND_POLL_MS);
	relay_prepare(&console->relay, polls);
	polls[POLL_CHANNEL] = (struct pollfd){ loop->channel->closed ? -1 : loop->channel->fd,
					       channel_events(loop->channel), 0 };
	polls[POLL_SIGNALS] = (struct pollfd){ signals, POLLIN, 0 };
	poll(polls, POLL_COUNT, clock_wait_ms(deadline_ms));

	/* Signals first: after SIGCONT the terminal may be another job's. */
	while (read(signals, &info, sizeof(info)) == sizeof(info))
		if (on_signal(loop, (int)info.ssi_signo, err) < 0)
			return -1;
	if (loop->awaiting_foreground && !(loop->awaiting_foreground = console_update(console)))
		channel_send(loop->channel, MESSAGE_RESIZE, console_size(console), NULL, 0);
	relay_pump(&console->relay, loop->channel, polls);
	channel_transfer(loop->channel, polls[POLL_CHANNEL].revents);
	return 0;
}

static bool finished(const struct loop *loop)
{
	if (loop->impatient || clock_wait_ms(loop->give_up_ms) == 0)
		return true;
	return loop->exited && !relay_busy(&loop->keeper->console.relay, STREAM_SINK);
}

static int run_loop(struct loop *loop, int signals, struct err *err)
{
	while (!finished(loop)) {
		struct message message;

		if (loop->channel->closed && !loop->exited)
			return fail(err, 0,
				    "hutch-init ended with status %d before the command did",
				    native_stop(&loop->keeper->sandbox));
		if (wait_for_events(loop, signals, err) < 0)
			return -1;
		while (channel_next(loop->channel, &message))
			if (on_message(loop, &message, err) < 0)
				return -1;
		if (notify_begin(&loop->notify)) {
			if (repair(loop->keeper, &loop->notify, err) < 0)
				return fail_context(err, "stopped the sandbox");
			notify_end(&loop->notify);
		}
	}
	return 0;
}

static void note_ending(const struct loop *loop, struct run_result *result)
{
	bool signalled = WIFSIGNALED(loop->status);

	result->number = signalled ? WTERMSIG(loop->status) : WEXITSTATUS(loop->status);
	result->cause = signalled ? RUN_SIGNALLED : RUN_EXITED;
	if (loop->timed_out) {
		result->cause = RUN_TIMED_OUT;
	} else if (loop->exec_error) {
		result->cause = RUN_NOT_EXECUTED;
		result->number = loop->exec_error;
	} else if (signalled && result->number == SIGKILL &&
		   cgroup_ran_out_of_memory(&loop->keeper->cgroup)) {
		result->cause = RUN_OUT_OF_MEMORY;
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

	loop.awaiting_foreground = console_update(&keeper->console);
	channel_send_fds(loop.channel, MESSAGE_GO, NULL, 0, &keeper->record.sandbox_lock, 1);
	let_go_of_stdio(keeper->request);
	if (keeper->record.baseline.roots.len)
		notify_start(&loop.notify);

	int result = run_loop(&loop, signals, err);
	notify_close(&loop.notify);
	if (result == 0)
		note_ending(&loop, keeper->result);
	/* The last repair must not race the sandbox. After EXITED it is empty, and only tearing
	 * down. */
	if (!loop.exited)
		native_stop(&keeper->sandbox);
	return result;
}
