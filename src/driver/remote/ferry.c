/*
 * The keeper's hold on the dialler and its child. They are processes of their own, so that
 * heartbeats go on while the keeper waits or is suspended.
 */
#include "driver/remote/ferry.h"

#include <signal.h>
#include <sys/socket.h>
#include <sys/wait.h>

#include "base/clock.h"
#include "base/scope.h"
#include "driver/remote/dialler.h"

#define STOP_WAIT_MS 10000

int ferry_start(struct remote *remote, const int *private, size_t private_count,
		struct ferry *ferry, struct channel *channel, struct err *err)
{
	int ends[2];

	if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) < 0)
		return fail(err, errno, "make a channel");

	autoclose int ours = ends[0], theirs = ends[1];
	if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) < 0)
		return fail(err, errno, "make a channel");

	autoclose int heard = ends[0], told = ends[1];
	pid_t pid = fork();
	if (pid == 0) {
		close(ours);
		close(heard);
		for (size_t i = 0; i < private_count; i++)
			close(private[i]);
		dialler_become(remote, theirs, told);
	}
	if (pid < 0)
		return fail(err, errno, "start the process that reaches the %s",
			    remote->kind->noun);
	*ferry = (struct ferry){ pid, { .fd = move_fd(&heard) } };
	*channel = (struct channel){ .fd = move_fd(&ours) };
	return 0;
}

void ferry_stop(struct ferry *ferry, struct channel *channel)
{
	uint64_t deadline_ms = clock_now_ms() + STOP_WAIT_MS;
	struct message message;

	if (!ferry->pid)
		return;
	channel_close(channel);
	while (clock_wait_ms(deadline_ms) && channel_wait(&ferry->news, deadline_ms, &message))
		continue;
	kill(ferry->pid, SIGKILL);
	TEMP_FAILURE_RETRY(waitpid(ferry->pid, NULL, 0));
	channel_close(&ferry->news);
	ferry->pid = 0;
}
