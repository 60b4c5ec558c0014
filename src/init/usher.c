/*
 * Stands between a `hutch exec` and its command, outside the confinement. Being a process of its
 * own, it may wait for its client without holding up another. It trusts that client, and nothing
 * that is inside.
 */
#include "init/usher.h"

#include <signal.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/wait.h>

#include "base/clock.h"
#include "base/scope.h"
#include "init/descendants.h"
#include "init/job.h"

struct usher {
	struct arena arena;
	struct channel client, leader;
	struct job job;
	int ancestor;   /* a pidfd of the leader, which adopts its orphans */
	bool cancelled; /* so what the command started ends with it */
	uint64_t terminate_ms, kill_ms;
};

static int serve_client(struct usher *self, struct err *err)
{
	struct message message;

	while (channel_next(&self->client, &message)) {
		if (message.type == MESSAGE_SIGNAL) {
			self->cancelled |= signal_asks_to_end((int)message.number);
			job_signal_leader(&self->job, message.number);
		} else if (job_receive(&self->job, &message, err) < 0) {
			return -1;
		}
	}
	return 0;
}

static int wait_for_events(struct usher *self, uint64_t deadline_ms, struct err *err)
{
	struct pollfd polls[JOB_POLLS];

	job_prepare(&self->job, polls);
	if (poll(polls, JOB_POLLS, clock_wait_ms(deadline_ms)) < 0 && errno != EINTR)
		return fail(err, errno, "wait for the command");
	job_pump(&self->job, polls);
	return serve_client(self, err);
}

/* A leader that was killed before it had its command may not be the one that we opened. */
static int ancestor(const struct usher *self)
{
	return self->leader.closed ? -1 : self->ancestor;
}

static void begin_timeout(struct usher *self)
{
	channel_send(&self->client, MESSAGE_TIMED_OUT, 0, NULL, 0);
	descendants_terminate(ancestor(self));
	self->cancelled = true;
	self->terminate_ms = 0;
	self->kill_ms = clock_now_ms() + JOB_GRACE_MS;
}

/* A detached command needs us only for its timeout. */
static bool is_over(const struct usher *self)
{
	bool timed = self->terminate_ms || self->kill_ms;

	return self->job.exited || self->leader.closed || clock_wait_ms(self->kill_ms) == 0 ||
	       (self->client.closed && !(self->job.command.detached && timed));
}

static int await_command(struct usher *self, struct err *err)
{
	struct job *job = &self->job;
	int result = 0;

	if (job->command.timeout_ms)
		self->terminate_ms = clock_now_ms() + job->command.timeout_ms;
	while (result == 0 && !is_over(self)) {
		result = wait_for_events(self, clock_earlier(self->terminate_ms, self->kill_ms),
					 err);
		if (!job->exited && clock_wait_ms(self->terminate_ms) == 0)
			begin_timeout(self);
	}
	/* Ctrl-C on a terminal reaches the command as a byte, and so without our knowing. */
	if (job->exited)
		self->cancelled |= WIFSIGNALED(job->status) && WTERMSIG(job->status) == SIGINT;
	else
		self->cancelled |= !job->command.detached;
	if (self->cancelled)
		descendants_kill(ancestor(self));
	return result;
}

/* A server that was left in the background must not die of writing a line to its log. */
static void discard_output(struct pollfd outputs[STREAM_COUNT])
{
	char ignored[16384];

	for (bool open = true; open;) {
		open = false;
		for (struct pollfd *output = outputs; output < outputs + STREAM_COUNT; output++) {
			ssize_t got =
				output->fd < 0 ? 0 : read(output->fd, ignored, sizeof(ignored));

			if (got > 0 || (got < 0 && errno == EAGAIN))
				open = true;
			else
				close_fd(&output->fd);
		}
		if (open)
			poll(outputs, STREAM_COUNT, -1);
	}
}

static int finish(struct usher *self, struct err *err)
{
	struct job *job = &self->job;
	struct pollfd outputs[STREAM_COUNT];

	for (size_t id = 0; id < STREAM_COUNT; id++) {
		const struct stream *stream = &job->relay.streams[id];

		outputs[id] =
			(struct pollfd){ .fd = stream->role == STREAM_SOURCE ? dup(stream->fd) : -1,
					 .events = POLLIN };
	}
	job_report(job, job->exited ? job->status : SIGKILL);
	while (!job_drain(job) && !self->client.closed)
		if (wait_for_events(self, 0, err) < 0)
			return -1;
	channel_flush(&self->client);
	channel_close(&self->client);
	channel_close(&self->leader);
	relay_close(&job->relay);
	discard_output(outputs);
	return 0;
}

static int see_through(struct usher *self, const struct sandbox_spec *spec,
		       const struct message *command, struct err *err)
{
	struct message hello;

	if (job_open(&self->job, &self->arena, spec, command, err) < 0)
		return -1;
	/* Its number comes first, so that there is no moment at which we could not cancel. */
	if (!channel_wait(&self->leader, 0, &hello) || hello.type != MESSAGE_READY)
		return fail(err, 0,
			    "the sandbox cannot start a process; if it is at its --pids limit, end "
			    "some or raise that");
	self->ancestor = (int)syscall(SYS_pidfd_open, hello.number, 0);
	/* A client that has given up waiting has told its user that nothing ran. */
	if (poll(&(struct pollfd){ self->client.fd, 0, 0 }, 1, 0) > 0)
		return 0;
	channel_send(&self->client, MESSAGE_READY, 0, NULL, 0);
	channel_flush(&self->client);
	job_hand_over(&self->job, command);
	return await_command(self, err) < 0 ? -1 : finish(self, err);
}

/* All else is the supervisor's, and must close when the supervisor closes it. */
static int keep_only(struct usher_ends *ends)
{
	int *const kept[] = { &ends->client, &ends->leader, &ends->input };
	int next = STDERR_FILENO + 1, above = next + (int)ARRAY_LEN(kept);

	array_each(fd, kept)
		if (**fd >= 0 && (**fd = fcntl(**fd, F_DUPFD, above)) < 0)
			return -1;
	array_each(fd, kept)
		if (**fd >= 0 && (**fd = dup2(**fd, next++)) < 0)
			return -1;
	return close_range((unsigned)next, ~0U, 0);
}

void usher_main(const struct sandbox_spec *spec, const struct message *command,
		struct usher_ends ends)
{
	struct err err;

	prctl(PR_SET_NAME, "hutch-usher");
	if (keep_only(&ends) < 0)
		_exit(125);

	struct usher self = {
		.client = { .fd = ends.client, .fds = { ends.input }, .fd_count = ends.input >= 0 },
		.leader = { .fd = ends.leader },
	};
	self.job = (struct job){ .client = &self.client, .leader = &self.leader };
	if (see_through(&self, spec, command, &err) < 0)
		channel_send_failure(&self.client, FAILURE_RULE, &err);
	_exit(0);
}
