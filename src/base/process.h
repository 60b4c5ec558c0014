/* Starts a program beside us. Which program may be trusted is for the caller to say. */
#pragma once

#include <stdbool.h>
#include <sys/types.h>

#define PROCESS_EXTRA_FD 3

/* In place of a descriptor. */
enum {
	PROCESS_NULL = -1,
	PROCESS_OURS = -2,
};

struct process_setup {
	const char *path; /* NULL for argv[0]; PATH is never searched */
	const char *const *argv;
	const char *const *env; /* NULL for none */
	int stdio[3];
	int extra;        /* unless zero, it becomes PROCESS_EXTRA_FD */
	bool in_root;     /* it starts in "/", which no sandbox can write */
	bool own_session; /* without our terminal, and out of the reach of Ctrl-C */
	bool afresh;      /* with none of our other descriptors, and none of our signal settings */
};

/* Gives -1 with errno set if it could not be executed. */
pid_t process_start(const struct process_setup *setup);
