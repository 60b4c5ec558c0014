/* Files and directories. These return -1 or NULL with errno set; descriptors are close-on-exec. */
#pragma once

#include <fcntl.h>
#include <sys/types.h>

#include "base/arena.h"

struct bytes {
	char *data; /* terminated, for use as text */
	size_t len;
};

/*
 * Opens a path that has no symbolic link in it, which makes it fit for places that a sandbox can
 * write. With O_PATH | O_NOFOLLOW the last component may be one. New files get mode 600.
 */
int file_open(int dir, const char *path, int flags);

/* Reads to the end. EFBIG past `max_bytes`. */
int file_read_fd(struct arena *arena, int fd, size_t max_bytes, struct bytes *out);
/* Reads a regular file, following links. Anything else gives EINVAL or EISDIR without blocking. */
int file_read(struct arena *arena, int dir, const char *path, size_t max_bytes, struct bytes *out);
/* The same through file_open(). */
int file_read_untrusted(struct arena *arena, int dir, const char *path, size_t max_bytes,
			struct bytes *out);
const char *file_read_link(struct arena *arena, int dir, const char *path);

/* Twelve digits for a name that a sandbox must not be able to take first. */
const char *random_hex(struct arena *arena);

int file_write_all(int fd, const void *data, size_t len);
/* Writes to a control file that exists, as under /proc and /sys. */
int file_write_text(int dir, const char *path, const char *text);
/* Puts a new file in the place of `name` in one step. A link there is replaced, not followed. */
int file_replace(int dir, const char *name, const void *data, size_t len, mode_t mode);
/* Renames `name` to a free name that ends in ".SUFFIX", and gives that name. */
const char *file_move_aside(struct arena *arena, int dir, const char *name, const char *suffix);

/* Makes a directory and its parents, as `mkdir -p` does. It follows links. */
int dir_make_path(int dir, const char *path, mode_t mode);
/* Opens a directory of the caller's, making it and its parents with mode 700 as needed. */
int dir_make(int dir, const char *path);
/* The sorted names in a directory, opened through file_open(). E2BIG past `max_names`. */
int dir_list(struct arena *arena, int dir, const char *path, size_t max_names, strings *names);
/* Only those that may be symbolic links. */
int dir_list_links(struct arena *arena, const char *path, size_t max_names, strings *names);
/* Removes a tree of any depth and any modes without following links. A missing one is success. */
int dir_remove_tree(int dir, const char *name);
/* Gives the owner all rights to the directory behind an O_PATH descriptor, if any were taken. */
int dir_unlock(int dir);
