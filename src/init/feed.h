/*
 * Feeds the caller's stdin, a pipe or a file, through a pipe of our own. Handed in as it is, it
 * could be opened again through /proc: to write commands into the script that a shell on the host
 * is reading, or to change a file that is meant to be read-only.
 */
#pragma once

#include <poll.h>
#include <stdbool.h>
#include <sys/types.h>

struct feed {
	bool open;
	int source, sink;
	int unread;     /* for a file: our copy of the command's end, to ask what it left */
	off_t start;    /* of a file; `taken` counts from here */
	size_t offered; /* lent from a pipe, and not yet taken out of it */
	size_t taken;
	bool awaiting_sink;
};

/* Puts a pipe in the place of `*stdin_fd` if that is a pipe or a file. */
int feed_open(struct feed *feed, int *stdin_fd);
void feed_prepare(const struct feed *feed, struct pollfd polls[2]);
void feed_pump(struct feed *feed, const struct pollfd polls[2]);
/* Leaves what the command did not read for the next reader. */
void feed_close(struct feed *feed);
