/* What each Landlock ABI added. */
#include "base/landlock.h"

#include "base/arena.h"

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
