/* Paths as text, and their resolution. Link targets are untrusted. */
#include "base/path.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <unistd.h>

#include "base/buf.h"
#include "base/file.h"
#include "base/scope.h"
#include "base/text.h"

#define LINKS_MAX 40 /* the kernel's own limit */

const char *path_join(struct arena *arena, const char *dir, const char *name)
{
	size_t dir_len = strlen(dir), name_len = strlen(name);

	if (name[0] == '/' || !dir_len)
		return name;
	if (!name_len)
		return dir;
	char *joined = arena_alloc(arena, dir_len + name_len + 2);
	char *end = mempcpy(joined, dir, dir_len);
	if (dir[dir_len - 1] != '/')
		*end++ = '/';
	memcpy(end, name, name_len + 1);
	return joined;
}

const char *path_expand(struct arena *arena, const char *home, const char *dir, const char *name)
{
	if (name[0] == '~' && (!name[1] || name[1] == '/'))
		return path_join(arena, home, name + 1 + strspn(name + 1, "/"));
	return path_join(arena, dir, name);
}

/* Moves `at`, where "" is the root, by the first component of `rest`, and gives what is left. */
static const char *step(struct buf *at, const char *rest)
{
	size_t len = strcspn(rest, "/");

	if (len == 2 && rest[0] == '.' && rest[1] == '.') {
		const char *slash = strrchr(buf_text(at), '/');

		if (slash) {
			at->len = (size_t)(slash - at->data);
			buf_commit(at, 0);
		}
	} else if (len > 1 || (len == 1 && rest[0] != '.')) {
		buf_add_char(at, '/');
		buf_add(at, rest, len);
	}
	return rest + len + strspn(rest + len, "/");
}

static const char *position(const struct buf *at)
{
	return at->len ? at->data : "/";
}

const char *path_normalise(struct arena *arena, const char *path)
{
	autobuf struct buf at = { 0 };

	while (*path)
		path = step(&at, path);
	return arena_strdup(arena, position(&at));
}

const char *path_parent(struct arena *arena, const char *path)
{
	const char *slash = strrchr(path, '/');

	if (!slash)
		return ".";
	return slash == path ? "/" : arena_copy(arena, path, (size_t)(slash - path));
}

const char *path_name(const char *path)
{
	const char *slash = strrchr(path, '/');

	return slash ? slash + 1 : path;
}

const char *path_below(const char *dir, const char *path)
{
	const char *rest = text_after(path, dir);

	if (!rest || !*rest || text_equal(dir, "/"))
		return rest;
	return *rest == '/' ? rest + 1 : NULL;
}

int path_compare(const char *left, const char *right)
{
	while (*left && *left == *right) {
		left++;
		right++;
	}
	int left_rank = *left == '/' ? 1 : 2 * (unsigned char)*left;
	int right_rank = *right == '/' ? 1 : 2 * (unsigned char)*right;
	return left_rank - right_rank;
}

/* Records the link at `at`, steps back off it and gives the path that is left to walk. */
static const char *follow(struct arena *arena, struct buf *at, const char *rest,
			  struct resolved *out)
{
	const char *target = file_read_link(arena, AT_FDCWD, at->data);

	if (!target)
		return NULL;
	if (out->links.len == LINKS_MAX) {
		errno = ELOOP;
		return NULL;
	}
	vec_push(arena, &out->links, (struct path_link){ arena_strdup(arena, at->data), target });
	if (target[0] == '/')
		buf_consume(at, at->len);
	else
		step(at, "..");
	return path_join(arena, target, rest);
}

int path_resolve(struct arena *arena, const char *path, struct resolved *out)
{
	autobuf struct buf at = { 0 };

	*out = (struct resolved){ 0 };
	/* Most paths hold no link, and one call shows it. */
	autoclose int fd = file_open(AT_FDCWD, path, O_PATH);
	if (fd >= 0) {
		out->path = path_normalise(arena, path);
		return fstat(fd, &out->stat);
	}
	if (errno == ENOENT)
		return -1;

	while (*path) {
		path = step(&at, path);
		if (!at.len && *path)
			continue;
		if (lstat(position(&at), &out->stat) < 0)
			return -1;
		if (S_ISLNK(out->stat.st_mode) && !(path = follow(arena, &at, path, out)))
			return -1;
	}
	out->path = arena_strdup(arena, position(&at));
	return 0;
}

const char *path_resolve_partly(struct arena *arena, const char *path)
{
	const char *known = path;
	struct resolved found;

	while (path_resolve(arena, known, &found) < 0) {
		if (!strchr(known + 1, '/'))
			return path_normalise(arena, path);
		known = path_parent(arena, known);
	}
	return path_normalise(arena,
			      arena_printf(arena, "%s/%s", found.path, path + strlen(known)));
}
