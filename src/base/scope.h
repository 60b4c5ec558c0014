/* Scope owns resources. The cleanups keep errno, so a caller can still read why a call failed. */
#pragma once

#include <dirent.h>
#include <errno.h>
#include <stdlib.h>
#include <unistd.h>

static inline void close_fd(int *fd)
{
	int saved = errno;

	if (*fd >= 0)
		close(*fd);
	*fd = -1;
	errno = saved;
}

static inline int move_fd(int *fd)
{
	int moved = *fd;

	*fd = -1;
	return moved;
}

static inline void close_dir(DIR **dir)
{
	int saved = errno;

	if (*dir)
		closedir(*dir);
	*dir = NULL;
	errno = saved;
}

static inline void free_pointer(void *pointer)
{
	free(*(void **)pointer);
}

#define autoclose __attribute__((cleanup(close_fd), unused))
#define autoclosedir __attribute__((cleanup(close_dir)))
#define autofree __attribute__((cleanup(free_pointer)))
