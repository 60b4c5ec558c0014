/*
 * splice() moves bytes through a pipe without a copy. A pipe stays with a pump only while the
 * receiver lags, and there are few, since their size counts against all of the user's pipes. A pump
 * that gets none copies instead, and takes from the sender only what the receiver took.
 */
#include "gate/pump.h"

#include <fcntl.h>
#include <sys/socket.h>

#include "base/arena.h"
#include "base/scope.h"

#define PIPES_MAX 8
#define PIPE_BYTES (1 << 20)
#define COPY_BYTES (128 << 10)
#define STEPS_PER_TURN 8

struct pipe {
	int ends[2]; /* -1 until it is first needed */
	size_t held_bytes;
	bool lent;
};

struct pipes {
	struct pipe all[PIPES_MAX];
	char copy[COPY_BYTES];
};

struct pipes *pipes_new(void)
{
	struct pipes *pipes = must_realloc(NULL, sizeof(*pipes));

	array_each(pipe, pipes->all)
		*pipe = (struct pipe){ .ends = { -1, -1 } };
	return pipes;
}

static struct pipe *borrow(struct pipes *pipes)
{
	array_each(pipe, pipes->all) {
		if (pipe->lent)
			continue;
		if (pipe->ends[0] < 0) {
			if (pipe2(pipe->ends, O_CLOEXEC | O_NONBLOCK) < 0)
				return NULL;
			fcntl(pipe->ends[0], F_SETPIPE_SZ, PIPE_BYTES);
		}
		pipe->lent = true;
		return pipe;
	}
	return NULL;
}

void pump_release(struct pump *pump)
{
	if (!pump->pipe)
		return;
	/* Another connection must not get what is left in it. */
	if (pump->pipe->held_bytes)
		array_each(end, pump->pipe->ends)
			close_fd(end);
	pump->pipe->held_bytes = 0;
	pump->pipe->lent = false;
	pump->pipe = NULL;
}

static size_t wanted(const struct pump *pump, size_t most)
{
	return pump->left < most ? (size_t)pump->left : most;
}

static void count(struct pump *pump, ssize_t len)
{
	if (pump->left != PUMP_UNTIL_END)
		pump->left -= (uint64_t)len;
}

/* What a call that moved nothing means. */
static enum pump_state stalled(ssize_t result, enum pump_state waiting)
{
	if (result == 0)
		return waiting == PUMP_WANTS_READ ? PUMP_ENDED : PUMP_BROKEN;
	return errno == EAGAIN || errno == EINTR ? waiting : PUMP_BROKEN;
}

static enum pump_state unsent(struct pump *pump, ssize_t result)
{
	enum pump_state state = stalled(result, PUMP_WANTS_WRITE);

	pump->refused = state == PUMP_BROKEN;
	return state;
}

/* Both steps give PUMP_DONE when they have passed on all that they took. */
static enum pump_state copy_step(struct pipes *pipes, struct pump *pump)
{
	ssize_t got = recv(pump->from, pipes->copy, wanted(pump, COPY_BYTES), MSG_PEEK);

	if (got <= 0)
		return stalled(got, PUMP_WANTS_READ);

	ssize_t sent = send(pump->to, pipes->copy, (size_t)got, MSG_NOSIGNAL);
	if (sent <= 0)
		return unsent(pump, sent);
	if (recv(pump->from, pipes->copy, (size_t)sent, MSG_TRUNC) != sent)
		return PUMP_BROKEN;
	count(pump, sent);
	return sent < got ? PUMP_WANTS_WRITE : PUMP_DONE;
}

static enum pump_state splice_step(struct pipes *pipes, struct pump *pump, bool expects_data)
{
	struct pipe *pipe = pump->pipe;

	if (!pipe->held_bytes) {
		ssize_t got = splice(pump->from, NULL, pipe->ends[1], NULL,
				     wanted(pump, PIPE_BYTES), SPLICE_F_NONBLOCK);

		/* splice() stops short of an urgent byte for good, and only recv() gets past it. */
		if (got == 0 || (got < 0 && errno == EAGAIN && expects_data))
			return copy_step(pipes, pump);
		if (got < 0)
			return stalled(got, PUMP_WANTS_READ);
		count(pump, got);
		pipe->held_bytes = (size_t)got;
	}

	ssize_t sent =
		splice(pipe->ends[0], NULL, pump->to, NULL, pipe->held_bytes, SPLICE_F_NONBLOCK);
	if (sent <= 0)
		return unsent(pump, sent);
	pipe->held_bytes -= (size_t)sent;
	return pipe->held_bytes ? PUMP_WANTS_WRITE : PUMP_DONE;
}

static bool holds_bytes(const struct pump *pump)
{
	return pump->pipe && pump->pipe->held_bytes;
}

enum pump_state pump_move(struct pipes *pipes, struct pump *pump)
{
	enum pump_state state = PUMP_DONE;

	if (!pump->pipe)
		pump->pipe = borrow(pipes);
	for (int step = 0; state == PUMP_DONE && (pump->left || holds_bytes(pump)); step++) {
		if (step == STEPS_PER_TURN)
			state = PUMP_WANTS_READ;
		else
			state = pump->pipe ? splice_step(pipes, pump, step == 0)
					   : copy_step(pipes, pump);
	}
	if (!holds_bytes(pump))
		pump_release(pump);
	return state;
}
