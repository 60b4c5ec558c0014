/*
 * A build-time program: prints the seccomp filters as C arrays, so that hutch-init needs no
 * library and a launch compiles nothing. The filters name what is denied and stay small, because
 * the kernel's time to load one grows with its length.
 */
#include <errno.h>
#include <fcntl.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <sched.h>
#include <seccomp.h>
#include <stddef.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/arena.h"

/* Calls above removexattrat() have not been weighed here, and answer as on an older kernel. */
#define LAST_KNOWN_CALL 466
#define LAST_BEFORE_FCHMODAT2 451 /* which older libseccomp releases cannot name */
#define LAST_GENERIC_CALL 0xffff  /* Arm numbers its private calls above this */

/* The kernel reads an int, so the upper half of the register must not decide. */
/* clang-format off */
#define INT_IS(index, value) { index, SCMP_CMP_MASKED_EQ, 0xffffffff, value }
#define BITS_ARE(index, mask, value) { index, SCMP_CMP_MASKED_EQ, mask, value }
/* clang-format on */

enum {
	MAPPED = 1,
	DEGRADED = 2,
	BOTH = MAPPED | DEGRADED,
	TRUNCATE = 4,
	OPENAT2 = 8,
	SETUID = 16,
	UNMAPPED = 32
};

static const struct {
	unsigned filters;
	int error;
	const char *names[24];
} denied[] = {
	/* Namespaces and mounts, through which most of the kernel would come within reach. */
	{ BOTH,
	  EPERM,
	  { "setns", "mount", "umount", "umount2", "pivot_root", "open_tree", "move_mount",
	    "fsopen", "fsconfig", "fsmount", "fspick", "mount_setattr", "open_by_handle_at" } },
	/* Interfaces that no namespace divides, or with a long record of exploits. */
	{ BOTH,
	  EPERM,
	  { "add_key", "keyctl", "request_key", "bpf", "perf_event_open", "userfaultfd", "syslog",
	    "fanotify_init", "quotactl", "quotactl_fd", "kexec_load", "kexec_file_load",
	    "init_module", "finit_module", "delete_module", "uselib" } },
	/* Their arguments lie in memory, out of a filter's sight. Libraries fall back on ENOSYS. */
	{ BOTH, ENOSYS, { "clone3", "io_uring_setup", "io_uring_enter", "io_uring_register" } },
	/* Without namespaces these lead to the host's network and to its other processes. */
	{ DEGRADED,
	  EACCES,
	  { "socket", "socketcall", "ipc", "shmget", "shmat", "shmctl", "semget", "semop",
	    "semtimedop", "semtimedop_time64", "semctl", "msgget", "msgsnd", "msgrcv", "msgctl",
	    "mq_open", "mq_unlink" } },
	/* Before ABI 3, Landlock lets any file be emptied. */
	{ TRUNCATE, EACCES, { "truncate", "truncate64" } },
	/* It would get round the rules on the flags and modes of open(). */
	{ OPENAT2 | SETUID, ENOSYS, { "openat2" } },
	/* They succeed and do nothing. */
	{ UNMAPPED,
	  0,
	  { "setuid", "setgid", "setreuid", "setregid", "setresuid", "setresgid", "setuid32",
	    "setgid32", "setreuid32", "setregid32", "setresuid32", "setresgid32" } },
};

static const struct {
	unsigned filters;
	int error;
	const char *name;
	struct scmp_arg_cmp when;
} denied_when[] = {
	{ BOTH, EPERM, "unshare", BITS_ARE(0, CLONE_NEWUSER, CLONE_NEWUSER) },
#ifdef __s390__
	{ BOTH, EPERM, "clone", BITS_ARE(1, CLONE_NEWUSER, CLONE_NEWUSER) },
#else
	{ BOTH, EPERM, "clone", BITS_ARE(0, CLONE_NEWUSER, CLONE_NEWUSER) },
#endif
	/* Typing into a terminal. */
	{ BOTH, EPERM, "ioctl", INT_IS(1, TIOCSTI) },
	{ BOTH, EPERM, "ioctl", INT_IS(1, TIOCLINUX) },
	/* All but Unix (1), IPv4 (2), IPv6 (10) and netlink (16). vsock, for one, leaves any
	   namespace. */
	{ MAPPED, EAFNOSUPPORT, "socket", { 0, SCMP_CMP_GT, AF_NETLINK, 0 } },
	{ MAPPED, EAFNOSUPPORT, "socket", BITS_ARE(0, 0x04, 0x04) }, /* 4 to 7, 12 to 15 */
	{ MAPPED, EAFNOSUPPORT, "socket", BITS_ARE(0, 0x03, 0x03) }, /* 3, 11 */
	{ MAPPED, EAFNOSUPPORT, "socket", BITS_ARE(0, 0x0a, 0x08) }, /* 8, 9 */
	{ BOTH, EAFNOSUPPORT, "socketpair", { 0, SCMP_CMP_NE, AF_UNIX, 0 } },
	/* Half of a datagram pair can still send to any address. SOCK_RAW is one, too. */
	{ DEGRADED, EACCES, "socketpair", BITS_ARE(1, SOCK_DGRAM, SOCK_DGRAM) },
	/* A limit can cripple or kill another process, the supervisor included. */
	{ MAPPED, EPERM, "prlimit64", INT_IS(0, 1) },
	{ DEGRADED, EPERM, "prlimit64", { 0, SCMP_CMP_NE, 0, 0 } },
	{ DEGRADED, EPERM, "setpriority", { 0, SCMP_CMP_NE, PRIO_PROCESS, 0 } },
	{ DEGRADED, EPERM, "setpriority", { 1, SCMP_CMP_NE, 0, 0 } },
	{ DEGRADED, EPERM, "sched_setscheduler", { 0, SCMP_CMP_NE, 0, 0 } },
	{ DEGRADED, EPERM, "sched_setattr", { 0, SCMP_CMP_NE, 0, 0 } },
	{ DEGRADED, EPERM, "ioprio_set", { 1, SCMP_CMP_NE, 0, 0 } },
	/* Opening for neither reading nor writing takes no Landlock right, and allows ioctl(). */
	{ DEGRADED, EACCES, "open", BITS_ARE(1, O_ACCMODE, O_ACCMODE) },
	{ DEGRADED, EACCES, "openat", BITS_ARE(2, O_ACCMODE, O_ACCMODE) },
	{ TRUNCATE, EACCES, "open", BITS_ARE(1, O_TRUNC | O_ACCMODE, O_TRUNC | O_RDONLY) },

	{ TRUNCATE, EACCES, "openat", BITS_ARE(2, O_TRUNC | O_ACCMODE, O_TRUNC | O_RDONLY) },
	/* What root makes setuid in the workspace gives root to anyone on the host. */
	{ SETUID, EPERM, "chmod", BITS_ARE(1, S_ISUID, S_ISUID) },
	{ SETUID, EPERM, "fchmod", BITS_ARE(1, S_ISUID, S_ISUID) },
	{ SETUID, EPERM, "fchmodat", BITS_ARE(2, S_ISUID, S_ISUID) },
	{ SETUID, EPERM, "creat", BITS_ARE(1, S_ISUID, S_ISUID) },
	{ SETUID, EPERM, "mknod", BITS_ARE(1, S_ISUID, S_ISUID) },
	{ SETUID, EPERM, "mknodat", BITS_ARE(2, S_ISUID, S_ISUID) },
};

static void check(int result, const char *what)
{
	if (result < 0) {
		fprintf(stderr, "make-filters: libseccomp refused %s (%d)\n", what, result);
		exit(1);
	}
}

static void deny(scmp_filter_ctx filter, int error, const char *name,
		 const struct scmp_arg_cmp *when)
{
	int call = seccomp_syscall_resolve_name(name);

	check(call == __NR_SCMP_ERROR ? -ENOSYS : 0, name);
	check(seccomp_rule_add_array(filter, SCMP_ACT_ERRNO((unsigned)error), call, when ? 1 : 0,
				     when),
	      name);
}

/* The mode counts only when a file is made; otherwise its register holds anything. */
static void deny_setuid_creation(scmp_filter_ctx filter, int call, unsigned flags_index)
{
	static const unsigned creating[] = { O_CREAT, O_TMPFILE };

	array_each(flag, creating)
		check(seccomp_rule_add(
			      filter, SCMP_ACT_ERRNO(EPERM), call, 2,
			      SCMP_CMP(flags_index, SCMP_CMP_MASKED_EQ, *flag, *flag),
			      SCMP_CMP(flags_index + 1, SCMP_CMP_MASKED_EQ, S_ISUID, S_ISUID)),
		      "open");
}

static void print_code(const struct sock_filter *code)
{
	printf("\t{ %#x, %u, %u, %#x },\n", code->code, code->jt, code->jf, code->k);
}

static void print_filter(const char *name, unsigned which)
{
	unsigned last_known = which == SETUID ? LAST_BEFORE_FCHMODAT2 : LAST_KNOWN_CALL;
	const struct sock_filter unknown_calls[] = {
		BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
		BPF_JUMP(BPF_JMP | BPF_JGT | BPF_K, last_known, 0, 2),
		BPF_JUMP(BPF_JMP | BPF_JGT | BPF_K, LAST_GENERIC_CALL, 1, 0),
		BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ERRNO | ENOSYS),
	};
	scmp_filter_ctx filter = seccomp_init(SCMP_ACT_ALLOW);
	int compiled = memfd_create("filter", MFD_CLOEXEC);
	struct sock_filter code;

	check(filter && compiled >= 0 ? 0 : -ENOMEM, "to start");
	check(seccomp_attr_set(filter, SCMP_FLTATR_ACT_BADARCH, SCMP_ACT_ERRNO(ENOSYS)),
	      "an action");
	check(seccomp_attr_set(filter, SCMP_FLTATR_CTL_OPTIMIZE, 2), "a binary tree");
	if (seccomp_arch_native() == SCMP_ARCH_X86_64)
		check(seccomp_arch_add(filter, SCMP_ARCH_X86), "32-bit programs");
	array_each(group, denied)
		for (const char *const *call = group->names; *call && group->filters & which;
		     call++)
			deny(filter, group->error, *call, NULL);
	array_each(rule, denied_when)
		if (rule->filters & which)
			deny(filter, rule->error, rule->name, &rule->when);
	if (which == SETUID) {
		deny_setuid_creation(filter, SCMP_SYS(open), 1);
		deny_setuid_creation(filter, SCMP_SYS(openat), 2);
	}
	check(seccomp_export_bpf(filter, compiled), "to compile");

	printf("static const struct sock_filter %s[] = {\n", name);
	array_each(first, unknown_calls)
		print_code(first);
	lseek(compiled, 0, SEEK_SET);
	while (read(compiled, &code, sizeof(code)) == sizeof(code))
		print_code(&code);
	puts("};");
	close(compiled);
	seccomp_release(filter);
}

int main(void)
{
	puts("/* Made by make_filters.c. */");
	print_filter("filter_mapped", MAPPED);
	print_filter("filter_degraded", DEGRADED);
	print_filter("filter_truncate", TRUNCATE);
	print_filter("filter_unmapped", UNMAPPED);
	print_filter("filter_openat2", OPENAT2);
	print_filter("filter_setuid", SETUID);
	return fflush(stdout) == 0 ? 0 : 1;
}
