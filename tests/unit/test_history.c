/* The expiry of undo points, and the stored formats: old, new and damaged. */
#include "history_world.h"

static void points_expire_by_count_and_age_but_not_the_newest(void **state)
{
	add_point(&world.store, "older", HISTORY_MAX_DAYS + 2);
	add_point(&world.store, "old", HISTORY_MAX_DAYS + 1);
	succeeds(history_expire(&world.store, &world.err));
	assert_int_equal(points().len, 1);
	assert_true(is_stored("old") && !is_stored("older"));

	for (int i = 0; i <= HISTORY_MAX_POINTS; i++)
		add_point(&world.store, arena_printf(&world.arena, "%d", i), HISTORY_MAX_DAYS - 1);
	succeeds(expire_now(&world.store, &world.err));
	assert_int_equal(points().len, HISTORY_MAX_POINTS);
	assert_true(is_stored("1") && !is_stored("0") && !is_stored("old"));
}

static void a_long_run_is_the_newest_when_it_ends(void **state)
{
	begin();
	for (int i = 0; i < HISTORY_MAX_POINTS; i++)
		add_point(&world.store, "later", 0);
	put("file", "");
	end();
	assert_int_equal(points().len, HISTORY_MAX_POINTS);
	assert_int_equal(points().items[0].number, 1);

	add_point(&world.store, "after the clock was set back", 1);
	assert_string_equal(points().items[0].name, "after the clock was set back");
}

static void a_sweep_spares_what_a_journal_or_an_open_point_needs(void **state)
{
	struct node node = { .type = NODE_FILE };
	const char *journal = path_join(&world.arena, world.store.path, HISTORY_JOURNAL_FILE);

	put("dir/file", "at the start");
	begin();
	unlinkat(world.store.dir, LATEST_FILE, 0);
	succeeds(store_keep_bytes(&world.store, "loose", 5, &node, &world.err));
	put(journal, "");
	succeeds(expire_now(&world.store, &world.err));
	assert_true(is_stored("loose"));
	unlink(journal);
	succeeds(expire_now(&world.store, &world.err));
	assert_true(is_stored("at the start") && !is_stored("loose"));
}

static void only_stores_of_workspaces_long_gone_are_removed(void **state)
{
	static const struct {
		const char *name;
		uint64_t days_ago;
		bool is_gone, is_staged, stays;
	} cases[] = {
		{ "long gone", HISTORY_MAX_DAYS + 1, true, false, false },
		{ "just gone", HISTORY_MAX_DAYS - 1, true, false, true },
		{ "staged", HISTORY_MAX_DAYS + 1, true, true, true },
		{ "idle", HISTORY_MAX_DAYS + 1, false, false, true },
	};
	const char *paths[ARRAY_LEN(cases)];

	array_each(each, cases) {
		struct store other;

		open_store(each->name, &other);
		add_point(&other, "text", each->days_ago);
		if (each->is_gone)
			rmdir(other.project.root);
		if (each->is_staged)
			mkdirat(other.dir, "stage", 0700);
		paths[each - cases] = other.path;
		store_close(&other);
	}
	succeeds(history_expire(&world.store, &world.err));
	array_each(each, cases)
		assert_int_equal(access(paths[each - cases], F_OK) == 0, each->stays);
}

static void a_damaged_point_is_named_and_stops_no_checkpoint(void **state)
{
	const char *path = path_join(&world.arena, world.store.path, "points/1");
	struct bytes sound;
	point_list list;

	add_point(&world.store, "text", 0);
	assert_int_equal(file_read(&world.arena, AT_FDCWD, path, 999, &sound), 0);
	autoclose int fd = open(path, O_WRONLY);
	for (size_t i = 0; i < sound.len; i++) {
		char wrong = (char)(sound.data[i] ^ 1);

		assert_int_equal(pwrite(fd, sound.data, sound.len, 0) +
					 pwrite(fd, &wrong, 1, (off_t)i),
				 sound.len + 1);
		assert_int_equal(history_list(&world.store, &list, &world.err), -1);
		assert_contains(world.err.text, "points/1 is damaged");
	}
	begin();
	put("file", "");
	end();
	assert_int_equal(points().len, 1);
}

static bool reads_as_tree(const char *name, size_t cut)
{
	struct entry entry = { .name = name, .node.type = NODE_FIFO };
	autobuf struct buf bytes = { 0 };
	struct codec codec = codec_writer(&bytes);
	entry_list read = { 0 };

	tree_codec(&codec, false, &(entry_list){ &entry, 1, 1 });
	codec = codec_reader(&world.arena, bytes.data, bytes.len - cut);
	tree_codec(&codec, false, &read);
	return codec_done(&codec);
}

static void a_tree_names_nothing_outside_itself(void **state)
{
	assert_true(reads_as_tree("name", 0));
	assert_false(reads_as_tree("..", 0) || reads_as_tree("a/b", 0) || reads_as_tree("", 0));
	for (size_t cut = 1; cut <= 60; cut++)
		assert_false(reads_as_tree("name", cut));
}

static void a_newer_or_damaged_store_is_refused(void **state)
{
	const char *path = world.store.path;
	struct store again;

	assert_int_equal(store_open_at(&world.arena, &world.host, path, &again, &world.err), 1);
	assert_string_equal(again.project.root, world.root);
	assert_null(again.project.git_dir);
	store_close(&again);
	file_replace(world.store.dir, PROJECT_FILE, "\1\0\0\0\7", 5, 0600);
	assert_int_equal(store_open_at(&world.arena, &world.host, path, &again, &world.err), -1);
	assert_contains(world.err.text, "is damaged");
	file_replace(world.store.dir, PROJECT_FILE, "\2\0\0\0", 4, 0600);
	assert_int_equal(store_open_at(&world.arena, &world.host, path, &again, &world.err), -1);
	assert_contains(world.err.text, "upgrade hutch");
}

static void a_newer_point_is_refused_and_stays(void **state)
{
	const struct sealed_format newer = { "point", 2, "" };
	autobuf struct buf body = { 0 };
	point_list list;

	add_point(&world.store, "first", 0);
	add_point(&world.store, "second", 0);
	buf_add_text(&body, "who knows");
	succeeds(sealed_write(&world.store, "points/1", &newer, &body, &world.err));
	assert_int_equal(expire_now(&world.store, &world.err), -1);
	assert_int_equal(history_list(&world.store, &list, &world.err), -1);
	assert_contains(world.err.text, "upgrade hutch");
	assert_true(is_stored("first"));
}

static void assert_named(const void *data, size_t len, const char *expected)
{
	struct content_id id = content_of_bytes(data, len);
	struct content_name name = content_name(&id);

	assert_string_equal(name.text, expected);
}

/* Users have these on their disks: a change needs a new version, and a reader for this one. */
static void the_stored_formats_stay_as_they_are(void **state)
{
	const struct node node = { .type = NODE_FILE,
				   .mode = 0644,
				   .size = 2,
				   .modified_ns = 3,
				   .has_owner = true,
				   .uid = 4,
				   .gid = 5,
				   .has_id = true,
				   .id = { { 6 } } };
	struct entry entry = { "name", ENTRY_KEPT, node, 7, 8, true };
	struct edit edit = { .path = "/b", .after = node, .linked_to = "/a" };
	struct point_file file = {
		.point = { .number = 1,
			   .order = 2,
			   .kind = POINT_UNDO,
			   .name = "run",
			   .began_ms = 3,
			   .ended_ms = 4,
			   .project = { "/a", "/b", "/c" },
			   .closed_late = true },
		.start = { { 5 } },
		.edits = { { 6 } },
	};
	char *large = arena_alloc(&world.arena, 4 * MIB + 1);
	autobuf struct buf bytes = { 0 };
	struct codec codec = codec_writer(&bytes);

	tree_codec(&codec, false, &(entry_list){ &entry, 1, 1 });
	edits_codec(&codec, &(edit_list){ &edit, 1, 1 });
	point_file_codec(&codec, &file);
	assert_named(bytes.data, bytes.len,
		     "86c758dbf006046d714e2240f43344fdef5cc434772e782ffc35045e4c2c029e");
	large[3 * MIB] = 1;
	assert_named(large, 4 * MIB + 1,
		     "6509f2b9810a2871e81187aa1db02a140f228719c566e6101920fdb4690f9ec2");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		in_world(points_expire_by_count_and_age_but_not_the_newest),
		in_world(a_long_run_is_the_newest_when_it_ends),
		in_world(a_sweep_spares_what_a_journal_or_an_open_point_needs),
		in_world(only_stores_of_workspaces_long_gone_are_removed),
		in_world(a_damaged_point_is_named_and_stops_no_checkpoint),
		in_world(a_tree_names_nothing_outside_itself),
		in_world(a_newer_or_damaged_store_is_refused),
		in_world(a_newer_point_is_refused_and_stays),
		in_world(the_stored_formats_stay_as_they_are),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
