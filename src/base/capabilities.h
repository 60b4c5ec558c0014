/* Giving up capabilities. */
#pragma once

#include <errno.h>
#include <linux/capability.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/err.h"

/* Does nothing for a process without CAP_SETPCAP. */
static inline void capabilities_empty_bounding_set(void)
{
	for (unsigned long capability = 0; prctl(PR_CAPBSET_DROP, capability, 0, 0, 0) == 0;)
		capability++;
}

/* The ambient set empties with these, and under no_new_privs uid 0 regains none by exec. */
static inline int capabilities_drop(struct err *err)
{
	struct __user_cap_header_struct header = { .version = _LINUX_CAPABILITY_VERSION_3 };
	struct __user_cap_data_struct none[_LINUX_CAPABILITY_U32S_3] = { 0 };

	return syscall(SYS_capset, &header, none) < 0 ? fail(err, errno, "drop capabilities") : 0;
}
