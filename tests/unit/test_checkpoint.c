/* The snapshots around a run, and the edits that they find. */
#include "history_world.h"

static void a_run_has_each_kind_of_edit(void **state)
{
	put("dir/gone", "was here");
	put("mode", "");
	put("same", "same");
	put("text", "one");
	put("type", "");
	begin();
	put("text", "two");
	put("same", "same");
	put("new/file", "");
	assert_int_equal(dir_remove_tree(AT_FDCWD, at("dir")) + chmod(at("mode"), 0700) +
				 unlink(at("type")) + symlink("text", at("type")) +
				 mkfifo(at("pipe"), 0600),
			 0);
	assert_string_equal(end(), "-dir -dir/gone ~mode +new +new/file +pipe ~text ~type ");

	succeeds(history_edits(&world.store, &points().items[0], &world.edits, &world.err));
	assert_string_equal(content(&edits_find(&world.edits, at("dir/gone"))->before), "was here");
	assert_string_equal(content(&edits_find(&world.edits, at("text"))->before), "one");
	assert_string_equal(content(&edits_find(&world.edits, at("text"))->after), "two");
	succeeds(history_whole(&world.store, &world.point, &world.edits, &world.err));
	assert_string_equal(told(&world.edits), "+. +dir +dir/gone +mode +same +text +type ");
}

static void an_unchanged_tree_stores_nothing(void **state)
{
	strings before, after;

	put("dir/file", "text");
	wait_for_the_clock();
	begin();
	end();
	dir_list(&world.arena, world.store.objects, ".", 99, &before);
	begin();
	assert_string_equal(end(), "");
	dir_list(&world.arena, world.store.objects, ".", 99, &after);
	assert_int_equal(before.len, after.len);
	assert_int_equal(points().len, 0);
}

static void a_change_that_keeps_size_and_time_is_seen(void **state)
{
	const struct timespec times[2] = { { 1000, 0 }, { 1000, 0 } };

	for (int i = 0; i < 6; i++) {
		put("dir/file", "one");
		utimensat(AT_FDCWD, at("dir/file"), times, 0);
		utimensat(AT_FDCWD, at("dir"), times, 0);
		if (i % 2)
			wait_for_the_clock();
		begin();
		put("dir/file", "two");
		put("dir/new", "");
		utimensat(AT_FDCWD, at("dir/file"), times, 0);
		utimensat(AT_FDCWD, at("dir"), times, 0);
		assert_string_equal(end(), "~dir/file +dir/new ");
		unlink(at("dir/new"));
	}
}

static void depth_and_length_are_no_obstacle(void **state)
{
	autoclose int dir = open(world.root, O_PATH);
	const size_t depth = 1100;

	for (size_t i = 0; i < depth; i++) {
		mkdirat(dir, "deeper", 0755);
		autoclose int parent = dir;
		dir = openat(parent, "deeper", O_PATH);
	}
	put("later", "");
	begin();
	assert_int_equal(file_replace(dir, "file", "text", 4, 0644), 0);
	end();
	assert_int_equal(world.edits.len, 1);
	assert_int_equal(strlen(world.edits.items[0].path), strlen(world.root) + 7 * depth + 5);
	struct node node = kept(world.edits.items[0].path);
	assert_string_equal(content(&node), "text");
}

static void hard_links_are_noted_on_both_sides(void **state)
{
	put("a", "text");
	put("c", "text");
	assert_int_equal(link(at("a"), at("b")), 0);
	begin();
	assert_int_equal(rename(at("a"), at("x")) + rename(at("b"), at("y")) + unlink(at("c")), 0);
	assert_string_equal(end(), "-a -b -c +x +y ");
	assert_string_equal(edits_find(&world.edits, at("b"))->was_linked_to, at("a"));
	assert_null(edits_find(&world.edits, at("c"))->was_linked_to);
	assert_string_equal(edits_find(&world.edits, at("y"))->linked_to, at("x"));
}

static void the_start_of_a_run_settles_what_is_skipped(void **state)
{
	put("rust/Cargo.toml", "");
	put("rust/target/built", "");
	put("plain/target/mine", "");
	put("src/CACHEDIR.TAG", "");
	put(".git/refs/heads/node_modules/branch", "");
	begin();
	assert_int_equal(world.point.skipped.len, 1);
	assert_string_equal(world.point.skipped.items[0], at("rust/target"));
	put("plain/Cargo.toml", "");
	put("node_modules/installed", "");
	assert_int_equal(unlink(at("plain/target/mine")) + unlink(at("rust/Cargo.toml")), 0);
	assert_string_equal(end(), "+plain/Cargo.toml -plain/target/mine -rust/Cargo.toml ");
	assert_int_equal(world.point.skipped.len, 2);
}

static void a_point_stays_open_while_it_is_held(void **state)
{
	begin();
	put("file", "text");
	assert_int_equal(points().items[0].ended_ms, 0);
	succeeds(history_edits(&world.store, &world.point, &world.edits, &world.err));
	assert_string_equal(told(&world.edits), "+file ");
	close_fd(&world.hold);
	assert_int_not_equal(points().items[0].ended_ms, 0);
	assert_true(points().items[0].closed_late);
	put("later", "");
	assert_string_equal(end(), "+file ");
}

static void a_run_does_not_take_the_number_of_a_journal(void **state)
{
	uint64_t number;

	succeeds(history_next(&world.store, &number, &world.err));
	begin();
	assert_true(world.point.number > number);
}

static void a_lost_stat_cache_is_made_again(void **state)
{
	put("dir/file", "text");
	wait_for_the_clock();
	begin();
	end();
	strings names;
	dir_list(&world.arena, world.store.objects, ".", 99, &names);
	vec_each(name, &names)
		unlinkat(world.store.objects, *name, 0);
	begin();
	assert_true(is_stored("text"));
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		in_world(a_run_has_each_kind_of_edit),
		in_world(an_unchanged_tree_stores_nothing),
		in_world(a_change_that_keeps_size_and_time_is_seen),
		in_world(depth_and_length_are_no_obstacle),
		in_world(hard_links_are_noted_on_both_sides),
		in_world(the_start_of_a_run_settles_what_is_skipped),
		in_world(a_point_stays_open_while_it_is_held),
		in_world(a_run_does_not_take_the_number_of_a_journal),
		in_world(a_lost_stat_cache_is_made_again),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
