/* The facts about the caller and this machine that a plan starts from. */
#pragma once

#include <sys/types.h>

#include "base/arena.h"
#include "base/err.h"

struct host {
	uid_t uid;
	gid_t gid;
	const char *user;      /* the caller's name, or one made up for a uid without */
	const char *passwd;    /* the text of /etc/passwd */
	const char *home;      /* $HOME, normalised */
	const char *real_home; /* and without links */
	const char *cwd;
	const char *config_dir; /* $XDG_CONFIG_HOME/hutch; may not exist */
	const char *state_dir;  /* $XDG_STATE_HOME/hutch, without links; may not exist */
	unsigned landlock_abi;
};

int host_inspect(struct arena *arena, struct host *host, struct err *err);
void host_inspect_at(struct arena *arena, const char *cwd, struct host *host);
/* Where the current directory was, for when host_inspect() cannot find it; or NULL. */
const char *host_deleted_cwd(struct arena *arena);
