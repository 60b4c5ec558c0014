/*
 * Asks the git index which of a few paths are tracked. Reading a large index takes longer than a
 * launch, so the answer is kept until the index or the question changes.
 */
#include "base/scope.h"
#include "base/sha256.h"
#include "base/text.h"
#include "git/index.h"
#include "plan/view.h"

#define CACHE_FORMAT "hutch tracked 1"
#define CACHE_MAX_BYTES ((size_t)1 << 20)

struct question {
	strings names; /* relative to the work tree */
	char *answers; /* 'y' or 'n' for each */
};

static void note_entry(void *context, const char *path, bool submodule)
{
	struct question *question = context;

	(void)submodule;
	for (size_t i = 0; i < question->names.len; i++)
		if (question->names.items[i][0] == path[0] &&
		    path_below(question->names.items[i], path))
			question->answers[i] = 'y';
}

/* All that the answer depends on. The change time cannot be set back by the index's owner. */
static const char *cache_key(struct arena *arena, const struct stat *index, const strings *names)
{
	autobuf struct buf key = { 0 };

	buf_printf(&key, CACHE_FORMAT "\n%ju %jd %jd.%ld\n", (uintmax_t)index->st_ino,
		   (intmax_t)index->st_size, (intmax_t)index->st_ctim.tv_sec,
		   index->st_ctim.tv_nsec);
	vec_each(name, names)
		buf_printf(&key, "%zu %s\n", strlen(*name), *name);
	return arena_strdup(arena, buf_text(&key));
}

static void answer(const struct view *view, const char *git_dir, struct question *question)
{
	struct arena *arena = view->arena;
	const char *state_dir = view->request->workspace->state_dir;
	struct bytes cached;
	struct stat index;

	if (stat(path_join(arena, git_dir, "index"), &index) < 0)
		return;

	const char *key = cache_key(arena, &index, &question->names), *known = NULL;
	const char *name =
		arena_printf(arena, "tracked-%.16s", sha256_hex(arena, git_dir, strlen(git_dir)));
	if (file_read(arena, AT_FDCWD, path_join(arena, state_dir, name), CACHE_MAX_BYTES,
		      &cached) == 0)
		known = text_after(cached.data, key);
	if (known && strlen(known) == question->names.len) {
		memcpy(question->answers, known, question->names.len);
		return;
	}

	/* What a broken index says is not believed, which leaves the paths read-only. */
	if (!git_index_visit(git_dir, note_entry, question))
		memset(question->answers, 'n', question->names.len);

	const char *entry = arena_printf(arena, "%s%s", key, question->answers);
	autoclose int dir = view->policy->dry_run ? -1 : dir_make(AT_FDCWD, state_dir);
	if (dir >= 0)
		file_replace(dir, name, entry, strlen(entry), 0600); /* only speed depends on it */
}

strings tracked_paths(const struct view *view, const struct git_dir *repository,
		      const strings *paths)
{
	struct question question = { .answers = arena_alloc(view->arena, paths->len + 1) };
	strings tracked = { 0 };

	memset(question.answers, 'n', paths->len);
	vec_each(path, paths)
		vec_push(view->arena, &question.names, path_below(repository->work_tree, *path));
	answer(view, repository->path, &question);
	for (size_t i = 0; i < paths->len; i++)
		if (question.answers[i] == 'y')
			vec_push(view->arena, &tracked, paths->items[i]);
	return tracked;
}
