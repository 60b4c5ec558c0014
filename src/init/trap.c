/* Seccomp's user notification. The caller of a trapped call is not trusted. */
#include "init/trap.h"

#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/uio.h>

#include "base/filter.h"
#include "base/scope.h"

#ifndef SECCOMP_FILTER_FLAG_WAIT_KILLABLE_RECV
#define SECCOMP_FILTER_FLAG_WAIT_KILLABLE_RECV (1UL << 5)
#endif
#ifndef SECCOMP_IOCTL_NOTIF_SET_FLAGS
#define SECCOMP_IOCTL_NOTIF_SET_FLAGS SECCOMP_IOW(4, __u64)
#define SECCOMP_USER_NOTIF_FD_SYNC_WAKE_UP 1UL
#endif

#define SMALLEST_PAGE 4096

static struct sock_filter *compile_rule(const struct trap_rule *rule, struct sock_filter *next)
{
	*next++ = FILTER_SKIP(BPF_JEQ, (uint32_t)rule->call, 0, rule->bits ? 4 : 1);
	if (rule->bits) {
		*next++ = FILTER_LOAD_INT(rule->argument);
		*next++ = FILTER_SKIP(BPF_JSET, rule->bits, 1, 0);
		*next++ = FILTER_RETURN(SECCOMP_RET_ALLOW);
	}
	*next++ = FILTER_RETURN(SECCOMP_RET_USER_NOTIF);
	return next;
}

int trap_listen(const struct sock_filter *code, size_t len, unsigned long flags)
{
	struct sock_fprog program = { (unsigned short)len, (struct sock_filter *)code };

	flags |= SECCOMP_FILTER_FLAG_NEW_LISTENER | SECCOMP_FILTER_FLAG_SPEC_ALLOW;

	int listener = (int)syscall(SYS_seccomp, SECCOMP_SET_MODE_FILTER, flags, &program);
	/* From Linux 6.6, the two sides can hand one CPU back and forth. */
	if (listener >= 0)
		ioctl(listener, SECCOMP_IOCTL_NOTIF_SET_FLAGS, SECCOMP_USER_NOTIF_FD_SYNC_WAKE_UP);
	return listener;
}

int trap_install(const struct trap_rule *rules, size_t count)
{
	struct sock_filter code[5 * TRAP_RULES_MAX + 5], *next = code;

	errno = E2BIG;
	if (count > TRAP_RULES_MAX)
		return -1;
	*next++ = FILTER_LOAD(offsetof(struct seccomp_data, arch));
	*next++ = FILTER_SKIP(BPF_JEQ, FILTER_NATIVE_ARCH, 1, 0);
	*next++ = FILTER_RETURN(SECCOMP_RET_ALLOW);
	*next++ = FILTER_LOAD(offsetof(struct seccomp_data, nr));
	for (size_t i = 0; i < count; i++)
		next = compile_rule(&rules[i], next);
	*next++ = FILTER_RETURN(SECCOMP_RET_ALLOW);

	size_t len = (size_t)(next - code);
	/* From Linux 5.19, a signal that is handled does not interrupt a call that was received. */
	int listener = trap_listen(code, len, SECCOMP_FILTER_FLAG_WAIT_KILLABLE_RECV);
	return listener < 0 && errno == EINVAL ? trap_listen(code, len, 0) : listener;
}

/* The request's number holds the size of the structure, so the kernel need not be asked for it. */
int trap_receive(struct trap *trap)
{
	memset(&trap->call, 0, sizeof(trap->call));
	return ioctl(trap->listener, SECCOMP_IOCTL_NOTIF_RECV, &trap->call);
}

bool trap_is_waiting(const struct trap *trap)
{
	return ioctl(trap->listener, SECCOMP_IOCTL_NOTIF_ID_VALID, &trap->call.id) == 0;
}

int trap_read(const struct trap *trap, uint64_t address, void *bytes, size_t len)
{
	/* NOLINTNEXTLINE(performance-no-int-to-ptr): it is an address in another process */
	struct iovec ours = { bytes, len }, theirs = { (void *)(uintptr_t)address, len };
	ssize_t got = process_vm_readv((pid_t)trap->call.pid, &ours, 1, &theirs, 1, 0);

	if (got < 0 || !trap_is_waiting(trap))
		return -1;
	errno = EFAULT;
	return (size_t)got == len ? 0 : -1;
}

int trap_write(const struct trap *trap, uint64_t address, const void *bytes, size_t len)
{
	/* NOLINTNEXTLINE(performance-no-int-to-ptr): it is an address in another process */
	struct iovec ours = { (void *)bytes, len }, theirs = { (void *)(uintptr_t)address, len };
	ssize_t put = trap_is_waiting(trap)
			      ? process_vm_writev((pid_t)trap->call.pid, &ours, 1, &theirs, 1, 0)
			      : -1;

	if (put < 0)
		return -1;
	errno = EFAULT;
	return (size_t)put == len ? 0 : -1;
}

/* A page at a time, as the one after the string may not exist. */
int trap_read_path(const struct trap *trap, uint64_t address, char path[PATH_MAX])
{
	for (size_t done = 0, len; done < PATH_MAX; done += len) {
		len = SMALLEST_PAGE - (address + done) % SMALLEST_PAGE;
		len = len < PATH_MAX - done ? len : PATH_MAX - done;
		if (trap_read(trap, address + done, path + done, len) < 0)
			return -1;
		if (memchr(path + done, '\0', len))
			return 0;
	}
	errno = ENAMETOOLONG;
	return -1;
}

static int open_in_proc(const struct trap *trap, const char *name, int flags)
{
	char path[64];

	snprintf(path, sizeof(path), "/proc/%u/%s", trap->call.pid, name);
	autoclose int fd = open(path, flags | O_CLOEXEC);
	return fd < 0 || !trap_is_waiting(trap) ? -1 : move_fd(&fd);
}

int trap_open_descriptor(const struct trap *trap, int fd)
{
	char name[24];

	snprintf(name, sizeof(name), "fd/%d", fd);
	return open_in_proc(trap, fd == AT_FDCWD ? "cwd" : name, O_PATH);
}

bool trap_caller_is(const struct trap *trap, const char *name)
{
	autoclose int fd = open_in_proc(trap, "comm", O_RDONLY);
	size_t len = strlen(name);
	char line[32];

	return fd >= 0 && read(fd, line, sizeof(line)) == (ssize_t)len + 1 &&
	       memcmp(line, name, len) == 0;
}

int trap_add_descriptor(const struct trap *trap, int fd, int number, bool close_on_exec)
{
	struct seccomp_notif_addfd request = {
		.id = trap->call.id,
		.flags = number < 0 ? 0 : (uint32_t)SECCOMP_ADDFD_FLAG_SETFD,
		.srcfd = (uint32_t)fd,
		.newfd = number < 0 ? 0 : (uint32_t)number,
		.newfd_flags = close_on_exec ? O_CLOEXEC : 0,
	};

	return ioctl(trap->listener, SECCOMP_IOCTL_NOTIF_ADDFD, &request);
}

int trap_answer_descriptor(const struct trap *trap, int fd, bool close_on_exec)
{
	struct seccomp_notif_addfd request = { .id = trap->call.id,
					       .flags = SECCOMP_ADDFD_FLAG_SEND,
					       .srcfd = (uint32_t)fd,
					       .newfd_flags = close_on_exec ? O_CLOEXEC : 0 };
	int number = ioctl(trap->listener, SECCOMP_IOCTL_NOTIF_ADDFD, &request);

	if (number >= 0 || errno != EINVAL)
		return number;
	/* Before Linux 5.14 it takes two steps, and a signal between them leaks the descriptor. */
	number = trap_add_descriptor(trap, fd, -1, close_on_exec);
	if (number >= 0)
		trap_answer(trap->listener, trap->call.id, number);
	return number;
}

/* It fails only if the call waits no more. */
static bool respond(int listener, struct seccomp_notif_resp response)
{
	return ioctl(listener, SECCOMP_IOCTL_NOTIF_SEND, &response) == 0;
}

bool trap_answer(int listener, uint64_t id, int64_t result)
{
	return respond(listener,
		       (struct seccomp_notif_resp){ .id = id,
						    .val = result < 0 ? 0 : result,
						    .error = result < 0 ? (int32_t)result : 0 });
}

void trap_continue(int listener, uint64_t id)
{
	respond(listener,
		(struct seccomp_notif_resp){ .id = id, .flags = SECCOMP_USER_NOTIF_FLAG_CONTINUE });
}
