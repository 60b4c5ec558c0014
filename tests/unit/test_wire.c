/* The channel, its streams and the encoding, over real sockets and pipes. */
#include "unit.h"

#include <signal.h>
#include <sys/mman.h>
#include <sys/socket.h>

#include "base/scope.h"
#include "wire/config_stream.h"
#include "wire/link.h"
#include "wire/parcel.h"
#include "wire/relay.h"
#include "wire/spec.h"

struct end {
	struct channel channel;
	struct relay relay;
};

static void connect_ends(struct end ends[2])
{
	int fds[2];

	assert_int_equal(socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, fds), 0);
	ends[0] = (struct end){ .channel.fd = fds[0] };
	ends[1] = (struct end){ .channel.fd = fds[1] };
}

static void close_ends(struct end ends[2])
{
	for (int i = 0; i < 2; i++) {
		channel_close(&ends[i].channel);
		relay_close(&ends[i].relay);
	}
}

static void turn(struct end ends[2], int rounds)
{
	for (int i = 0; i < 2 * rounds; i++) {
		struct end *end = &ends[i % 2];
		struct pollfd polls[STREAM_COUNT];
		struct message message;

		relay_prepare(&end->relay, polls);
		poll(polls, STREAM_COUNT, 0);
		relay_pump(&end->relay, &end->channel, polls);
		channel_transfer(&end->channel, POLLIN);
		while (channel_next(&end->channel, &message))
			assert_true(relay_receive(&end->relay, &message));
	}
}

/* Gives the end of a pipe from which the stream's bytes can be read. */
static int add_stream(struct end ends[2], uint32_t id, int source)
{
	int out[2];

	assert_int_equal(pipe2(out, O_NONBLOCK | O_CLOEXEC), 0);
	relay_add(&ends[0].relay, id, STREAM_SOURCE, source);
	relay_add(&ends[1].relay, id, STREAM_SINK, out[1]);
	return out[0];
}

static void a_stalled_stream_holds_up_no_other_and_buffers_one_window(void **state)
{
	struct end ends[2];
	char text[8] = { 0 };
	int in[2];

	connect_ends(ends);
	assert_int_equal(pipe2(in, O_NONBLOCK | O_CLOEXEC), 0);
	autoclose int stalled = add_stream(ends, 1, open("/dev/zero", O_RDONLY | O_CLOEXEC));
	autoclose int flowing = add_stream(ends, 2, in[0]);
	turn(ends, 100);
	assert_in_range(ends[1].relay.streams[1].pending.len, RELAY_WINDOW_BYTES / 2,
			RELAY_WINDOW_BYTES);

	assert_int_equal(write(in[1], "hello", 5), 5);
	close(in[1]);
	turn(ends, 5);
	assert_int_equal(read(flowing, text, sizeof(text) - 1), 5);
	assert_string_equal(text, "hello");
	assert_int_equal(read(flowing, text, 1), 0);

	close_fd(&stalled);
	turn(ends, 5);
	assert_false(relay_busy(&ends[0].relay, STREAM_SOURCE));
	close_ends(ends);
}

static void a_peer_that_ignores_the_window_is_refused(void **state)
{
	static char bytes[RELAY_WINDOW_BYTES];
	struct relay relay = { 0 };

	relay_add(&relay, 1, STREAM_SINK, -1);
	relay_add(&relay, 0, STREAM_SOURCE, -1);
	assert_true(
		relay_receive(&relay, &(struct message){ MESSAGE_DATA, 1, bytes, sizeof(bytes) }));
	assert_false(relay_receive(&relay, &(struct message){ MESSAGE_DATA, 1, bytes, 1 }));
	assert_false(relay_receive(&relay, &(struct message){ MESSAGE_CREDIT, 0, "\1\0\0", 4 }));
	assert_false(
		relay_receive(&relay, &(struct message){ MESSAGE_DATA, STREAM_COUNT, bytes, 1 }));
	relay_close(&relay);
}

static void frames_survive_any_split_and_have_a_cap(void **state)
{
	static const char frames[] = "\4\0\0\0\11\0\0\0\2\0\0\0hi\4\0\0\0\0\0\0\0\377\377\377\377";
	struct end ends[2];
	struct message message;

	connect_ends(ends);
	for (size_t i = 0; i < sizeof(frames) - 1; i++) {
		assert_false(ends[1].channel.closed);
		assert_int_equal(write(ends[0].channel.fd, &frames[i], 1), 1);
		channel_transfer(&ends[1].channel, POLLIN);
		assert_int_equal(channel_next(&ends[1].channel, &message), i == 13);
		if (i == 13) {
			assert_int_equal(message.number, 9);
			assert_memory_equal(message.payload, "hi", 2);
		}
	}
	assert_true(ends[1].channel.closed);
	close_ends(ends);
}

static void waiting_for_one_type_leaves_the_others_in_order(void **state)
{
	autobuf struct buf payload = { 0 };
	struct end ends[2];
	struct message message;

	connect_ends(ends);
	channel_send(&ends[0].channel, MESSAGE_DATA, 0, "0", 1);
	channel_send(&ends[0].channel, MESSAGE_DATA, 1, "1", 1);
	channel_send(&ends[0].channel, MESSAGE_CONFIG, 0, "answer", 6);
	channel_send(&ends[0].channel, MESSAGE_DATA, 2, "2", 1);
	channel_flush(&ends[0].channel);
	shutdown(ends[0].channel.fd, SHUT_WR);
	assert_true(channel_wait_for(&ends[1].channel, MESSAGE_CONFIG, 0, &payload));
	assert_string_equal(buf_text(&payload), "answer");
	assert_false(channel_wait_for(&ends[1].channel, MESSAGE_CONFIG, 0, &payload));
	for (uint32_t i = 0; i < 3; i++) {
		assert_true(channel_next(&ends[1].channel, &message));
		assert_int_equal(message.number, i);
		assert_int_equal(message.payload[0], '0' + i);
	}
	assert_false(channel_next(&ends[1].channel, &message));
	close_ends(ends);
}

/* Gives what reading the entry back gives, with its path overwritten by one as long. */
static int read_config_path(const char *path)
{
	autoclose int file = memfd_create("config", MFD_CLOEXEC);
	struct config_stream out = { .fd = file }, in = { .fd = file };
	struct config_entry entry = { CONFIG_FILE, 0, "xxxxxxxx" };
	struct err err;

	assert_int_equal(config_write_start(&out, &err), 0);
	assert_int_equal(config_write(&out, &entry, "", &err), 0);
	assert_int_equal(pwrite(file, path, 8, lseek(file, 0, SEEK_CUR) - 8), 8);
	assert_int_equal(lseek(file, 0, SEEK_SET), 0);
	assert_int_equal(config_read_start(&in, &err), 0);
	return config_read(&in, &entry, &err);
}

static void a_configuration_names_only_paths_below_its_top(void **state)
{
	static const char *const bad[] = { "../aaaaa", "a/../aaa", "aaaaa/..", "/aaaaaaa",
					   "aaa//aaa", "./aaaaaa", "aaaaaaa/", "aaa\0aaaa" };

	assert_int_equal(read_config_path(".../..aa"), 1);
	for (size_t i = 0; i < sizeof(bad) / sizeof(*bad); i++)
		assert_int_equal(read_config_path(bad[i]), -1);
}

static void descriptors_arrive_only_where_they_are_wanted(void **state)
{
	struct end ends[2];
	struct message message;

	connect_ends(ends);
	for (int wanted = 0; wanted < 2; wanted++) {
		ends[1].channel.takes_fds = wanted;
		channel_send_fds(&ends[0].channel, MESSAGE_GO, NULL, 0, (int[]){ STDERR_FILENO },
				 1);
		assert_true(channel_wait(&ends[1].channel, 0, &message));
		assert_int_equal(ends[1].channel.fd_count, wanted);
	}
	close_ends(ends);
}

static void a_spec_reads_back_whole_or_not_at_all(void **state)
{
	autoarena struct arena arena = { 0 };
	autobuf struct buf bytes = { 0 };
	struct sandbox_spec spec = { .processes = 1ULL << 40 };
	struct codec writer = codec_writer(&bytes);

	vec_push(&arena, &spec.mounts, (struct mount_op){ .kind = MOUNT_ROOT, .path = "/" });
	vec_push(&arena, &spec.mounts,
		 (struct mount_op){ .kind = MOUNT_BIND, .path = "/usr", .source = "/host/usr" });
	sandbox_spec_codec(&writer, &spec);
	for (size_t len = 0; len <= bytes.len; len++) {
		struct codec reader = codec_reader(&arena, bytes.data, len);

		spec = (struct sandbox_spec){ 0 };
		sandbox_spec_codec(&reader, &spec);
		assert_int_equal(codec_done(&reader), len == bytes.len);
	}
	assert_string_equal(spec.mounts.items[1].source, "/host/usr");
	assert_true(spec.processes == 1ULL << 40);
}

static void a_parcel_has_a_port_that_connect_would_use(void **state)
{
	struct parcel parcel = { .head.port = UINT16_MAX, .fd = -1 };
	int fds[2];

	assert_int_equal(socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, fds), 0);

	autoclose int near = fds[0], far = fds[1];
	assert_int_equal(parcel_send(far, &parcel), 0);
	assert_true(parcel_receive(near, &parcel));
	parcel.head.port = UINT16_MAX + 1 + 22;
	assert_int_equal(parcel_send(far, &parcel), 0);
	assert_false(parcel_receive(near, &parcel));
	assert_int_equal(errno, EPIPE);
}

static void a_supervisor_gives_only_listeners_of_its_own(void **state)
{
	autoclose int plain = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0);
	autoclose int kernels = socket(AF_NETLINK, SOCK_RAW | SOCK_CLOEXEC, 0);
	const struct {
		struct listener listener;
		bool shares_ssh_agent, is_taken;
	} cases[] = {
		{ { LISTENER_MEDIATED, 0, plain }, false, true },
		{ { LISTENER_PUBLISHED, 80, plain }, true, false },
		{ { LISTENER_FORWARDED, 80, plain }, true, false },
		{ { LISTENER_SSH_AGENT, 0, plain }, true, true },
		{ { LISTENER_SSH_AGENT, 0, plain }, false, false },
		{ { LISTENER_REFUSALS, 0, kernels }, false, true },
		{ { LISTENER_REFUSALS, 0, plain }, false, false },
	};

	array_each(one, cases)
		assert_int_equal(listener_is_the_sandboxs(&one->listener, one->shares_ssh_agent, 0),
				 one->is_taken);
	assert_true(listener_is_the_sandboxs(&cases->listener, false, LINK_LISTENERS_MAX - 1));
	assert_false(listener_is_the_sandboxs(&cases->listener, false, LINK_LISTENERS_MAX));
}

static void a_peer_that_reads_nothing_counts_as_gone(void **state)
{
	static char bytes[CHANNEL_PAYLOAD_MAX];
	struct end ends[2];
	struct channel *ours = &ends[0].channel;

	connect_ends(ends);
	while (ours->out.len < CHANNEL_UNREAD_MAX / 2)
		channel_send(ours, MESSAGE_DATA, 0, bytes, sizeof(bytes));
	channel_transfer(ours, 0);
	assert_false(ours->closed);
	while (ours->out.len <= CHANNEL_UNREAD_MAX)
		channel_send(ours, MESSAGE_DATA, 0, bytes, sizeof(bytes));
	channel_transfer(ours, 0);
	assert_true(ours->closed);
	close_ends(ends);
}

static void a_list_of_holders_has_a_cap(void **state)
{
	autoarena struct arena arena = { 0 };
	autobuf struct buf bytes = { 0 };
	struct codec out = codec_writer(&bytes);
	strings programs = { 0 };
	holder_list sent = { .items = &programs, .len = 1 }, got = { 0 };

	vec_push(&arena, &programs, "/bin/sh");
	holders_codec(&out, &sent);

	struct codec in = codec_reader(&arena, bytes.data, bytes.len);
	holders_codec(&in, &got);
	assert_true(codec_done(&in));
	assert_string_equal(got.items[0].items[0], "/bin/sh");

	buf_consume(&bytes, bytes.len);
	vec_push(&arena, &programs, arena_printf(&arena, "%*s", (int)LINK_HOLDERS_MAX_BYTES, ""));
	holders_codec(&out, &sent);
	in = codec_reader(&arena, bytes.data, bytes.len);
	holders_codec(&in, &got);
	assert_false(codec_done(&in));
	assert_int_equal(got.len, 0);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_stalled_stream_holds_up_no_other_and_buffers_one_window),
		cmocka_unit_test(a_peer_that_ignores_the_window_is_refused),
		cmocka_unit_test(frames_survive_any_split_and_have_a_cap),
		cmocka_unit_test(a_peer_that_reads_nothing_counts_as_gone),
		cmocka_unit_test(waiting_for_one_type_leaves_the_others_in_order),
		cmocka_unit_test(a_configuration_names_only_paths_below_its_top),
		cmocka_unit_test(descriptors_arrive_only_where_they_are_wanted),
		cmocka_unit_test(a_spec_reads_back_whole_or_not_at_all),
		cmocka_unit_test(a_parcel_has_a_port_that_connect_would_use),
		cmocka_unit_test(a_supervisor_gives_only_listeners_of_its_own),
		cmocka_unit_test(a_list_of_holders_has_a_cap),
	};

	signal(SIGPIPE, SIG_IGN);
	return cmocka_run_group_tests(tests, NULL, NULL);
}
