/* The filters that make_filters.c compiled, and how to load one. */
#pragma once

#include <errno.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/err.h"
#include "filters.h"

static inline int load_filter(const struct sock_filter *code, size_t len, struct err *err)
{
	struct sock_fprog program = { (unsigned short)len, (struct sock_filter *)code };

	/* Without SPEC_ALLOW, kernels before 5.16 slow every filtered process down. */
	if (syscall(SYS_seccomp, SECCOMP_SET_MODE_FILTER, SECCOMP_FILTER_FLAG_SPEC_ALLOW,
		    &program) < 0)
		return fail(err, errno, "load the seccomp filter");
	return 0;
}
