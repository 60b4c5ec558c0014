/* Lists a store's points, and gives and takes their edits. */
#include "changes/history/history.h"

#include <inttypes.h>

#include "base/text.h"
#include "changes/history/run_point.h"
#include "changes/history/snapshot.h"

static int newest_first(const void *left, const void *right)
{
	const struct point *one = left, *other = right;

	if (one->order != other->order)
		return one->order < other->order ? 1 : -1;
	return !other->ended_ms - !one->ended_ms;
}

static void sort(point_list *points)
{
	vec_each(open, points)
		vec_each(point, points)
			if (!open->ended_ms && point->order > open->order &&
			    text_equal(point->name, open->name))
				open->order = point->order;
	if (points->len)
		qsort(points->items, points->len, sizeof(*points->items), newest_first);
}

int history_list(struct store *store, point_list *points, struct err *err)
{
	point_list listed = { 0 };
	number_list numbers;

	run_point_close_left(store);
	if (point_file_numbers(store, &numbers, err) < 0)
		return -1;
	vec_each(number, &numbers) {
		struct point_file file;
		int found = point_file_read(store, *number, &file, err);

		if (found < 0)
			return -1;
		if (found)
			vec_push(store->arena, &listed, file.point);
	}
	sort(&listed);
	*points = listed;
	return 0;
}

int history_has(const struct store *store, uint64_t number, struct err *err)
{
	autoarena struct arena arena = { 0 };
	const char *path = point_file_path(&arena, number);

	if (faccessat(store->dir, path, F_OK, 0) == 0)
		return 1;
	return errno == ENOENT ? 0 : fail(err, errno, "look at %s/%s", store->path, path);
}

static int find(const struct store *store, const struct point *point, struct point_file *file,
		struct err *err)
{
	int found = point_file_read(store, point->number, file, err);

	return found ? found
		     : fail(err, 0,
			    "undo point %" PRIu64
			    " has expired; `hutch undo --list` lists the others",
			    point->number);
}

int history_edits(struct store *store, const struct point *point, edit_list *edits, struct err *err)
{
	struct point_file file;

	if (find(store, point, &file, err) < 0)
		return -1;
	if (!file.point.ended_ms)
		return run_point_edits(store, &file, edits, err);
	return point_file_edits(store, store->arena, &file, edits, err);
}

int history_whole(struct store *store, const struct point *point, edit_list *edits, struct err *err)
{
	struct point_file file;

	if (find(store, point, &file, err) < 0)
		return -1;
	if (file.point.kind != POINT_RUN)
		return fail(err, 0, "only the undo point of a run has the whole project");
	return snapshot_compare(store, NULL, &file.start, edits, err);
}

int history_add(struct store *store, const struct point *point, const edit_list *edits,
		struct err *err)
{
	struct point_file file = { .point = *point };
	int found = history_has(store, point->number, err);

	if (found)
		return found < 0 ? -1 : 0;
	if (!file.point.project.root)
		file.point.project = store->project;
	return point_file_write(store, &file, edits, err);
}
