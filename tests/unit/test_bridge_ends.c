/* Who is admitted to a bridge, and what the near end does about a far one that misbehaves. */
#include "unit.h"

#include <signal.h>
#include <stdio.h>
#include <sys/socket.h>
#include <sys/wait.h>

#include "base/clock.h"
#include "base/unix.h"
#include "bridge/far.h"
#include "bridge/near.h"
#include "bridge_frames.h"
#include "wire/rights.h"

#define PATIENCE_MS 60000
#define KEY "the key"

struct place {
	char dir_path[32];
	int dir;
	struct far *far;
	uint64_t deadline_ms;
};

/* A near end in a process of its own. It writes what it is told, and how it ended, to `news`. */
struct keeper {
	pid_t pid;
	int channel, news;
};

#define serve_until(place, condition) \
	while (!(condition))          \
	serve(place)

static void serve(struct place *place)
{
	struct pollfd polls[FAR_POLLS];

	assert_true(clock_wait_ms(place->deadline_ms) > 0);
	far_prepare(place->far, polls);
	poll(polls, FAR_POLLS, 1);
	far_pump(place->far, polls);
}

static struct far *open_far(int fd)
{
	struct far_terms terms = { 0 };
	struct err err;

	sha256((char[GREETING_KEY_BYTES]){ KEY }, GREETING_KEY_BYTES, terms.key_hash);
	return far_open(fd, &terms, &err);
}

static int set_up(void **state)
{
	struct place *place = *state = malloc(sizeof(*place));

	*place = (struct place){ "/tmp/hutch-bridge-XXXXXX",
				 .deadline_ms = clock_now_ms() + PATIENCE_MS };
	place->dir = open(mkdtemp(place->dir_path), O_PATH);
	place->far = open_far(unix_listen(place->dir, "door"));
	return 0;
}

static int tear_down(void **state)
{
	autofree struct place *place = *state;

	far_close(place->far);
	unlinkat(place->dir, "door", 0);
	close(place->dir);
	return rmdir(place->dir_path);
}

enum {
	OWN_CHANNEL = 3,
	OWN_NEWS,
	OWN_DIR,
	OWN_CARRIER = 50
};

static void cut_carrier(int number)
{
	shutdown(OWN_CARRIER, SHUT_RDWR);
}

static int dial(void *owner, struct carrier *carrier, struct err *err)
{
	int fd = unix_connect(OWN_DIR, "door", 0);

	if (fd < 0) {
		err_set(err, 0, "no door");
		return 0;
	}
	*carrier = (struct carrier){ fd, dup2(fd, OWN_CARRIER) };
	return 1;
}

static void tell(void *owner, const char *trouble)
{
	dprintf(OWN_NEWS, "%s", trouble ? trouble : "back");
}

static struct near_terms usual_terms(void)
{
	return (struct near_terms){ .key = KEY,
				    .answer_ms = PATIENCE_MS,
				    .silence_ms = PATIENCE_MS,
				    .redials = true,
				    .dial = dial,
				    .tell = tell };
}

static struct keeper start_keeper(const struct place *place, struct near_terms terms)
{
	int channel[2], news[2];
	struct err err;

	socketpair(AF_UNIX, SOCK_STREAM, 0, channel);
	socketpair(AF_UNIX, SOCK_SEQPACKET, 0, news);

	pid_t pid = fork();
	if (pid == 0) {
		int kept[] = { channel[1], news[1], place->dir };
		struct stand_ins stand_ins = STAND_INS(OWN_DIR);

		array_each(fd, kept)
			*fd = fcntl(*fd, F_DUPFD, OWN_CARRIER);
		for (int i = 0; i < 3; i++)
			dup2(kept[i], OWN_CHANNEL + i);
		close_range(OWN_DIR + 1, ~0U, 0);
		signal(SIGUSR1, cut_carrier);
		terms.maker = &stand_ins.maker;
		tell(NULL, near_carry(OWN_CHANNEL, &terms, &err) < 0 ? err.text : "done");
		_exit(0);
	}
	close(channel[1]);
	close(news[1]);
	return (struct keeper){ pid, channel[0], news[0] };
}

/* "" is the end. */
static void expect(struct place *place, int fd, const char *part)
{
	char got[256] = { 0 };

	serve_until(place, recv(fd, got, sizeof(got) - 1, MSG_DONTWAIT) >= 0 || errno != EAGAIN);
	if (*part)
		assert_contains(got, part);
	else
		assert_string_equal(got, "");
}

static void expect_end(struct place *place, struct keeper keeper, const char *part)
{
	int status;

	expect(place, keeper.news, part);
	waitpid(keeper.pid, &status, 0);
	assert_int_equal(status, 0);
	close(keeper.news);
	close_fd(&keeper.channel);
}

static void converse(struct place *place, const struct keeper *keeper, int supervisor)
{
	dprintf(keeper->channel, "ping");
	expect(place, supervisor, "ping");
	dprintf(supervisor, "pong");
	expect(place, keeper->channel, "pong");
}

static int admit(struct place *place, const struct keeper *keeper)
{
	int channel;

	serve_until(place, (channel = far_take_channel(place->far)) >= 0);
	converse(place, keeper, channel);
	return channel;
}

static void finish(struct place *place, struct keeper keeper, int supervisor)
{
	dprintf(supervisor, "exited");
	close(supervisor);
	expect(place, keeper.channel, "exited");
	expect_end(place, keeper, "done");
	serve_until(place, !far_is_busy(place->far));
}

static void strangers_are_refused_and_disturb_nothing(void **state)
{
	struct place *place = *state;
	struct keeper keeper = start_keeper(place, usual_terms());
	int supervisor = admit(place, &keeper);
	struct near_terms other_key = usual_terms(), other_build = usual_terms();
	autoclose int babbler = unix_connect(place->dir, "door", 0);

	other_key.key[GREETING_KEY_BYTES - 1] = other_build.build[0] = 1;
	expect_end(place, start_keeper(place, other_key), "another key");
	expect_end(place, start_keeper(place, other_build), "another build");
	dprintf(babbler, "%*s", (int)sizeof(struct greeting), "GET / HTTP/1.0");
	expect(place, babbler, "");
	assert_int_equal(far_take_channel(place->far), -1);
	converse(place, &keeper, supervisor);
	finish(place, keeper, supervisor);
}

static void silent_callers_do_not_keep_the_keeper_out(void **state)
{
	struct place *place = *state;
	int idlers[3 * FAR_POLLS];

	array_each(fd, idlers)
		*fd = unix_connect(place->dir, "door", 0);

	struct keeper keeper = start_keeper(place, usual_terms());
	finish(place, keeper, admit(place, &keeper));
	array_each(fd, idlers)
		close(*fd);
}

static void a_lost_carrier_is_dialled_until_there_is_another(void **state)
{
	struct place *place = *state;
	struct keeper keeper = start_keeper(place, usual_terms());
	int supervisor = admit(place, &keeper);

	renameat(place->dir, "door", place->dir, "away");
	kill(keeper.pid, SIGUSR1);
	expect(place, keeper.news, "has ended");
	dprintf(keeper.channel, "meanwhile");
	dprintf(supervisor, "likewise");
	renameat(place->dir, "away", place->dir, "door");
	expect(place, keeper.news, "back");
	expect(place, supervisor, "meanwhile");
	expect(place, keeper.channel, "likewise");
	assert_int_equal(far_take_channel(place->far), -1);
	finish(place, keeper, supervisor);
}

static void a_keeper_can_leave_while_there_is_no_carrier(void **state)
{
	struct place *place = *state;
	struct keeper keeper = start_keeper(place, usual_terms());
	autoclose int supervisor = admit(place, &keeper);

	unlinkat(place->dir, "door", 0);
	kill(keeper.pid, SIGUSR1);
	expect(place, keeper.news, "has ended");
	close_fd(&keeper.channel);
	expect_end(place, keeper, "done");
}

static void a_new_keeper_takes_over_for_good(void **state)
{
	struct place *place = *state;
	struct keeper old = start_keeper(place, usual_terms());
	autoclose int old_channel = admit(place, &old);
	struct keeper new = start_keeper(place, usual_terms());
	int channel = admit(place, &new);

	expect(place, old_channel, "");
	expect(place, old.news, "has ended");
	expect_end(place, old, "another keeper");
	converse(place, &new, channel);
	finish(place, new, channel);
}

/* A connection of the sandbox's, with its end at the keeper in `ends[0]`. */
static void connect_outward(struct place *place, const struct keeper *keeper, int supervisor,
			    int ends[2])
{
	struct stand_ins here = STAND_INS(-1);
	struct stand_in made = stand_in_make(&here.maker, STRAND_TCP);
	struct rights got = { 0 };

	rights_send(supervisor, "!", 1, &made.theirs, 1, 0);
	close(made.theirs);
	close(here.tcp_listener);
	serve_until(place,
		    rights_receive(keeper->channel, &(char){ 0 }, 1, got.fds, &got.count) == 1);
	ends[0] = got.fds[0];
	ends[1] = made.ours;
}

static void a_connection_outlasts_the_channel_and_a_cut_one_is_reset(void **state)
{
	struct place *place = *state;
	struct keeper keeper = start_keeper(place, usual_terms());
	autoclose int supervisor = admit(place, &keeper);
	int whole[2], cut[2];

	connect_outward(place, &keeper, supervisor, whole);
	connect_outward(place, &keeper, supervisor, cut);
	close(keeper.channel);
	expect(place, supervisor, "");
	dprintf(whole[1], "the rest");
	close(whole[1]);
	expect(place, whole[0], "the rest");
	expect(place, whole[0], "");

	kill(keeper.pid, SIGKILL);
	waitpid(keeper.pid, NULL, 0);
	poll(&(struct pollfd){ cut[0], POLLIN, 0 }, 1, PATIENCE_MS);
	assert_int_equal(read(cut[0], &(char){ 0 }, 1), -1);
	assert_int_equal(errno, ECONNRESET);
	close(whole[0]);
	close(cut[0]);
	close(cut[1]);
	close(keeper.news);
}

static void silence_is_noticed(void **state)
{
	struct place *place = *state;
	struct near_terms terms = usual_terms();

	terms.redials = false;
	terms.silence_ms = 1;
	expect_end(place, start_keeper(place, terms), "has not answered");
	assert_true(far_is_busy(place->far));

	terms = usual_terms();
	terms.answer_ms = 1;
	unlinkat(place->dir, "door", 0);
	expect_end(place, start_keeper(place, terms), "no door");

	autoclose int deaf = unix_listen(place->dir, "door");
	expect_end(place, start_keeper(place, terms), "has not answered");
}

static void an_idle_far_end_speaks_and_ends_with_its_only_carrier(void **state)
{
	struct place *place = *state;
	struct greeting greeting = { .key = KEY };
	char heard[sizeof(struct welcome) + 2 * (size_t)LINE_HEAD_BYTES];
	int ends[2];

	socketpair(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK, 0, ends);
	far_close(place->far);
	place->far = open_far(ends[1]);
	assert_true(far_admits_more(place->far));
	memcpy(greeting.magic, GREETING_MAGIC, sizeof(greeting.magic));
	assert_int_equal(write(ends[0], &greeting, sizeof(greeting)), sizeof(greeting));
	serve_until(place, recv(ends[0], heard, sizeof(heard), MSG_PEEK) == sizeof(heard));

	autoclose int channel = far_take_channel(place->far);
	assert_false(far_admits_more(place->far));
	assert_true(far_is_busy(place->far));
	close(ends[0]);
	expect(place, channel, "");
	assert_false(far_is_busy(place->far));
}

/* Gives the complaint of a near side that is sent `frames`, `times` over, or NULL. */
static const char *complaint_at(const struct frame *frames, size_t times, uint64_t confirmed,
				struct err *err)
{
	autobuf struct buf body = { 0 }, record = { 0 };
	int channel[2], carrier[2], result = 0;

	socketpair(AF_UNIX, SOCK_STREAM, 0, channel);
	socketpair(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK, 0, carrier);
	for (size_t round = 0; round < times; round++)
		for (const struct frame *frame = frames; frame->type; frame++)
			add_frame(&body, *frame);
	add_record(&record, confirmed, &body);

	struct stand_ins stand_ins = STAND_INS(-1);
	struct bridge *bridge = bridge_new(BRIDGE_NEAR, channel[1], &stand_ins.maker, err);
	line_attach(bridge_line(bridge), (struct carrier){ carrier[1], dup(carrier[1]) });
	for (size_t done = 0; result == 0 && (!done || bridge->line.received < body.len);) {
		carrier_utter((struct carrier){ -1, carrier[0] }, record.data, &done, record.len);
		result = pump_once(bridge, err);
		assert_true(bridge->waiting_fds <= STRANDS_MAX);
	}
	bridge_free(bridge);
	close_fd(&stand_ins.tcp_listener);
	close(channel[0]);
	close(carrier[0]);
	return result < 0 ? err->text : NULL;
}

#define PASS(parent, kind, id)                                             \
	{                                                                  \
		FRAME_PASS, parent, (uint32_t)(kind) << 16 | (id), 0, NULL \
	}
#define DATA(id, len)                        \
	{                                    \
		FRAME_DATA, id, 0, len, NULL \
	}
#define SAY(type, id, number)             \
	{                                 \
		type, id, number, 0, NULL \
	}

static void a_far_side_gets_no_more_than_it_was_granted(void **state)
{
	const uint32_t window = STRAND_FIRST_WINDOW - STRAND_FRAME_COST;
	const uint32_t growth = STRAND_WINDOW_MAX - STRAND_FIRST_WINDOW;
	const struct {
		const char *complaint;
		size_t times;
		struct frame frames[4];
	} cases[] = {
		{ NULL, 1, { DATA(0, window) } },
		{ "more than there is room for", 1, { DATA(0, window + 1) } },
		{ "more than there is room for", 1000, { DATA(0, 1) } },
		{ "a frame of 65537 bytes", 1, { DATA(0, 65537) } },
		{ "where none can be", 1, { SAY(FRAME_END, 0, 0), DATA(0, 1) } },
		{ "where none can be", 1, { { FRAME_LEND, 0, 0, 1, NULL } } },
		{ "not open", 1, { DATA(2, 1) } },
		{ "not open", 1, { DATA(STRAND_IDS, 1) } },
		{ "not open", 2, { SAY(FRAME_CLOSE, 0, 0) } },
		{ "unknown type", 1, { SAY(99, 0, 0) } },
		{ "not lent", 1, { SAY(FRAME_TAKEN, 0, 1) } },
		{ NULL, 1, { SAY(FRAME_CREDIT, 0, growth) } },
		{ "more than a window", 1, { SAY(FRAME_CREDIT, 0, growth + 1) } },
		{ NULL, 1, { PASS(0, STRAND_PACKETS, 1), PASS(1, STRAND_TCP, 3), DATA(1, 4096) } },
		{ "where none can be", 1, { PASS(0, STRAND_PACKETS, 1), DATA(1, 4097) } },
		{ "may not", 1, { PASS(0, STRAND_PACKETS, 1), PASS(1, STRAND_PACKETS, 3) } },
		{ "may not", 1, { PASS(0, STRAND_TCP, 1), PASS(1, STRAND_NONE, 0) } },
		{ "may not", 1, { PASS(0, STRAND_INPUT, 1) } },
		{ "may not", 1, { PASS(0, STRAND_UNIX, 1) } },
		{ "may not", 1, { PASS(0, STRAND_KINDS, 1) } },
		{ "not free", 1, { PASS(0, STRAND_TCP, 2) } },
		{ "not free", 1, { PASS(0, STRAND_TCP, STRAND_IDS + 1) } },
		{ "not free", 2, { PASS(0, STRAND_TCP, 1) } },
		{ NULL, CHANNEL_FDS_MAX, { PASS(0, STRAND_NONE, 0) } },
		{ "too many", CHANNEL_FDS_MAX + 1, { PASS(0, STRAND_NONE, 0) } },
	};
	struct err err;

	array_each(one, cases) {
		const char *complaint = complaint_at(one->frames, one->times, 0, &err);

		if (one->complaint)
			assert_contains(complaint, one->complaint);
		else
			assert_null(complaint);
	}
	assert_contains(complaint_at(cases[0].frames, 1, 1, &err), "not on their way");
}

int main(void)
{
#define in_place(test) cmocka_unit_test_setup_teardown(test, set_up, tear_down)
	const struct CMUnitTest tests[] = {
		in_place(strangers_are_refused_and_disturb_nothing),
		in_place(silent_callers_do_not_keep_the_keeper_out),
		in_place(a_lost_carrier_is_dialled_until_there_is_another),
		in_place(a_keeper_can_leave_while_there_is_no_carrier),
		in_place(a_new_keeper_takes_over_for_good),
		in_place(a_connection_outlasts_the_channel_and_a_cut_one_is_reset),
		in_place(silence_is_noticed),
		in_place(an_idle_far_end_speaks_and_ends_with_its_only_carrier),
		cmocka_unit_test(a_far_side_gets_no_more_than_it_was_granted),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
