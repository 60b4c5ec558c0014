/* A project and its store, on real directories. */
#pragma once

#include "unit.h"

#include <stdio.h>
#include <sys/wait.h>

#include "base/clock.h"
#include "base/path.h"
#include "base/text.h"
#include "changes/edits/objects.h"
#include "changes/edits/sealed.h"
#include "changes/history/checkpoint.h"
#include "changes/history/expire.h"
#include "changes/history/point_file.h"
#include "changes/history/tree.h"

#define MIB ((off_t)1 << 20)
#define DAY_MS ((uint64_t)24 * 3600 * 1000)
#define succeeds(call) assert_string_equal((call) < 0 ? world.err.text : "", "")

static struct {
	struct arena arena;
	const char *top, *root;
	struct host host;
	struct store store;
	struct point point;
	int hold;
	edit_list edits;
	struct err err;
} world;

static inline const char *at(const char *name)
{
	return path_join(&world.arena, world.root, name);
}

static inline void put(const char *name, const char *text)
{
	autoclose int dir = dir_make(AT_FDCWD, path_parent(&world.arena, at(name)));
	autoclose int fd = openat(dir, path_name(name), O_WRONLY | O_CREAT | O_TRUNC, 0644);

	assert_int_equal(file_write_all(fd, text, strlen(text)), 0);
}

static inline void open_store(const char *name, struct store *store)
{
	const struct project project = { .root = path_join(&world.arena, world.top, name) };

	mkdir(project.root, 0755);
	succeeds(store_open(&world.arena, &world.host, &project, store, &world.err));
}

static inline int set_up(void **state)
{
	char top[] = "/dev/shm/hutch-history-XXXXXX"; /* syncing a busy disk takes long */

	memset(&world, 0, sizeof(world));
	world.hold = -1;
	world.top = path_resolve_partly(&world.arena, mkdtemp(top));
	world.host.state_dir = path_join(&world.arena, world.top, "state");
	open_store("project", &world.store);
	world.root = world.store.project.root;
	return 0;
}

static inline int tear_down(void **state)
{
	int result = dir_remove_tree(AT_FDCWD, world.top);

	close_fd(&world.hold);
	store_close(&world.store);
	arena_free(&world.arena);
	return result;
}

static inline void begin(void)
{
	succeeds(checkpoint_begin(&world.store, "run", &world.point, &world.hold, &world.err));
}

/* Such as "+new -gone ~changed ". */
static inline const char *told(const edit_list *edits)
{
	const char *text = "";

	vec_each(edit, edits)
		text = arena_printf(&world.arena, "%s%c%s ", text,
				    !edit->before.type ? '+'
				    : edit->after.type ? '~'
						       : '-',
				    project_name(&world.arena, &world.store.project, edit->path));
	return text;
}

static inline const char *end(void)
{
	succeeds(checkpoint_end(&world.store, &world.point, &world.edits, &world.err));
	close_fd(&world.hold);
	return told(&world.edits);
}

static inline const char *content(const struct node *node)
{
	struct bytes bytes = { 0 };

	succeeds(store_read(&world.store, &world.arena, node, 100, &bytes, &world.err));
	return bytes.data;
}

static inline point_list points(void)
{
	point_list list = { 0 };

	succeeds(history_list(&world.store, &list, &world.err));
	return list;
}

static inline const char *object_of(const char *text)
{
	return arena_printf(&world.arena, "%s/objects/%s", world.store.path,
			    sha256_hex(&world.arena, text, strlen(text)));
}

static inline bool is_stored(const char *text)
{
	return access(object_of(text), F_OK) == 0;
}

static inline struct node kept(const char *name)
{
	struct node node;

	succeeds(node_read(at(name), &node, &world.err));
	succeeds(store_keep(&world.store, &node, &world.err));
	return node;
}

/* The point of an apply that removed a file with this text. */
static inline void add_point(struct store *store, const char *text, uint64_t days_ago)
{
	struct point point = { .kind = POINT_APPLY, .name = text, .project = store->project };
	struct edit edit = { .path = at("file"), .before.type = NODE_FILE };

	point.began_ms = point.ended_ms = clock_us(CLOCK_REALTIME) / 1000 - days_ago * DAY_MS;
	succeeds(store_keep_bytes(store, text, strlen(text), &edit.before, &world.err));
	succeeds(history_next(store, &point.number, &world.err));
	succeeds(history_add(store, &point, &(edit_list){ &edit, 1, 1 }, &world.err));
}

static inline void wait_for_the_clock(void)
{
	for (uint64_t until_ns = clock_file_ns() + 30000000; clock_file_ns() < until_ns;)
		usleep(5000);
}

#define in_world(name) cmocka_unit_test_setup_teardown(name, set_up, tear_down)
