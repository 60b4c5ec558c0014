/* Makes, lists and removes directories. What is listed or removed may be a sandbox's work. */
#include <stdio.h>
#include <sys/stat.h>

#include "base/file.h"
#include "base/scope.h"
#include "base/text.h"

int dir_make_path(int dir, const char *path, mode_t mode)
{
	if (mkdirat(dir, path, mode) == 0)
		return 0;

	autoarena struct arena arena = { 0 };
	char *partial = arena_strdup(&arena, path);
	for (char *slash = partial; slash;) {
		slash = strchr(slash + 1, '/');
		if (slash)
			*slash = '\0';
		if (mkdirat(dir, partial, mode) < 0 && errno != EEXIST)
			return -1;
		if (slash)
			*slash = '/';
	}
	return 0;
}

int dir_make(int dir, const char *path)
{
	int fd = openat(dir, path, O_PATH | O_DIRECTORY | O_CLOEXEC);

	if (fd >= 0 || errno != ENOENT || !*path || dir_make_path(dir, path, 0700) < 0)
		return fd;
	return openat(dir, path, O_PATH | O_DIRECTORY | O_CLOEXEC);
}

static DIR *open_listing(int dir, const char *path)
{
	autoclose int fd = file_open(dir, path, O_RDONLY | O_DIRECTORY);
	DIR *listing = fd < 0 ? NULL : fdopendir(fd);

	if (listing)
		move_fd(&fd);
	return listing;
}

static const struct dirent *next_entry(DIR *listing)
{
	for (const struct dirent *entry; (entry = readdir(listing));)
		if (!text_equal(entry->d_name, ".") && !text_equal(entry->d_name, ".."))
			return entry;
	return NULL;
}

static const char *next_name(DIR *listing)
{
	const struct dirent *entry = next_entry(listing);

	return entry ? entry->d_name : NULL;
}

static int list(struct arena *arena, DIR *opened, bool links_only, size_t max_names, strings *names)
{
	autoclosedir DIR *listing = opened;

	*names = (strings){ 0 };
	if (!listing)
		return -1;
	for (const struct dirent *entry; (entry = next_entry(listing));) {
		if (links_only && entry->d_type != DT_LNK && entry->d_type != DT_UNKNOWN)
			continue;
		if (names->len == max_names) {
			errno = E2BIG;
			return -1;
		}
		vec_push(arena, names, arena_strdup(arena, entry->d_name));
	}
	strings_sort(names);
	return 0;
}

int dir_list(struct arena *arena, int dir, const char *path, size_t max_names, strings *names)
{
	return list(arena, open_listing(dir, path), false, max_names, names);
}

int dir_list_links(struct arena *arena, const char *path, size_t max_names, strings *names)
{
	return list(arena, open_listing(AT_FDCWD, path), true, max_names, names);
}

int dir_unlock(int dir)
{
	char self[32];
	struct stat st;

	if (fstat(dir, &st) < 0)
		return -1;
	if ((st.st_mode & S_IRWXU) == S_IRWXU)
		return 0;
	/* fchmod() refuses O_PATH, and a directory without rights opens no other way. */
	snprintf(self, sizeof(self), "/proc/self/fd/%d", dir);
	return chmod(self, (st.st_mode & 07777) | S_IRWXU);
}

static DIR *open_unlocked(int dir, const char *name)
{
	autoclose int fd = file_open(dir, name, O_PATH | O_DIRECTORY);

	return fd < 0 || dir_unlock(fd) < 0 ? NULL : open_listing(fd, ".");
}

/* Removes a file or an empty directory. Any other directory gives EISDIR. */
static int remove_leaf(int dir, const char *name)
{
	if (unlinkat(dir, name, 0) == 0)
		return 0;
	if (errno != EISDIR)
		return -1;
	if (unlinkat(dir, name, AT_REMOVEDIR) == 0)
		return 0;
	errno = EISDIR;
	return -1;
}

/* Directories below this many levels are moved up to the top, so that depth costs no descriptors.
 */
#define REMOVAL_DEPTH_MAX 6

struct removal {
	int top;
	unsigned long moved;
};

static int move_to_top(struct removal *removal, int dir, const char *name)
{
	autoclose int fd = file_open(dir, name, O_PATH | O_DIRECTORY);
	char flat[48];

	if (fd < 0 || dir_unlock(fd) < 0)
		return -1;
	snprintf(flat, sizeof(flat), ".removed-%d-%lu", getpid(), removal->moved++);
	return renameat(dir, name, removal->top, flat);
}

static int remove_entry(struct removal *removal, int dir, const char *name, unsigned depth)
{
	if (remove_leaf(dir, name) == 0 || errno == ENOENT)
		return 0;
	if (errno != EISDIR)
		return -1;
	if (depth == REMOVAL_DEPTH_MAX)
		return move_to_top(removal, dir, name);

	autoclosedir DIR *listing = open_unlocked(dir, name);
	if (!listing)
		return -1;
	for (const char *child; (child = next_name(listing));)
		if (remove_entry(removal, dirfd(listing), child, depth + 1) < 0)
			return -1;
	return unlinkat(dir, name, AT_REMOVEDIR);
}

int dir_remove_tree(int dir, const char *name)
{
	if (unlinkat(dir, name, 0) == 0 || errno == ENOENT)
		return 0;
	autoclosedir DIR *top = open_unlocked(dir, name);
	if (!top)
		return -1;

	struct removal removal = { .top = dirfd(top) };
	for (;; rewinddir(top)) {
		bool found = false;

		for (const char *child; (child = next_name(top)); found = true)
			if (remove_entry(&removal, removal.top, child, 0) < 0)
				return -1;
		if (unlinkat(dir, name, AT_REMOVEDIR) == 0)
			return 0;
		if (!found)
			return -1;
	}
}
