/* Both sides of a bridge in one process, with a wire between them that can be cut at any byte. */
#pragma once

#include "unit.h"

#include <netinet/in.h>
#include <sys/mman.h>
#include <sys/socket.h>

#include "base/clock.h"
#include "base/unix.h"
#include "bridge_frames.h"
#include "wire/link.h"
#include "wire/rights.h"

#define PATIENCE_MS 60000

struct rig {
	struct bridge *sides[2];
	int taps[2];       /* the other end of each side's carrier */
	size_t cut_within; /* bytes, or 0 for a wire that holds */
	size_t until_cut, cuts;
	uint32_t dice;
	int keeper, supervisor;
	char dir_path[32];
	struct stand_ins stand_ins;
	size_t fds_before;
	uint64_t deadline_ms;
};

#define spin_until(rig, condition) \
	while (!(condition))       \
	spin(rig)

static inline size_t count_entries(const char *path)
{
	autoclosedir DIR *dir = opendir(path);
	size_t count = 0;

	while (readdir(dir))
		count++;
	return count - 2;
}

static inline void pair(int type, int ends[2])
{
	assert_int_equal(socketpair(AF_UNIX, type | SOCK_NONBLOCK, 0, ends), 0);
}

static inline void rewire(struct rig *rig)
{
	for (int side = 0, ends[2]; side < 2; side++) {
		pair(SOCK_STREAM, ends);
		close_fd(&rig->taps[side]);
		rig->taps[side] = ends[0];
		line_attach(bridge_line(rig->sides[side]),
			    (struct carrier){ ends[1], dup(ends[1]) });
	}
	rig->dice = rig->dice * 1103515245 + 12345;
	rig->until_cut = rig->cut_within ? 1 + (rig->dice >> 8) % rig->cut_within : SIZE_MAX;
}

static inline void conduct(struct rig *rig, int from)
{
	char bytes[65536];
	ssize_t len =
		recv(rig->taps[from], bytes,
		     rig->until_cut < sizeof(bytes) ? rig->until_cut : sizeof(bytes), MSG_PEEK);

	if (len > 0 && (len = write(rig->taps[!from], bytes, (size_t)len)) > 0)
		rig->until_cut -= (size_t)read(rig->taps[from], bytes, (size_t)len);
}

static inline void spin(struct rig *rig)
{
	struct err err;

	assert_true(clock_wait_ms(rig->deadline_ms) > 0);
	for (int side = 0; side < 2; side++) {
		if (pump_once(rig->sides[side], &err) < 0)
			assert_string_equal(err.text, "");
		conduct(rig, side);
	}
	if (rig->until_cut)
		return;
	/* One side has what last crossed, and the other never gets it. */
	assert_int_equal(pump_once(rig->sides[rig->cuts++ % 2], &err), 0);
	rewire(rig);
}

static inline int set_up(void **state)
{
	struct rig *rig = *state = malloc(sizeof(*rig));
	struct err err;
	int near[2], far[2];

	*rig = (struct rig){ .taps = { -1, -1 },
			     .dir_path = "/tmp/hutch-bridge-XXXXXX",
			     .fds_before = count_entries("/proc/self/fd"),
			     .deadline_ms = clock_now_ms() + PATIENCE_MS };
	rig->stand_ins = STAND_INS(open(mkdtemp(rig->dir_path), O_PATH));
	pair(SOCK_STREAM, near);
	pair(SOCK_STREAM, far);
	rig->keeper = near[0];
	rig->supervisor = far[0];
	rig->sides[BRIDGE_NEAR] = bridge_new(BRIDGE_NEAR, near[1], &rig->stand_ins.maker, &err);
	rig->sides[BRIDGE_FAR] = bridge_new(BRIDGE_FAR, far[1], &rig->stand_ins.maker, &err);
	rewire(rig);
	return 0;
}

/* Each test closes what it holds, and then the bridge must come to its end and leave nothing. */
static inline int tear_down(void **state)
{
	autofree struct rig *rig = *state;

	close_fd(&rig->keeper);
	close_fd(&rig->supervisor);
	spin_until(rig, bridge_is_over(rig->sides[0]) && bridge_is_over(rig->sides[1]));
	for (int side = 0; side < 2; side++) {
		assert_int_equal(rig->sides[side]->waiting_fds, 0);
		bridge_free(rig->sides[side]);
		close(rig->taps[side]);
	}
	close(rig->stand_ins.private_dir);
	close_fd(&rig->stand_ins.tcp_listener);
	assert_int_equal(rmdir(rig->dir_path), 0);
	assert_int_equal(count_entries("/proc/self/fd"), rig->fds_before);
	return 0;
}

static inline bool is_ready(int fd, short events)
{
	return poll(&(struct pollfd){ fd, events, 0 }, 1, 0) > 0;
}

/* Takes over `fd`, and gives its stand-in. */
static inline int pass(struct rig *rig, int from, int to, int fd)
{
	struct rights got = { 0 };
	char byte;

	assert_int_equal(rights_send(from, "!", 1, &fd, 1, 0), 1);
	close(fd);
	spin_until(rig, rights_receive(to, &byte, 1, got.fds, &got.count) == 1);
	assert_int_equal(got.count, 1);
	fcntl(got.fds[0], F_SETFL, O_NONBLOCK);
	return got.fds[0];
}

static inline int pass_in(struct rig *rig, int fd)
{
	return pass(rig, rig->keeper, rig->supervisor, fd);
}

static inline int pass_out(struct rig *rig, int fd)
{
	return pass(rig, rig->supervisor, rig->keeper, fd);
}

/* The two ends of a strand, by side. */
static inline void open_unix(struct rig *rig, int ends[2])
{
	pair(SOCK_STREAM, ends);
	ends[BRIDGE_FAR] = pass_in(rig, ends[BRIDGE_FAR]);
}

static inline void tcp_pair(int ends[2])
{
	struct stand_ins here = STAND_INS(-1);
	struct stand_in made = stand_in_make(&here.maker, STRAND_TCP);

	close(here.tcp_listener);
	assert_true(made.ours >= 0);
	ends[0] = made.ours;
	ends[1] = made.theirs;
}

static inline void open_tcp(struct rig *rig, int ends[2])
{
	tcp_pair(ends);
	ends[BRIDGE_NEAR] = pass_out(rig, ends[BRIDGE_NEAR]);
}

static inline void close_both(int ends[2])
{
	close_fd(&ends[0]);
	close_fd(&ends[1]);
}

static inline void say(int fd, const char *text)
{
	assert_int_equal(write(fd, text, strlen(text)), strlen(text));
}

/* "" is the end. */
static inline void expect(struct rig *rig, int fd, const char *text)
{
	char got[64] = { 0 };

	spin_until(rig, is_ready(fd, POLLIN));
	assert_int_equal(read(fd, got, *text ? strlen(text) : 1), strlen(text));
	assert_string_equal(got, text);
}

static inline void expect_reset(struct rig *rig, int fd)
{
	char got[65536];
	ssize_t len;

	spin_until(rig, (len = read(fd, got, sizeof(got))) == 0 || (len < 0 && errno != EAGAIN));
	assert_int_equal(len, -1);
	assert_int_equal(errno, ECONNRESET);
}

static inline char byte_at(size_t offset)
{
	return (char)((offset * 2654435761U) >> 13);
}

struct flow {
	int from, to;
	size_t len, written, read;
};

static inline bool flow_write(struct flow *flow)
{
	char bytes[20011];
	size_t len = 0;

	if (!is_ready(flow->from, POLLOUT))
		return false;
	for (; len < sizeof(bytes) && flow->written + len < flow->len; len++)
		bytes[len] = byte_at(flow->written + len);

	ssize_t written = len ? write(flow->from, bytes, len) : 0;
	flow->written += written > 0 ? (size_t)written : 0;
	return written > 0;
}

static inline bool flow_read(struct flow *flow)
{
	char bytes[65536];
	ssize_t len = read(flow->to, bytes, sizeof(bytes));

	for (ssize_t i = 0; i < len; i++)
		if (bytes[i] != byte_at(flow->read++))
			assert_int_equal(flow->read, 0);
	return flow->read == flow->len;
}

static inline void run_flows(struct rig *rig, struct flow *flows, size_t count)
{
	for (size_t done = 0; done < count; spin(rig)) {
		done = 0;
		for (size_t i = 0; i < count; i++) {
			flow_write(&flows[i]);
			done += flow_read(&flows[i]);
		}
	}
}

static inline void fill_up(struct rig *rig, struct flow *flow)
{
	for (int idle = 0; idle < 100; spin(rig))
		idle = flow_write(flow) ? 0 : idle + 1;
}

#define on_rig(name) cmocka_unit_test_setup_teardown(name, set_up, tear_down)
