/*
 * Detaches a keeper from the command that starts it. Until that command has recorded the sandbox
 * the two share a fate, so a start that fails or is killed leaves no sandbox behind.
 */
#include "sandbox/lasting.h"

#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/wait.h>

#include "base/scope.h"
#include "base/text.h"
#include "sandbox/residence.h"

#define STARTER_FD 3
#define HOLD_FD 4
#define LOCK_FD 5

/* A pipe of the caller's would keep `$(hutch create ...)` waiting, and a lock would stay taken. */
static int drop_descriptors(int starter, int hold, int lock)
{
	int null = open("/dev/null", O_RDWR);

	starter = fcntl(starter, F_DUPFD, LOCK_FD + 1);
	hold = fcntl(hold < 0 ? null : hold, F_DUPFD, LOCK_FD + 1);
	lock = fcntl(lock, F_DUPFD, LOCK_FD + 1);
	for (int fd = 0; fd < 3; fd++)
		if (dup2(null, fd) < 0)
			return -1;
	if (dup3(starter, STARTER_FD, O_CLOEXEC) < 0 || dup3(hold, HOLD_FD, O_CLOEXEC) < 0 ||
	    dup3(lock, LOCK_FD, O_CLOEXEC) < 0)
		return -1;
	return close_range(LOCK_FD + 1, ~0U, 0);
}

/* What `nohup` or `&` made this caller ignore is not meant for all later commands. */
static void reset_signals(void)
{
	sigset_t none;

	for (int number = 1; number < NSIG; number++)
		signal(number, SIG_DFL);
	sigemptyset(&none);
	sigprocmask(SIG_SETMASK, &none, NULL);
}

static void leave_file(const char *kept_dir, const char *name, const char *text)
{
	autoclose int dir = *text ? file_open(AT_FDCWD, kept_dir, O_PATH | O_DIRECTORY) : -1;

	if (dir >= 0)
		file_replace(dir, name, text, strlen(text), 0600);
}

static void leave_notices(const struct residence *residence, const char *kept_dir)
{
	autoarena struct arena arena = { 0 };
	autobuf struct buf lines = { 0 };

	vec_each(notice, &residence->notices)
		buf_printf(&lines, "%s\n", text_escape(&arena, notice->text));
	leave_file(kept_dir, LASTING_NOTICES, buf_text(&lines));
}

static _Noreturn void keep(struct arena *arena, struct run_request request, uint64_t idle_ms)
{
	struct run_result result;
	struct residence residence = { .starter.fd = STARTER_FD,
				       .lock = LOCK_FD,
				       .idle_ms = idle_ms };
	struct keeper keeper = keeper_new(arena, &request, &result);
	struct err err;

	prctl(PR_SET_NAME, "hutch-keeper");
	request.argv = (char *[]){ (char[]){ "" }, NULL };
	request.image_hold = HOLD_FD;
	request.owns_stdio = false;
	for (int fd = 0; fd < 3; fd++)
		request.stdio[fd] = fd;
	keeper.residence = &residence;
	keeper.command.timeout_ms = 0;
	residence.keeper = &keeper;
	residence_forget_untold(&residence);

	int outcome = keeper_run(&keeper, &err);
	if (outcome < 0 && residence.committed) {
		residence_say(&residence, VOICE_WARNING, err.text);
		leave_file(request.kept_dir, LASTING_FAILURE, err.text);
	}
	vec_each(line, &result.summary)
		if (residence.committed && !request.policy->quiet)
			residence_say(&residence, VOICE_NOTICE, *line);
	if (residence.committed)
		leave_notices(&residence, request.kept_dir);

	/* This can take so long that we are killed in it, and may add to the notices. */
	size_t left = residence.notices.len;
	keeper_take_down(&keeper);
	if (residence.committed && residence.notices.len > left)
		leave_notices(&residence, request.kept_dir);
	/* Only now, as whoever stops the sandbox waits for this and then reads the notices. */
	record_finish(&keeper.record, keeper.unsettled);
	if (outcome < 0 && !residence.committed)
		channel_send_failure(&residence.starter, FAILURE_RULE, &err);
	_exit(0);
}

/* Forked twice, it is out of reach of whatever ends the caller's process tree. */
static _Noreturn void detach(struct arena *arena, const struct run_request *request,
			     const struct lasting *lasting, int starter)
{
	if (setsid() < 0 ||
	    drop_descriptors(starter, request->guest ? request->image_hold : -1, lasting->lock) < 0)
		_exit(1);
	reset_signals();
	if (fork() != 0)
		_exit(0);
	keep(arena, *request, lasting->idle_ms);
}

static void await_end(struct channel *keeper)
{
	struct message message;

	while (channel_wait(keeper, 0, &message))
		continue;
}

static int await_ready(struct arena *arena, const struct run_request *request,
		       struct channel *keeper, struct err *err)
{
	struct message message;

	while (channel_wait(keeper, 0, &message)) {
		const char *text = arena_copy(arena, message.payload, message.len);

		if (message.type == MESSAGE_READY)
			return 0;
		if (message.type == MESSAGE_FAILED)
			return fail(err, 0, "%s", text);
		request->say(request->policy, message.number, text);
	}
	return fail(err, 0, "the sandbox's keeper ended before it was ready");
}

int sandbox_start(struct arena *arena, const struct run_request *request,
		  const struct lasting *lasting, struct err *err)
{
	int ends[2];

	if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) < 0)
		return fail(err, errno, "make a channel");

	autochannel struct channel keeper = { .fd = ends[0] };
	autoclose int theirs = ends[1];
	pid_t pid = fork();
	if (pid == 0)
		detach(arena, request, lasting, theirs);
	if (pid < 0)
		return fail(err, errno, "start the sandbox's keeper");
	close_fd(&theirs);
	TEMP_FAILURE_RETRY(waitpid(pid, NULL, 0));

	bool ready = await_ready(arena, request, &keeper, err) == 0 &&
		     (!lasting->commit || lasting->commit(lasting->owner, err) == 0);
	channel_send(&keeper, ready ? MESSAGE_GO : MESSAGE_END, 0, NULL, 0);
	channel_flush(&keeper);
	if (!ready)
		await_end(&keeper);
	return ready ? 0 : -1;
}
