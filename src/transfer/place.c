/* Splits the user's own paths into a directory that is open and a name in it. */
#include "transfer/place.h"

#include <errno.h>
#include <limits.h>

#include "base/text.h"

struct parts {
	const char *parent, *name;
	bool has_slash; /* at its end */
};

static struct parts split(struct arena *arena, const char *path)
{
	size_t end = strlen(path);

	while (end && path[end - 1] == '/')
		end--;

	size_t start = end;
	while (start && path[start - 1] != '/')
		start--;

	const char *name = arena_copy(arena, path + start, end - start);
	return (struct parts){ .parent = start ? arena_copy(arena, path, start) : ".",
			       .name = !*name || text_equal(name, "..") ? "." : name,
			       .has_slash = path[end] == '/' };
}

const char *place_name(struct arena *arena, const char *path)
{
	return split(arena, path).name;
}

int place_source(struct arena *arena, const struct opener *opener, const char *path,
		 struct source *source, struct err *err)
{
	struct parts parts = split(arena, path);
	bool is_directory = parts.has_slash || text_equal(parts.name, ".");

	if (strlen(parts.name) > NAME_MAX)
		return fail(err, ENAMETOOLONG, "%.1000s", path);

	const char *dir_path = is_directory ? path : parts.parent;
	int dir = opener->open(opener->context, dir_path, err);
	if (dir < 0)
		return -1;
	*source = (struct source){ path, dir_path, dir, .entry = is_directory ? "." : parts.name };
	return 0;
}

int place_destination(struct arena *arena, const struct opener *opener, const char *path,
		      struct destination *destination, struct err *err)
{
	struct parts parts = split(arena, path);
	int dir = opener->open(opener->context, path, err);

	if (dir >= 0) {
		*destination = (struct destination){ .path = path, .dir = dir };
		return 0;
	}
	if (text_equal(parts.name, ".") ||
	    (err->code != ENOENT && (err->code != ENOTDIR || parts.has_slash)))
		return -1;
	dir = opener->open(opener->context, parts.parent, err);
	if (dir < 0)
		return -1;
	*destination = (struct destination){ path, dir, parts.name, parts.has_slash };
	return 0;
}
