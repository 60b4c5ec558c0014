/* The content that a project's store keeps, and how it is named and checked. */
#include "history_world.h"

static void a_hash_does_not_depend_on_how_the_message_is_cut(void **state)
{
	unsigned char message[300], whole[SHA256_BYTES], cut[SHA256_BYTES];

	for (size_t i = 0; i < sizeof(message); i++)
		message[i] = (unsigned char)(i * 7);
	sha256(message, sizeof(message), whole);
	for (size_t first = 0; first <= sizeof(message); first++) {
		struct sha256 hash = sha256_start();

		sha256_add(&hash, message, first);
		sha256_add(&hash, message + first, sizeof(message) - first);
		sha256_finish(&hash, cut);
		assert_memory_equal(whole, cut, sizeof(cut));
	}
}

static void holes_stay_holes_and_hash_as_zeros(void **state)
{
	const size_t size = 5 * MIB + 17;
	char *dense = arena_alloc(&world.arena, size);
	autoclose int fd = open(at("sparse"), O_RDWR | O_CREAT, 0644);
	autoclose int copy = open(at("copy"), O_RDWR | O_CREAT, 0644);
	struct stat st;

	dense[3 * MIB + 5] = 'x';
	assert_int_equal(pwrite(fd, "x", 1, 3 * MIB + 5), 1);
	assert_int_equal(ftruncate(fd, (off_t)size), 0);
	struct node node = kept("sparse");
	struct content_id id = content_of_bytes(dense, size);
	assert_true(content_equal(&node.id, &id));

	assert_int_equal(ftruncate(fd, INT64_MAX / 2), 0);
	node = kept("sparse");
	succeeds(store_copy_out(&world.store, &node, copy, &world.err));
	assert_int_equal(fstat(copy, &st), 0);
	assert_int_equal(st.st_size, INT64_MAX / 2);
	assert_in_range(st.st_blocks, 1, 10000);
	assert_int_equal(pread(copy, dense, 2, 3 * MIB + 4), 2);
	assert_memory_equal(dense, "\0x", 2);
}

static void a_file_that_is_being_written_gets_the_id_of_its_copy(void **state)
{
	const size_t size = 2 * MIB;
	char *data = arena_alloc(&world.arena, size);
	autoclose int fd = open(at("busy"), O_RDWR | O_CREAT, 0644);
	struct bytes bytes;
	pid_t writer = fork();

	if (!writer) {
		for (int i = 0; i < 100; i++)
			if (pwrite(fd, memset(data, i, size), size, 0) < 0 ||
			    ftruncate(fd, MIB + i) < 0)
				_exit(1);
		_exit(0);
	}
	do {
		struct node node = kept("busy");

		succeeds(store_read(&world.store, &world.arena, &node, size, &bytes, &world.err));
		assert_int_equal(bytes.len, node.size);
	} while (!waitpid(writer, NULL, WNOHANG));
}

static void a_file_that_changed_since_it_got_its_id_is_refused(void **state)
{
	struct node node;

	put("file", "one");
	succeeds(node_read(at("file"), &node, &world.err));
	succeeds(node_identify(&node, &world.err));
	put("file", "two");
	assert_int_equal(store_keep(&world.store, &node, &world.err), -1);
	assert_int_equal(world.err.code, ESTALE);
	put("file", "one");
	succeeds(store_keep(&world.store, &node, &world.err));
	assert_string_equal(content(&node), "one");
}

static void no_link_is_followed(void **state)
{
	struct node node;

	put("real/file", "text");
	assert_int_equal(symlink("real", at("link")), 0);
	succeeds(node_read(at("link/file"), &node, &world.err));
	assert_int_equal(node.type, NODE_ABSENT);
	node = kept("link");
	assert_string_equal(content(&node), "real");
	node = kept("real/file");
	assert_string_equal(content(&node), "text");
}

static void damaged_content_is_refused_and_then_replaced(void **state)
{
	struct bytes bytes;

	put("file", "sound");
	wait_for_the_clock();
	begin();
	end();
	struct node node = kept("file");
	assert_int_equal(file_replace(world.store.objects, path_name(object_of("sound")), "wrong",
				      5, SYNCED_MODE),
			 0);
	assert_int_equal(store_read(&world.store, &world.arena, &node, 9, &bytes, &world.err), -1);
	assert_contains(world.err.text, "is damaged");
	begin();
	assert_string_equal(content(&node), "sound");
}

static void content_that_a_crash_tore_is_not_trusted(void **state)
{
	put("file", "sound");
	put(object_of("sound"), "wrong");
	struct node node = kept("file");
	assert_string_equal(content(&node), "sound");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		in_world(a_hash_does_not_depend_on_how_the_message_is_cut),
		in_world(holes_stay_holes_and_hash_as_zeros),
		in_world(a_file_that_is_being_written_gets_the_id_of_its_copy),
		in_world(a_file_that_changed_since_it_got_its_id_is_refused),
		in_world(no_link_is_followed),
		in_world(damaged_content_is_refused_and_then_replaced),
		in_world(content_that_a_crash_tore_is_not_trusted),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
