/* The cache in the state directory, which no sandbox can write and which is therefore trusted. */
#include "plan/certificates/cache.h"

#include "base/clock.h"
#include "base/scope.h"
#include "base/sha256.h"
#include "base/text.h"

#define CACHE_FORMAT "hutch certificates 1"
#define FILES_KEPT 48
#define FILES_LISTED_MAX 65536
#define FILE_MAX_BYTES ((size_t)16 << 20)
#define MARK_USED_AFTER_S 3600

/* A change time cannot be set back, but a file can change twice within one tick of its clock. */
void cache_key_add(struct cache_key *key, const struct stat *source)
{
	uint64_t changed_ns = clock_ns_of(source->st_ctim);

	buf_printf(&key->text, "%ju %ju %jd %ju\n", (uintmax_t)source->st_dev,
		   (uintmax_t)source->st_ino, (intmax_t)source->st_size, (uintmax_t)changed_ns);
	key->unfit |= changed_ns >= clock_file_ns();
}

static const char *cache_path(const struct view *view, const struct cache_key *key,
			      const char *kind)
{
	const char *text = arena_printf(view->arena, CACHE_FORMAT "\n%s", buf_text(&key->text));

	return arena_printf(view->arena, "%s/certificates/%.32s-%s", view->host->state_dir,
			    sha256_hex(view->arena, text, strlen(text)), kind);
}

bool cache_find(const struct view *view, const struct cache_key *key, const char *kind,
		struct derived *out)
{
	const char *path = cache_path(view, key, kind);
	struct stat st;

	/* An empty file is what a crash leaves of one that was not yet on disk. */
	if (key->unfit || lstat(path, &st) < 0 || !S_ISREG(st.st_mode) || !st.st_size ||
	    st.st_uid != view->host->uid)
		return false;
	if (!view->policy->dry_run && time(NULL) - st.st_mtime > MARK_USED_AFTER_S)
		utimensat(AT_FDCWD, path, NULL, 0);
	*out = (struct derived){ .stored = path, .len = (size_t)st.st_size };
	return true;
}

struct aged {
	const char *name;
	uint64_t used_ns;
};

static int newest_first(const void *left_file, const void *right_file)
{
	const struct aged *left = left_file, *right = right_file;

	return (left->used_ns < right->used_ns) - (left->used_ns > right->used_ns);
}

/* A sandbox that has one of these mounted keeps it. */
static void prune(struct arena *arena, int dir)
{
	VEC(struct aged) files = { 0 };
	strings names;
	struct stat st;

	dir_list(arena, dir, "", FILES_LISTED_MAX, &names);
	if (names.len <= FILES_KEPT)
		return;
	vec_each(name, &names)
		if (fstatat(dir, *name, &st, AT_SYMLINK_NOFOLLOW) == 0)
			vec_push(arena, &files, (struct aged){ *name, clock_ns_of(st.st_mtim) });
	if (files.len)
		qsort(files.items, files.len, sizeof(*files.items), newest_first);
	for (size_t i = FILES_KEPT; i < files.len; i++)
		unlinkat(dir, files.items[i].name, 0);
}

static bool store(struct arena *arena, const char *path, const struct buf *content)
{
	autoclose int dir = dir_make(AT_FDCWD, path_parent(arena, path));

	if (dir < 0)
		return false;
	prune(arena, dir);

	/* An isolated user reads it, too. The directory keeps others out. */
	mode_t mask = umask(0);
	int result = file_replace(dir, path_name(path), content->data, content->len, 0644);
	umask(mask);
	return result == 0;
}

struct derived cache_keep(const struct view *view, const struct cache_key *key, const char *kind,
			  const struct buf *content)
{
	const char *path = cache_path(view, key, kind);
	bool kept = !key->unfit && !view->policy->dry_run && store(view->arena, path, content);

	return (struct derived){
		.stored = kept ? path : NULL,
		.content = { arena_copy(view->arena, content->data, content->len), content->len },
		.len = content->len,
	};
}

int derived_read(struct arena *arena, struct derived *file, struct err *err)
{
	if (!file->content.data &&
	    file_read(arena, AT_FDCWD, file->stored, FILE_MAX_BYTES, &file->content) < 0)
		return fail(err, errno, "read %s, which is only a cache and may be removed",
			    file->stored);
	return 0;
}
