/*
 * pretend QUIRK... -- COMMAND: runs a command on what seems a lesser host, under a seccomp filter.
 *
 *   no-userns       user namespaces cannot be created
 *   deny-userns     the same with AppArmor's error, as on Ubuntu 23.10
 *   no-capabilities they can, but give no capability, as on Ubuntu 24.04; this takes Landlock
 *   no-overlay      they can, but the kernel has no overlayfs
 *   no-mount        they can, but nothing can be mounted in them
 *   slow-mount      the first mount never returns; this takes a listener
 *   listener        another supervisor holds the one seccomp listener that a process can have
 *   no-peeking      the memory of other processes cannot be read, as under Yama 2
 *   no-process-vm   it can, but only through /proc, as in Docker before 23
 *   no-thread-pidfd only the first thread of a process has a pidfd, as before Linux 6.9
 *   no-tmpfile      the filesystem has no unnamed files
 *   deny-tmpfile    making one is denied
 *   no-nftables     the kernel has no netfilter
 *   landlock=N      Landlock has ABI N; 0 is none. With no-userns or no-mount only hutch itself
 *                   is told so, as the degraded launch needs the listener that it would take
 */
#include <errno.h>
#include <fcntl.h>
#include <linux/netlink.h>
#include <poll.h>
#include <sched.h>
#include <seccomp.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mount.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/landlock.h"
#include "base/scope.h"
#include "base/text.h"
#include "lesser_abi.h"

static void check(int result, const char *what)
{
	if (result < 0) {
		fprintf(stderr, "pretend: %s failed\n", what);
		exit(99);
	}
}

static int deny_process_vm(scmp_filter_ctx filter)
{
	return seccomp_rule_add(filter, SCMP_ACT_ERRNO(EPERM), SCMP_SYS(process_vm_readv), 0) |
	       seccomp_rule_add(filter, SCMP_ACT_ERRNO(EPERM), SCMP_SYS(process_vm_writev), 0);
}

/* The effect is the same: nothing can be mapped, as /proc is read-only, and nothing mounted. */
static int deny_capabilities(void)
{
	static const char *const writable[] = { "/dev", "/home", "/run", "/tmp", "/var" };
	struct landlock_handled handled = { .fs = LANDLOCK_WRITE_FILE | LANDLOCK_REFER };
	int ruleset = landlock_create(&handled);

	array_each(path, writable)
		check(landlock_add(ruleset, open(*path, O_PATH | O_CLOEXEC), handled.fs), *path);
	return prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) | landlock_enter(ruleset);
}

static int add_quirk(scmp_filter_ctx filter, const char *quirk, uint64_t *abi)
{
	struct scmp_arg_cmp userns = SCMP_A0(SCMP_CMP_MASKED_EQ, CLONE_NEWUSER, CLONE_NEWUSER);
	struct scmp_arg_cmp tmpfile = SCMP_A2(SCMP_CMP_MASKED_EQ, O_TMPFILE, O_TMPFILE);

	if (text_equal(quirk, "no-userns"))
		return seccomp_rule_add(filter, SCMP_ACT_ERRNO(EPERM), SCMP_SYS(clone), 1, userns) |
		       seccomp_rule_add(filter, SCMP_ACT_ERRNO(EPERM), SCMP_SYS(unshare), 1,
					userns);
	if (text_equal(quirk, "deny-userns"))
		return seccomp_rule_add(filter, SCMP_ACT_ERRNO(EACCES), SCMP_SYS(clone), 1, userns);
	if (text_equal(quirk, "no-capabilities"))
		return deny_capabilities();
	/* A filter cannot see the type, but hutch-init uses these flags for overlays alone. */
	if (text_equal(quirk, "no-overlay"))
		return seccomp_rule_add(filter, SCMP_ACT_ERRNO(ENODEV), SCMP_SYS(mount), 1,
					SCMP_A3(SCMP_CMP_EQ, MS_NOSUID | MS_NODEV));
	if (text_equal(quirk, "no-mount"))
		return seccomp_rule_add(filter, SCMP_ACT_ERRNO(EPERM), SCMP_SYS(mount), 0);
	if (text_equal(quirk, "slow-mount"))
		return seccomp_rule_add(filter, SCMP_ACT_NOTIFY, SCMP_SYS(mount), 0);
	if (text_equal(quirk, "listener"))
		return seccomp_rule_add(filter, SCMP_ACT_NOTIFY, SCMP_SYS(acct), 0);
	if (text_equal(quirk, "no-process-vm"))
		return deny_process_vm(filter);
	/* A filter cannot see paths, but hutch-init uses this call for /proc/PID/mem alone. */
	if (text_equal(quirk, "no-peeking"))
		return deny_process_vm(filter) |
		       seccomp_rule_add(filter, SCMP_ACT_ERRNO(EPERM), SCMP_SYS(preadv), 0);
	if (text_equal(quirk, "no-thread-pidfd"))
		return seccomp_rule_add(filter, SCMP_ACT_ERRNO(EINVAL), SCMP_SYS(pidfd_open), 1,
					SCMP_A1(SCMP_CMP_MASKED_EQ, O_EXCL, O_EXCL));
	if (text_equal(quirk, "no-tmpfile"))
		return seccomp_rule_add(filter, SCMP_ACT_ERRNO(EOPNOTSUPP), SCMP_SYS(openat), 1,
					tmpfile);
	if (text_equal(quirk, "deny-tmpfile"))
		return seccomp_rule_add(filter, SCMP_ACT_ERRNO(EACCES), SCMP_SYS(openat), 1,
					tmpfile);
	if (text_equal(quirk, "no-nftables"))
		return seccomp_rule_add(filter, SCMP_ACT_ERRNO(EPROTONOSUPPORT), SCMP_SYS(socket),
					2, SCMP_A0(SCMP_CMP_EQ, AF_NETLINK),
					SCMP_A2(SCMP_CMP_EQ, NETLINK_NETFILTER));
	if (!text_after(quirk, "landlock=") || !text_to_u64(text_after(quirk, "landlock="), abi))
		return -1;
	/* A lesser kernel cannot pass for a better one. */
	*abi = *abi < landlock_abi() ? *abi : landlock_abi();
	if (!*abi)
		return seccomp_rule_add(filter, SCMP_ACT_ERRNO(ENOSYS), SYS_landlock_create_ruleset,
					0);
	return 0;
}

static void answer(int listener, uint64_t abi)
{
	struct seccomp_notif *call;
	struct seccomp_notif_resp *reply;

	check(seccomp_notify_alloc(&call, &reply), "allocating");
	if (seccomp_notify_receive(listener, call) == 0 &&
	    call->data.nr == SYS_landlock_create_ruleset) {
		*reply = (struct seccomp_notif_resp){ .id = call->id, .val = (int64_t)abi };
		seccomp_notify_respond(listener, reply);
	}
	seccomp_notify_free(call, reply);
}

/*
 * The command keeps our pid, so that tests can signal it; a child answers for as long as it lives.
 */
static void start_answering(int listener, uint64_t abi)
{
	struct pollfd polls[] = { { listener, POLLIN, 0 },
				  { (int)syscall(SYS_pidfd_open, getpid(), 0), POLLIN, 0 } };
	pid_t child = fork();

	check(child, "fork");
	if (child > 0)
		return;
	setsid();
	close_range(0, 2, 0);
	while (poll(polls, 2, -1) > 0 && !polls[1].revents)
		answer(listener, abi);
	_exit(0);
}

int main(int argc, char **argv)
{
	scmp_filter_ctx filter = seccomp_init(SCMP_ACT_ALLOW);
	uint64_t abi = 0;
	bool degraded = false;
	int at = 1;

	for (; at < argc && !text_equal(argv[at], "--"); at++) {
		check(add_quirk(filter, argv[at], &abi), argv[at]);
		degraded |= text_equal(argv[at], "no-userns") || text_equal(argv[at], "no-mount");
	}
	if (abi)
		check(degraded ? lesser_abi_tell_next(abi)
			       : seccomp_rule_add(filter, SCMP_ACT_NOTIFY,
						  SYS_landlock_create_ruleset, 1,
						  SCMP_A2(SCMP_CMP_EQ, LANDLOCK_ASK_VERSION)),
		      "reporting the ABI");
	check(at + 1 < argc ? 0 : -1, "finding a command after --");
	check(seccomp_attr_set(filter, SCMP_FLTATR_ACT_BADARCH, SCMP_ACT_ALLOW), "32-bit programs");
	check(seccomp_load(filter), "loading the filter");
	if (seccomp_notify_fd(filter) >= 0)
		start_answering(seccomp_notify_fd(filter), abi);
	execvp(argv[at + 1], argv + at + 1);
	check(-1, argv[at + 1]);
}
