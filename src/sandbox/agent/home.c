/* Writes in a private home, whose content is untrusted. Paths are normalised and relative. */
#include "sandbox/agent/home.h"

#include <stdio.h>
#include <sys/file.h>

#include "base/path.h"
#include "base/scope.h"
#include "base/text.h"

static int enter(struct arena *arena, int dir, const char *name, bool make)
{
	autoclose int fd = file_open(dir, name, O_PATH | O_DIRECTORY);

	if (fd < 0 && make) {
		if (errno != ENOENT && !file_move_aside(arena, dir, name, HOME_ASIDE_SUFFIX))
			return -1;
		if (mkdirat(dir, name, 0700) < 0 && errno != EEXIST)
			return -1;
		fd = file_open(dir, name, O_PATH | O_DIRECTORY);
	}
	return fd < 0 || dir_unlock(fd) < 0 ? -1 : move_fd(&fd);
}

static int open_parent(const struct home *home, const char *path, bool make)
{
	autoarena struct arena arena = { 0 };
	strings names = text_split(&arena, path, "/");
	int dir = enter(&arena, home->dir, ".", false);

	for (size_t i = 0; dir >= 0 && i + 1 < names.len; i++) {
		autoclose int above = dir;

		dir = enter(&arena, above, names.items[i], make);
	}
	return dir;
}

bool home_has(const struct home *home, const char *path)
{
	autoclose int fd = file_open(home->dir, path, O_PATH | O_NOFOLLOW);

	return fd >= 0;
}

int home_write(const struct home *home, const char *path, struct bytes content, mode_t mode)
{
	autoarena struct arena arena = { 0 };
	autoclose int dir = open_parent(home, path, true);
	const char *name = path_name(path);

	if (dir < 0)
		return -1;
	if (file_replace(dir, name, content.data, content.len, mode) == 0)
		return 0;
	if (errno != EISDIR || !file_move_aside(&arena, dir, name, HOME_ASIDE_SUFFIX))
		return -1;
	return file_replace(dir, name, content.data, content.len, mode);
}

int home_set_aside(const struct home *home, const char *path)
{
	autoarena struct arena arena = { 0 };
	autoclose int dir = open_parent(home, path, false);
	const char *name = path_name(path);
	const char *aside = arena_printf(&arena, "%s." HOME_ASIDE_SUFFIX, name);

	return dir < 0 || dir_remove_tree(dir, aside) < 0 ? -1 : renameat(dir, name, dir, aside);
}

int home_remove(const struct home *home, const char *path)
{
	autoclose int dir = open_parent(home, path, false);

	if (dir >= 0 && unlinkat(dir, path_name(path), 0) == 0)
		return 0;
	return errno == ENOENT || errno == ENOTDIR || errno == ELOOP || errno == EISDIR ? 0 : -1;
}

int lock_take(int dir, const char *name, int operation)
{
	autoclose int fd = file_open(dir, name, O_RDWR | O_CREAT);

	return fd < 0 || flock(fd, operation) < 0 ? -1 : move_fd(&fd);
}
