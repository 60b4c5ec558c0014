/*
 * A build-time program: prints the seccomp filters as C arrays, so that no helper needs a
 * library and a launch compiles nothing. The sandbox's filters name what is denied and stay small,
 * because the kernel's time to load one grows with its length. The others name what is allowed.
 */
#include <errno.h>
#include <fcntl.h>
#include <linux/filter.h>
#include <linux/ioprio.h>
#include <linux/seccomp.h>
#include <linux/sockios.h>
#include <netinet/in.h>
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

#ifdef __s390__
#define CLONE_FLAGS_INDEX 1
#else
#define CLONE_FLAGS_INDEX 0
#endif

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
	/* Where nothing is mediated, half of a pair could take or try the host's names with these.
	 */
	{ DEGRADED, EACCES, { "bind", "connect" } },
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
	{ BOTH, EPERM, "clone", BITS_ARE(CLONE_FLAGS_INDEX, CLONE_NEWUSER, CLONE_NEWUSER) },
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
	/* Once the supervisor's listener is gone, a new one could let its calls through. */
	{ DEGRADED, EBUSY, "seccomp",
	  BITS_ARE(1, SECCOMP_FILTER_FLAG_NEW_LISTENER, SECCOMP_FILTER_FLAG_NEW_LISTENER) },
	/* A limit can cripple or kill another process, the supervisor included. The mediator
	   lets through those for the sandbox's own. */
	{ MAPPED, EPERM, "prlimit64", INT_IS(0, 1) },
	{ DEGRADED, EPERM, "prlimit64", { 0, SCMP_CMP_NE, 0, 0 } },
	{ DEGRADED, EPERM, "setpriority", { 0, SCMP_CMP_NE, PRIO_PROCESS, 0 } },
	{ DEGRADED, EPERM, "setpriority", { 1, SCMP_CMP_NE, 0, 0 } },
	{ DEGRADED, EPERM, "sched_setscheduler", { 0, SCMP_CMP_NE, 0, 0 } },
	{ DEGRADED, EPERM, "sched_setattr", { 0, SCMP_CMP_NE, 0, 0 } },
	{ DEGRADED, EPERM, "sched_setparam", { 0, SCMP_CMP_NE, 0, 0 } },
	{ DEGRADED, EPERM, "sched_setaffinity", { 0, SCMP_CMP_NE, 0, 0 } },
	{ DEGRADED, EPERM, "ioprio_set", { 0, SCMP_CMP_NE, IOPRIO_WHO_PROCESS, 0 } },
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

/* All others answer ENOSYS, which name services take more calmly than a signal. */
/* clang-format off */
static const char *const gate_calls[] = {
	"accept4", "access", "bind", "brk", "clock_getres", "clock_gettime", "clock_gettime64",
	"clock_nanosleep", "close", "connect", "epoll_create1", "epoll_ctl", "epoll_pwait",
	"epoll_pwait2", "epoll_wait", "exit", "exit_group", "faccessat", "faccessat2", "fcntl",
	"fcntl64", "fstat", "fstat64", "fstatat64", "fstatfs", "futex", "futex_time64",
	"getdents64", "getegid", "getegid32", "geteuid", "geteuid32", "getgid", "getgid32",
	"getpeername", "getpid", "getrandom", "getsockname", "getsockopt", "gettid", "gettimeofday",
	"getuid", "getuid32", "_llseek", "lseek", "madvise", "mmap", "mmap2", "mprotect", "mremap",
	"munmap", "newfstatat", "pipe2", "poll", "ppoll", "ppoll_time64", "pread64", "read",
	"readlink", "readlinkat", "readv", "recv", "recvfrom", "recvmsg", "restart_syscall", "rseq",
	"rt_sigaction", "rt_sigprocmask", "rt_sigreturn", "sched_getaffinity", "sched_yield",
	"send", "sendmmsg", "sendmsg", "sendto", "set_robust_list", "setsockopt", "shutdown",
	"sigaltstack", "splice", "stat", "stat64", "statx", "sysinfo", "time", "uname", "write",
	"writev",
};

/* For hutch-image's children: those that only turn input into output, and those with layers. */
static const char *const stream_calls[] = {
	"brk", "clock_gettime", "clock_gettime64", "close", "exit", "exit_group", "fstat",
	"fstat64", "fstatat64", "futex", "getpid", "getrandom", "gettid", "_llseek", "lseek",
	"madvise", "mmap", "mmap2", "mprotect", "mremap", "munmap", "newfstatat", "read",
	"restart_syscall", "rt_sigprocmask", "rt_sigreturn", "sigaltstack", "statx", "write", NULL,
};
static const char *const layer_calls[] = {
	"fchmod", "fgetxattr", "fsetxattr", "ftruncate", "ftruncate64",
	"getdents64", "linkat", "mkdirat", "mknodat", "openat", "openat2", "readlinkat",
	"symlinkat", "sync_file_range", "unlinkat", "utimensat", "utimensat_time64", NULL,
};

/* With stream_calls. None of them makes a socket or opens a file. */
static const char *const ferry_calls[] = {
	"epoll_create1", "epoll_ctl", "epoll_pwait", "epoll_wait", "getsockopt", "pipe2", "poll",
	"ppoll", "ppoll_time64", "pread64", "recvmsg", "shutdown", "splice", "tee", "writev", NULL,
};
/* clang-format on */

struct call_when {
	const char *name;
	struct scmp_arg_cmp when;
};

static const struct call_when ferry_calls_when[] = {
	{ "ioctl", INT_IS(1, FIONREAD) },
	{ "ioctl", INT_IS(1, SIOCOUTQNSD) },
	/* That flag would connect a TCP socket anew, to any address. */
	{ "sendmsg", BITS_ARE(2, MSG_FASTOPEN, 0) },
	{ "setsockopt", INT_IS(1, SOL_SOCKET) },
	{ "setsockopt", INT_IS(1, IPPROTO_TCP) },
};

static const struct call_when gate_calls_when[] = {
	{ "clone", BITS_ARE(CLONE_FLAGS_INDEX, CLONE_THREAD, CLONE_THREAD) },
	{ "ioctl", INT_IS(1, FIONREAD) },
	{ "ioctl", INT_IS(1, SIOCOUTQ) },
	{ "ioctl", INT_IS(1, SIOCOUTQNSD) },
	{ "open", BITS_ARE(1, O_ACCMODE | O_CREAT | O_TRUNC, O_RDONLY) },
	{ "openat", BITS_ARE(2, O_ACCMODE | O_CREAT | O_TRUNC, O_RDONLY) },
	{ "socket", INT_IS(0, AF_INET) },
	{ "socket", INT_IS(0, AF_INET6) },
	{ "socket", INT_IS(0, AF_NETLINK) },
	{ "socket", INT_IS(0, AF_UNIX) },
};

static void check(int result, const char *what)
{
	if (result < 0) {
		fprintf(stderr, "make-filters: libseccomp refused %s (%d)\n", what, result);
		exit(1);
	}
}

static void add_rule(scmp_filter_ctx filter, uint32_t action, const char *name,
		     const struct scmp_arg_cmp *when)
{
	int call = seccomp_syscall_resolve_name(name);

	check(call == __NR_SCMP_ERROR ? -ENOSYS : 0, name);
	check(seccomp_rule_add_array(filter, action, call, when ? 1 : 0, when), name);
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

static scmp_filter_ctx new_filter(uint32_t otherwise)
{
	scmp_filter_ctx filter = seccomp_init(otherwise);

	check(filter ? 0 : -ENOMEM, "to start");
	check(seccomp_attr_set(filter, SCMP_FLTATR_ACT_BADARCH, SCMP_ACT_ERRNO(ENOSYS)),
	      "an action");
	check(seccomp_attr_set(filter, SCMP_FLTATR_CTL_OPTIMIZE, 2), "a binary tree");
	return filter;
}

static void print_compiled(const char *name, scmp_filter_ctx filter, unsigned last_known)
{
	const struct sock_filter unknown_calls[] = {
		BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
		BPF_JUMP(BPF_JMP | BPF_JGT | BPF_K, last_known, 0, 2),
		BPF_JUMP(BPF_JMP | BPF_JGT | BPF_K, LAST_GENERIC_CALL, 1, 0),
		BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ERRNO | ENOSYS),
	};
	int compiled = memfd_create("filter", MFD_CLOEXEC);
	struct sock_filter code;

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

static void print_filter(const char *name, unsigned which)
{
	scmp_filter_ctx filter = new_filter(SCMP_ACT_ALLOW);

	if (seccomp_arch_native() == SCMP_ARCH_X86_64)
		check(seccomp_arch_add(filter, SCMP_ARCH_X86), "32-bit programs");
	array_each(group, denied)
		for (const char *const *call = group->names; *call && group->filters & which;
		     call++)
			add_rule(filter, SCMP_ACT_ERRNO((unsigned)group->error), *call, NULL);
	array_each(rule, denied_when)
		if (rule->filters & which)
			add_rule(filter, SCMP_ACT_ERRNO((unsigned)rule->error), rule->name,
				 &rule->when);
	if (which == SETUID) {
		deny_setuid_creation(filter, SCMP_SYS(open), 1);
		deny_setuid_creation(filter, SCMP_SYS(openat), 2);
	}
	print_compiled(name, filter, which == SETUID ? LAST_BEFORE_FCHMODAT2 : LAST_KNOWN_CALL);
}

static void print_gate_filter(void)
{
	scmp_filter_ctx filter = new_filter(SCMP_ACT_ERRNO(ENOSYS));

	array_each(call, gate_calls)
		add_rule(filter, SCMP_ACT_ALLOW, *call, NULL);
	array_each(rule, gate_calls_when)
		add_rule(filter, SCMP_ACT_ALLOW, rule->name, &rule->when);
	print_compiled("filter_gate", filter, LAST_KNOWN_CALL);
}

static void allow_fcntl(scmp_filter_ctx filter, unsigned command)
{
	const struct scmp_arg_cmp when = INT_IS(1, command);

	add_rule(filter, SCMP_ACT_ALLOW, "fcntl", &when);
	add_rule(filter, SCMP_ACT_ALLOW, "fcntl64", &when);
}

static scmp_filter_ctx new_stream_filter(const char *const *more_calls)
{
	scmp_filter_ctx filter = new_filter(SCMP_ACT_ERRNO(ENOSYS));

	for (const char *const *call = stream_calls; *call; call++)
		add_rule(filter, SCMP_ACT_ALLOW, *call, NULL);
	for (const char *const *call = more_calls; call && *call; call++)
		add_rule(filter, SCMP_ACT_ALLOW, *call, NULL);
	return filter;
}

static void print_ferry_filter(void)
{
	scmp_filter_ctx filter = new_stream_filter(ferry_calls);

	array_each(rule, ferry_calls_when)
		add_rule(filter, SCMP_ACT_ALLOW, rule->name, &rule->when);
	allow_fcntl(filter, F_GETFL);
	allow_fcntl(filter, F_SETFL);
	print_compiled("filter_ferry", filter, LAST_KNOWN_CALL);
}

static void print_image_filter(const char *name, const char *const *more_calls)
{
	scmp_filter_ctx filter = new_stream_filter(more_calls);

	/* fdopendir() needs these two. Others could aim a signal at any process. */
	allow_fcntl(filter, F_GETFL);
	allow_fcntl(filter, F_SETFD);
	print_compiled(name, filter, LAST_KNOWN_CALL);
}

int main(void)
{
	puts("/* Made by make_filters.c. */");
	printf("#define FILTER_NATIVE_ARCH %#xU\n", seccomp_arch_native());
	print_filter("filter_mapped", MAPPED);
	print_filter("filter_degraded", DEGRADED);
	print_filter("filter_truncate", TRUNCATE);
	print_filter("filter_unmapped", UNMAPPED);
	print_filter("filter_openat2", OPENAT2);
	print_filter("filter_setuid", SETUID);
	print_gate_filter();
	print_ferry_filter();
	print_image_filter("filter_stream", NULL);
	print_image_filter("filter_layers", layer_calls);
	return fflush(stdout) == 0 ? 0 : 1;
}
