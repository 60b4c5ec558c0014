/*
 * A far side that says anything, to a near one whose keeper does anything. Each four bytes are a
 * step, so that most inputs are frames about strands that exist; one kind of step sends raw bytes.
 */
#include <sys/mman.h>
#include <sys/socket.h>

#include "../unit/bridge_frames.h"
#include "base/cursor.h"
#include "fuzz.h"
#include "wire/rights.h"

#define HELD_MAX 16
#define FDS_SEEN 512
#define STEPS_MAX 100

enum step {
	/* The frame types come first. */
	STEP_RAW = FRAME_CLOSE + 1,
	STEP_CONFIRM,
	STEP_REATTACH,
	STEP_READ,
	STEP_WRITE,
	STEP_SHUT,
	STEP_CLOSE,
	STEP_PASS,
	STEPS
};

struct play {
	struct bridge *bridge;
	int wire;
	uint64_t confirmed;
	int held[HELD_MAX]; /* by the keeper; the channel is first */
};

static void attach(struct play *play)
{
	int ends[2];

	require(socketpair(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK, 0, ends) == 0);
	close_fd(&play->wire);
	play->wire = ends[0];
	line_attach(bridge_line(play->bridge), (struct carrier){ ends[1], dup(ends[1]) });
}

static void hold(struct play *play, int fd)
{
	array_each(place, play->held)
		if (*place < 0)
			*place = move_fd(&fd);
	close_fd(&fd);
}

static void send_frame(struct play *play, uint32_t type, uint32_t id, uint32_t number)
{
	autobuf struct buf body = { 0 }, record = { 0 };
	bool is_data = type == FRAME_DATA || type == FRAME_LEND;

	if (type == FRAME_PASS)
		number = pass_number(number >> 8 & 7, number & 15);
	add_frame(&body, (struct frame){ type, id, number, is_data ? number : 0, NULL });
	add_record(&record, play->confirmed, &body);
	send(play->wire, record.data, record.len, 0);
}

/* Whatever the far side says, the keeper is handed nothing but sockets. */
static void read_held(struct play *play, int fd)
{
	struct rights got = { 0 };
	char data[65536];

	rights_receive(fd, data, sizeof(data), got.fds, &got.count);
	for (size_t i = 0; i < got.count; i++) {
		require(getsockopt(got.fds[i], SOL_SOCKET, SO_TYPE, &(int){ 0 },
				   &(socklen_t){ sizeof(int) }) == 0);
		hold(play, got.fds[i]);
	}
}

static void pass_from_keeper(struct play *play, int fd, uint32_t number)
{
	int ends[2] = { -1, -1 };

	if (number & 1)
		require(socketpair(AF_UNIX, SOCK_STREAM, 0, ends) == 0);
	else
		require(ftruncate(ends[1] = memfd_create("input", 0), number) == 0);
	rights_send(fd, "!", 1, &ends[1], 1, MSG_DONTWAIT);
	close(ends[1]);
	hold(play, ends[0]);
}

static void take_step(struct play *play, struct cursor *script)
{
	static const char zeros[65536];
	uint32_t step = cursor_number(script, 1) % STEPS,
		 which = cursor_number(script, 1) % HELD_MAX;
	uint32_t number = cursor_number(script, 2);
	int *fd = &play->held[which];

	if (step < STEP_RAW) {
		send_frame(play, step, which, number);
	} else if (step == STEP_RAW) {
		struct cursor raw = cursor_take(script, number & 63);

		send(play->wire, raw.at, raw.left, 0);
	} else if (step == STEP_CONFIRM) {
		play->confirmed += number & 255;
	} else if (step == STEP_REATTACH) {
		attach(play);
	} else if (step == STEP_READ) {
		read_held(play, *fd);
	} else if (step == STEP_WRITE) {
		send(*fd, zeros, number, MSG_DONTWAIT);
	} else if (step == STEP_SHUT) {
		shutdown(*fd, (int)(number % 3));
	} else if (step == STEP_CLOSE) {
		close_fd(fd);
	} else {
		pass_from_keeper(play, *fd, number);
	}
}

static void check_bounds(const struct bridge *bridge)
{
	size_t waiting_fds = 0;

	for (size_t id = 0; id < 64; id++) {
		const struct strand *strand = bridge->strands[id];
		const struct chunk *chunk;
		size_t queued = 0;

		if (!strand)
			continue;
		waiting_fds += strand->arriving.count;
		STAILQ_FOREACH(chunk, &strand->chunks, entry)
		{
			queued += chunk->len + STRAND_FRAME_COST;
			waiting_fds += chunk->rights.count;
		}
		require(strand->window <= STRAND_WINDOW_MAX && strand->credit <= STRAND_WINDOW_MAX);
		require(strand->fd < 0 ||
			queued + strand->owed + strand->granted == strand->window);
	}
	require(waiting_fds <= bridge->waiting_fds);
}

static size_t count_open(void)
{
	struct pollfd polls[FDS_SEEN];
	size_t count = 0;

	for (int fd = 0; fd < FDS_SEEN; fd++)
		polls[fd] = (struct pollfd){ .fd = fd };
	poll(polls, FDS_SEEN, 0);
	array_each(one, polls)
		count += !(one->revents & POLLNVAL);
	return count;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	struct cursor script = { data, size, false };
	size_t open_before = count_open();
	int dir = open("/tmp", O_PATH), channel[2];
	struct stand_ins stand_ins = STAND_INS(dir);
	struct play play = { .wire = -1 };
	struct err err;

	array_each(fd, play.held)
		*fd = -1;
	require(socketpair(AF_UNIX, SOCK_STREAM, 0, channel) == 0);
	hold(&play, channel[0]);
	play.bridge = bridge_new(BRIDGE_NEAR, channel[1], &stand_ins.maker, &err);
	attach(&play);
	for (int step = 0; step < STEPS_MAX && script.left; step++) {
		take_step(&play, &script);
		if (pump_once(play.bridge, &err) < 0)
			break;
		check_bounds(play.bridge);
	}
	bridge_free(play.bridge);
	array_each(fd, play.held)
		close_fd(fd);
	close(play.wire);
	close(dir);
	close_fd(&stand_ins.tcp_listener);
	require(count_open() == open_before);
	return 0;
}
