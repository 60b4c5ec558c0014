/* What each Landlock ABI added, and rules for the paths that hutch's own programs need. */
#include "base/landlock.h"

#include <fcntl.h>
#include <sys/stat.h>

#include "base/arena.h"
#include "base/scope.h"

struct landlock_handled landlock_known(unsigned abi)
{
	static const struct {
		unsigned abi;
		struct landlock_handled added;
	} steps[] = {
		{ 1, { .fs = LANDLOCK_FIRST_RIGHTS } },
		{ LANDLOCK_ABI_REFER, { .fs = LANDLOCK_REFER } },
		{ LANDLOCK_ABI_TRUNCATE, { .fs = LANDLOCK_TRUNCATE } },
		{ LANDLOCK_ABI_TCP, { .net = LANDLOCK_NET_TCP } },
		{ LANDLOCK_ABI_IOCTL, { .fs = LANDLOCK_IOCTL_DEV } },
		{ LANDLOCK_ABI_SCOPES,
		  { .scopes = LANDLOCK_SCOPE_ABSTRACT | LANDLOCK_SCOPE_SIGNALS } },
		{ LANDLOCK_ABI_UNIX, { .fs = LANDLOCK_RESOLVE_UNIX } },
		{ LANDLOCK_ABI_UDP, { .net = LANDLOCK_NET_UDP } },
	};
	struct landlock_handled handled = { 0 };

	array_each(step, steps) {
		if (abi < step->abi)
			break;
		handled.fs |= step->added.fs;
		handled.net |= step->added.net;
		handled.scopes |= step->added.scopes;
	}
	return handled;
}

int landlock_add_path(int ruleset, const char *path, uint64_t rights)
{
	autoclose int fd = rights ? open(path, O_PATH | O_CLOEXEC) : -1;
	struct stat st;

	if (fd < 0 || fstat(fd, &st) < 0)
		return 0;
	return landlock_add(ruleset, fd,
			    S_ISDIR(st.st_mode) ? rights : rights & ~(uint64_t)LANDLOCK_READ_DIR);
}
