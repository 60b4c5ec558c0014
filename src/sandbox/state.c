/* Opens the state directory. It may lie in /var/tmp, where anyone could have made it first. */
#include "sandbox/state.h"

#include <sys/stat.h>

#include "base/file.h"
#include "base/scope.h"
#include "base/text.h"

#define FORMAT "hutch state 1\n"

int state_open(const struct host *host, struct err *err)
{
	autoarena struct arena arena = { 0 };
	autoclose int dir = dir_make(AT_FDCWD, host->state_dir);
	struct bytes format;
	struct stat st;

	if (dir < 0 || fstat(dir, &st) < 0)
		return fail(
			err, 0,
			"cannot keep state in %s: %s; point XDG_STATE_HOME at a directory of yours",
			host->state_dir, strerror(errno));
	if (st.st_uid != host->uid || st.st_mode & (S_IWGRP | S_IWOTH))
		return fail(err, 0,
			    "%s must belong to uid %u and be writable by nobody else; mend that, "
			    "or set XDG_STATE_HOME",
			    host->state_dir, host->uid);
	if (file_read(&arena, dir, "format", 256, &format) < 0 || !format.len) {
		if (file_replace(dir, "format", FORMAT, strlen(FORMAT), 0600) < 0)
			return fail(err, errno, "write to %s", host->state_dir);
	} else if (!text_equal(format.data, FORMAT)) {
		return fail(err, 0,
			    "%s has the format \"%s\", which a newer hutch wrote; upgrade hutch",
			    host->state_dir, text_trim_end(format.data));
	}
	return move_fd(&dir);
}

int state_check(const struct host *host, struct err *err)
{
	if (access(host->state_dir, F_OK) < 0)
		return 0;

	autoclose int dir = state_open(host, err);
	return dir < 0 ? -1 : 0;
}
