/*
 * Brings a stage to rest: what is no change leaves it, the rest reaches the disk, and the ledger
 * has a base for each path. The run's marker goes last, so after a crash all this is done again.
 */
#include "base/clock.h"
#include "base/path.h"
#include "base/text.h"
#include "changes/stage/stage.h"
#include "changes/stage/upper.h"

#define MAX_SINGLE_SYNCS 1000 /* each flushes the disk; past this, one sync of all is quicker */
#define MAX_SEALED_BYTES (1 << 20)

typedef VEC(struct item *) item_list;

static int open_to_sync(const char *path)
{
	return node_open(AT_FDCWD, path, O_RDONLY | O_NONBLOCK | O_NOCTTY);
}

static int sync_paths(const struct store *store, const strings *paths)
{
	if (paths->len > MAX_SINGLE_SYNCS)
		return syncfs(store->dir);
	/* Writes that are under way together share one commit of the filesystem's journal. */
	vec_each(path, paths) {
		autoclose int fd = open_to_sync(*path);

		if (fd >= 0)
			sync_file_range(fd, 0, 0, SYNC_FILE_RANGE_WRITE);
	}
	vec_each(path, paths) {
		autoclose int fd = open_to_sync(*path);

		if (fd < 0 ? errno != ENOENT : fsync(fd) < 0)
			return -1;
	}
	return fsync(store->dir);
}

static int sync_staged(const struct upper *upper, uint64_t since_ns, struct err *err)
{
	const struct store *store = upper->store;
	strings paths = { 0 };

	vec_each(at, &upper->items) {
		const struct item *item = *at;
		uint32_t type = item->staged.node.type;

		if ((type == NODE_FILE || type == NODE_DIRECTORY) &&
		    (item->is_new || item->staged.changed_ns >= since_ns))
			vec_push(store->arena, &paths, item->place);
		if (!item->parent && item->is_new)
			vec_push(store->arena, &paths, path_parent(store->arena, item->place));
	}
	vec_push(store->arena, &paths, path_join(store->arena, store->path, STAGE_RUN_FILE));
	if (sync_paths(store, &paths) < 0)
		return fail(err, errno, "sync the staged files in %s", store->path);
	return 0;
}

/* The user may be editing still, and a copy that is newer than the stamp is no base. */
static int keep_base(const struct upper *upper, struct item *item, struct err *err)
{
	struct node *base = &item->note.base;
	struct stat st;

	if (!base->place || !node_has_content(base))
		return 0;
	if (store_keep(upper->store, base, err) < 0) {
		if (err->code != EACCES && err->code != ENOENT && err->code != ESTALE)
			return fail_context(err, "keep what the host has at %s",
					    text_escape(upper->store->arena, item->path));
	}

	autoclose int fd = node_open(AT_FDCWD, item->path, O_PATH | O_NOFOLLOW);
	if (fd < 0 || fstat(fd, &st) < 0 || st.st_ino != item->host.inode ||
	    clock_ns_of(st.st_mtim) != item->host.node.modified_ns) {
		item->note.flags |= NOTE_RACED;
		item->conflict = "changed on the host too";
	}
	return 0;
}

/* With an id, a later seal can tell that the user has made the same change. */
static void note_sealed(const struct upper *upper, struct item *item)
{
	struct node *staged = &item->staged.node, *sealed = &item->note.sealed;
	struct err ignored;

	if (!item->is_new && staged->type == sealed->type &&
	    staged->modified_ns == sealed->modified_ns &&
	    (!upper->run.is_open || item->staged.changed_ns < upper->run.began_ns))
		return;
	if (staged->size <= MAX_SEALED_BYTES && upper->items.len <= MAX_SINGLE_SYNCS)
		node_identify(staged, &ignored);
	*sealed = *staged;
}

static int write_notes(const struct upper *upper, struct err *err)
{
	struct ledger ledger = { .sealed_ns = clock_file_ns() };

	vec_each(at, &upper->items) {
		struct item *item = *at;

		if (keep_base(upper, item, err) < 0)
			return -1;
		note_sealed(upper, item);
		item->note.flags &= ~(uint32_t)NOTE_HIDES;
		item->note.flags |= item->hides ? NOTE_HIDES : 0;
		vec_push(upper->store->arena, &ledger.notes, item->note);
	}
	if (store_sync(upper->store, err) < 0)
		return -1;
	return ledger_write(upper->store, &ledger, err);
}

static void mark_dropped(const struct upper *upper, const strings *dropped)
{
	strings sorted = { 0 };

	vec_each(path, dropped)
		vec_push(upper->store->arena, &sorted, *path);
	if (!sorted.len)
		return;
	strings_sort(&sorted);
	vec_each(at, &upper->items)
		(*at)->is_dropped = ((*at)->parent && (*at)->parent->is_dropped) ||
				    strings_sorted_contain(&sorted, (*at)->path);
}

static bool has_edits(const struct upper *upper)
{
	vec_each(at, &upper->items)
		if ((*at)->is_edit && !(*at)->is_dropped)
			return true;
	return false;
}

static bool has_new(const struct upper *upper)
{
	vec_each(at, &upper->items)
		if ((*at)->is_new)
			return true;
	return false;
}

/* A volatile overlay leaves a mark in its work directory that bars the next mount. */
static int clear_work(const struct upper *upper, struct err *err)
{
	const struct store *store = upper->store;

	for (size_t i = 0; i < upper->run.trees.len; i++) {
		const char *work = arena_printf(store->arena, STAGE_TREE_FORMAT "/work", i);
		autoclose int dir = file_open(store->dir, work, O_PATH | O_DIRECTORY);

		if (dir < 0 ? errno != ENOENT : dir_remove_tree(dir, "work") < 0)
			return fail(err, errno, "clear %s/%s", store->path, work);
	}
	return 0;
}

static int read_at_rest(struct upper *upper, struct err *err)
{
	if (modes_read_unlocked(upper, err) < 0)
		return -1;
	compare_items(upper);
	return 0;
}

static int bring_to_rest(struct upper *upper, const strings *dropped, struct err *err)
{
	uint64_t since_ns = upper->run.is_open ? upper->run.began_ns : clock_file_ns();

	if (read_at_rest(upper, err) < 0)
		return -1;
	mark_dropped(upper, dropped);
	if (!has_edits(upper)) {
		upper->items.len = 0;
		return 0;
	}

	int pruned = prune_items(upper, err);
	if (pruned < 0 || (pruned && read_at_rest(upper, err) < 0))
		return -1;
	if (!pruned && !upper->run.is_open && !has_new(upper))
		return 0;
	if (clear_work(upper, err) < 0 || sync_staged(upper, since_ns, err) < 0 ||
	    write_notes(upper, err) < 0)
		return -1;
	return last_run_close(upper->store, err);
}

static int compare_inodes(const void *left, const void *right)
{
	const struct item *one = *(struct item *const *)left, *other = *(struct item *const *)right;

	if (one->staged.inode != other->staged.inode)
		return one->staged.inode < other->staged.inode ? -1 : 1;
	return path_compare(one->path, other->path);
}

static void note_links(item_list *linked, const edit_list *edits)
{
	const struct item *first = NULL;

	if (linked->len)
		qsort(linked->items, linked->len, sizeof(struct item *), compare_inodes);
	vec_each(at, linked)
		if (first && first->staged.inode == (*at)->staged.inode)
			edits_find(edits, (*at)->path)->linked_to = first->path;
		else
			first = *at;
}

/* Where there is no base to show, because none was there or it was unreadable, the host's. */
static struct node before_of(const struct item *item)
{
	struct node before = item->note.base;

	if ((node_has_content(&before) && !before.has_id) ||
	    (before.type == NODE_ABSENT && item->staged.node.type == NODE_ABSENT))
		return item->host.node;
	if (!item->conflict)
		before.modified_ns = item->host.node.modified_ns;
	return before;
}

static uint64_t raced_ns_of(const struct note *note)
{
	if (!(note->flags & NOTE_RACED))
		return 0;
	return note->changed_ns && !note->inode ? note->changed_ns : 1;
}

static void list_edits(const struct upper *upper, edit_list *edits)
{
	struct arena *arena = upper->store->arena;
	item_list linked = { 0 };

	vec_each(at, &upper->items) {
		struct item *item = *at;

		if (!item->is_edit)
			continue;
		vec_push(arena, edits,
			 (struct edit){ .path = item->path,
					.before = before_of(item),
					.after = item->staged.node,
					.conflict = item->conflict,
					.raced_ns = raced_ns_of(&item->note) });
		if (item->staged.node.type == NODE_FILE && item->staged.links > 1)
			vec_push(arena, &linked, item);
	}
	edits_sort(edits);
	note_links(&linked, edits);
}

int settle(struct store *store, bool is_live, const strings *dropped, edit_list *edits,
	   struct err *err)
{
	struct upper upper = { .store = store, .is_live = is_live };

	*edits = (edit_list){ 0 };
	if (last_run_read(store, &upper.run, err) < 0 ||
	    ledger_read(store, &upper.ledger, err) < 0 ||
	    locked_read(store, &upper.locked, err) < 0)
		return -1;
	if (is_live ? upper_read(&upper, err) < 0 : bring_to_rest(&upper, dropped, err) < 0)
		return -1;
	if (is_live)
		compare_items(&upper);
	list_edits(&upper, edits);
	return 0;
}
