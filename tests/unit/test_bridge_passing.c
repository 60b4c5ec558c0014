/* What each kind of descriptor does once it has crossed a bridge. */
#include "bridge_rig.h"

static void last_words_arrive_before_the_end(void **state)
{
	struct rig *rig = *state;

	say(rig->keeper, "plan");
	expect(rig, rig->supervisor, "plan");
	say(rig->keeper, "never read");
	spin_until(rig, is_ready(rig->supervisor, POLLIN));
	say(rig->supervisor, "exited");
	close_fd(&rig->supervisor);
	expect(rig, rig->keeper, "exited");
	expect(rig, rig->keeper, "");
	spin_until(rig, bridge_is_dismissed(rig->sides[BRIDGE_NEAR]));
	assert_true(bridge_is_deserted(rig->sides[BRIDGE_FAR]));
	assert_false(bridge_is_deserted(rig->sides[BRIDGE_NEAR]));
}

static void each_direction_ends_by_itself(void **state)
{
	struct rig *rig = *state;
	int ends[2];

	for (int round = 0, first; round < 4; round++) {
		(round < 2 ? open_unix : open_tcp)(rig, ends);
		first = round % 2;
		say(ends[first], "question");
		shutdown(ends[first], SHUT_WR);
		expect(rig, ends[!first], "question");
		expect(rig, ends[!first], "");
		say(ends[!first], "answer");
		close_fd(&ends[!first]);
		expect(rig, ends[first], "answer");
		expect(rig, ends[first], "");
		close_both(ends);
	}
}

static void a_writer_learns_that_its_reader_is_gone(void **state)
{
	struct rig *rig = *state;
	int ends[2];

	for (int round = 0; round < 4; round++) {
		(round < 2 ? open_unix : open_tcp)(rig, ends);
		close_fd(&ends[round % 2]);
		spin_until(rig, write(ends[!(round % 2)], "y\n", 2) < 0 && errno != EAGAIN);
		close_both(ends);
	}
}

static void reset(int *fd)
{
	setsockopt(*fd, SOL_SOCKET, SO_LINGER, &(struct linger){ .l_onoff = 1 },
		   sizeof(struct linger));
	close_fd(fd);
}

static void a_reset_stays_one_and_follows_the_answer(void **state)
{
	struct rig *rig = *state;
	int ends[2];

	for (int round = 0, side; round < 4; round++) {
		open_tcp(rig, ends);
		side = round % 2;
		say(ends[side], "denied");
		reset(&ends[side]);
		/* The bridge then learns of it by writing. */
		if (round >= 2)
			say(ends[!side], "more");
		expect(rig, ends[!side], "denied");
		expect_reset(rig, ends[!side]);
		close_both(ends);
	}
}

static void a_reset_reaches_one_who_does_not_read(void **state)
{
	struct rig *rig = *state;
	int ends[2];

	open_tcp(rig, ends);
	fill_up(rig, &(struct flow){ ends[BRIDGE_NEAR], .len = SIZE_MAX });
	reset(&ends[BRIDGE_NEAR]);
	spin_until(rig, is_ready(ends[BRIDGE_FAR], 0));
	expect_reset(rig, ends[BRIDGE_FAR]);
	close_both(ends);
}

static void packets_keep_their_bounds_and_their_connections(void **state)
{
	struct rig *rig = *state;
	int link[2], outlet[2], tcp[2];
	char got[64];

	open_unix(rig, link);
	pair(SOCK_SEQPACKET, outlet);
	say(outlet[BRIDGE_FAR], "one");
	say(outlet[BRIDGE_FAR], "three");
	outlet[BRIDGE_NEAR] = pass(rig, link[BRIDGE_FAR], link[BRIDGE_NEAR], outlet[BRIDGE_NEAR]);
	tcp_pair(tcp);
	spin_until(rig, is_ready(outlet[BRIDGE_NEAR], POLLIN));
	assert_int_equal(read(outlet[BRIDGE_NEAR], got, sizeof(got)), 3);
	expect(rig, outlet[BRIDGE_NEAR], "three");
	tcp[BRIDGE_NEAR] = pass(rig, outlet[BRIDGE_FAR], outlet[BRIDGE_NEAR], tcp[BRIDGE_NEAR]);
	assert_int_equal(stand_in_kind_of(tcp[BRIDGE_NEAR]), STRAND_TCP);
	say(outlet[BRIDGE_NEAR], "answer");
	expect(rig, outlet[BRIDGE_FAR], "answer");

	/* A connection outlasts what it came on. */
	close_both(link);
	close_fd(&outlet[BRIDGE_NEAR]);
	spin_until(rig, is_ready(outlet[BRIDGE_FAR], 0));
	say(tcp[BRIDGE_FAR], "hello");
	expect(rig, tcp[BRIDGE_NEAR], "hello");
	close_both(outlet);
	close_both(tcp);
}

static void a_stranger_does_not_get_a_connection(void **state)
{
	struct rig *rig = *state;
	struct sockaddr_in name = { 0 };
	int ends[2];

	open_tcp(rig, ends);
	close_both(ends);
	getsockname(rig->stand_ins.tcp_listener, (struct sockaddr *)&name,
		    &(socklen_t){ sizeof(name) });

	autoclose int stranger = loopback_connect(AF_INET, ntohs(name.sin_port));
	spin_until(rig, is_ready(stranger, POLLOUT));
	open_tcp(rig, ends);
	say(ends[BRIDGE_NEAR], "private");
	expect(rig, ends[BRIDGE_FAR], "private");
	expect(rig, stranger, "");
	close_both(ends);
}

static void a_listener_is_served_and_has_no_name_here(void **state)
{
	struct rig *rig = *state;
	autoclose int listener = pass_out(rig, unix_listen(rig->stand_ins.private_dir, "agent"));
	int ends[2];

	assert_int_equal(count_entries(rig->dir_path), 1);
	ends[BRIDGE_FAR] = unix_connect(rig->stand_ins.private_dir, "agent", 0);
	spin_until(rig, (ends[BRIDGE_NEAR] = accept(listener, NULL, NULL)) >= 0);
	say(ends[BRIDGE_FAR], "sign");
	expect(rig, ends[BRIDGE_NEAR], "sign");
	say(ends[BRIDGE_NEAR], "signed");
	expect(rig, ends[BRIDGE_FAR], "signed");
	close_both(ends);

	close_fd(&listener);
	ends[BRIDGE_FAR] = unix_connect(rig->stand_ins.private_dir, "agent", 0);
	expect(rig, ends[BRIDGE_FAR], "");
	close_both(ends);
	spin_until(rig, rig->sides[BRIDGE_FAR]->count == 1);
	assert_int_equal(unix_connect(rig->stand_ins.private_dir, "agent", 0), -1);
	unlinkat(rig->stand_ins.private_dir, "agent", 0);
}

static void what_may_not_cross_arrives_closed(void **state)
{
	struct rig *rig = *state;
	int ends[2];

	assert_int_equal(pipe(ends), 0);
	say(ends[1], "not for the host");

	int stand_ins[] = { pass_out(rig, ends[0]), pass_in(rig, ends[1]),
			    pass_in(rig, open("/", O_RDONLY)) };
	array_each(fd, stand_ins) {
		expect(rig, *fd, "");
		close(*fd);
	}
}

static int source_of(bool is_file, const char *text)
{
	int ends[2];

	if (is_file) {
		ends[0] = memfd_create("input", 0);
		assert_int_equal(pwrite(ends[0], text, strlen(text), 0), strlen(text));
	} else {
		assert_int_equal(pipe(ends), 0);
		say(ends[1], text);
		close(ends[1]);
	}
	return ends[0];
}

static void input_that_is_not_read_stays_the_callers(void **state)
{
	struct rig *rig = *state;

	for (int is_file = 0; is_file < 2; is_file++) {
		autoclose int list = source_of(is_file, "one\ntwo\nthree\n");
		autoclose int unread = pass_in(rig, dup(list));

		spin_until(rig, is_ready(unread, POLLIN));
		close_fd(&unread);

		/* By when the end of the command is told, though its input is still open. */
		autoclose int first = pass_in(rig, dup(list));
		expect(rig, first, "one\n");
		say(rig->supervisor, "exited");
		expect(rig, rig->keeper, "exited");
		expect(rig, list, "two\n");
		close_fd(&first);

		autoclose int rest = pass_in(rig, dup(list));
		expect(rig, rest, "three\n");
		expect(rig, rest, "");
	}
}

static void long_input_arrives_whole(void **state)
{
	struct rig *rig = *state;
	struct flow file = { memfd_create("input", 0), .len = 1 << 20 };
	int ends[2];

	while (flow_write(&file))
		continue;
	lseek(file.from, 0, SEEK_SET);
	file.to = pass_in(rig, dup(file.from));
	assert_int_equal(pipe2(ends, O_NONBLOCK), 0);

	struct flow flows[] = { file, { ends[1], pass_in(rig, ends[0]), .len = 1 << 20 } };
	run_flows(rig, flows, ARRAY_LEN(flows));
	array_each(flow, flows) {
		close(flow->from);
		expect(rig, flow->to, "");
		close(flow->to);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		on_rig(last_words_arrive_before_the_end),
		on_rig(each_direction_ends_by_itself),
		on_rig(a_writer_learns_that_its_reader_is_gone),
		on_rig(a_reset_stays_one_and_follows_the_answer),
		on_rig(a_reset_reaches_one_who_does_not_read),
		on_rig(packets_keep_their_bounds_and_their_connections),
		on_rig(a_stranger_does_not_get_a_connection),
		on_rig(a_listener_is_served_and_has_no_name_here),
		on_rig(what_may_not_cross_arrives_closed),
		on_rig(input_that_is_not_read_stays_the_callers),
		on_rig(long_input_arrives_whole),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
