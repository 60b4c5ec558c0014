/*
 * Reaches into the caller. In a PID namespace without mounts, /proc is the host's and numbers
 * threads differently. An open directory there stays with its thread, so a cached one is right for
 * as long as it has entries.
 */
#include <stdio.h>
#include <sys/socket.h>
#include <sys/uio.h>

#include "base/file.h"
#include "base/scope.h"
#include "base/text.h"
#include "init/descendants.h"
#include "init/mediate/state.h"

#define THREADS_MAX ((size_t)1 << 20)
#define STATUS_MAX_BYTES ((size_t)1 << 20)

static int open_memory(int dir)
{
	return openat(dir, "mem", O_RDWR | O_CLOEXEC);
}

static int transfer(int memory, uint64_t address, struct iovec ours, bool writes)
{
	ssize_t done = (writes ? pwritev : preadv)(memory, &ours, 1, (off_t)address);

	return done == (ssize_t)ours.iov_len ? 0 : -EFAULT;
}

/*
 * The file stays with the memory that the thread had when it was opened. Once a signal has ended
 * the call, that place may hold anything, so what was read counts only if the call still waits.
 */
static int transfer_through_proc(const struct call *call, uint64_t address, struct iovec ours,
				 bool writes)
{
	const struct caller *caller = caller_find(call);
	autoclose int memory = caller ? open_memory(caller->dir) : -1;

	if (memory < 0)
		return errno == EMFILE ? -EMFILE : -EACCES;
	if (writes)
		return trap_is_waiting(&call->trap) ? transfer(memory, address, ours, true)
						    : -EINTR;
	return transfer(memory, address, ours, false) ?: trap_is_waiting(&call->trap) ? 0 : -EINTR;
}

bool callers_probe(struct callers *callers, pid_t spawner)
{
	static char unused; /* the spawner is a fork, so it has this address too */
	struct iovec byte = { &unused, 1 };
	char path[32];

	if (process_vm_readv(spawner, &byte, 1, &byte, 1, 0) == 1 &&
	    process_vm_writev(spawner, &byte, 1, &byte, 1, 0) == 1)
		return true;
	callers->through_proc = true;
	snprintf(path, sizeof(path), "/proc/%d", getpid() == 1 ? number_in_proc(spawner) : spawner);

	autoclose int dir = open(path, O_PATH | O_DIRECTORY | O_CLOEXEC), memory = open_memory(dir);
	return transfer(memory, (uintptr_t)&unused, byte, false) == 0 &&
	       transfer(memory, (uintptr_t)&unused, byte, true) == 0;
}

int caller_read(const struct call *call, uint64_t address, void *bytes, size_t len)
{
	if (call->mediator->callers.through_proc)
		return transfer_through_proc(call, address, (struct iovec){ bytes, len }, false);
	return trap_read(&call->trap, address, bytes, len) < 0 ? -errno : 0;
}

int caller_write(const struct call *call, uint64_t address, const void *bytes, size_t len)
{
	if (call->mediator->callers.through_proc)
		return transfer_through_proc(call, address, (struct iovec){ (void *)bytes, len },
					     true);
	return trap_write(&call->trap, address, bytes, len) < 0 ? -errno : 0;
}

int caller_write_sized(const struct call *call, uint64_t address, uint64_t len_address,
		       const void *bytes, size_t len)
{
	socklen_t room, whole = (socklen_t)len;
	int error = caller_read(call, len_address, &room, sizeof(room));

	if (error || room > INT_MAX)
		return error ?: -EINVAL;
	return caller_write(call, address, bytes, room < whole ? room : whole)
		       ?: caller_write(call, len_address, &whole, sizeof(whole));
}

/* The last of its numbers is ours, as a command can make no namespace. */
static pid_t own_number(pid_t process, const char *task)
{
	autoarena struct arena arena = { 0 };
	struct bytes status;

	if (file_read(&arena, AT_FDCWD,
		      arena_printf(&arena, "/proc/%d/task/%s/status", process, task),
		      STATUS_MAX_BYTES, &status) < 0)
		return 0;

	char *line = strstr(status.data, "\nNSpid:\t");
	if (!line)
		return 0;
	*strchrnul(line + 1, '\n') = '\0';
	return (pid_t)strtol(strrchr(line, '\t'), NULL, 10);
}

static pid_t search_process(pid_t process, pid_t thread)
{
	autoarena struct arena arena = { 0 };
	strings tasks = { 0 };

	dir_list(&arena, AT_FDCWD, arena_printf(&arena, "/proc/%d/task", process), THREADS_MAX,
		 &tasks);
	for (size_t i = tasks.len; i-- > 0;)
		if (own_number(process, tasks.items[i]) == thread)
			return (pid_t)strtol(tasks.items[i], NULL, 10);
	return 0;
}

/* Before Linux 6.9 only the first thread of a process has a pidfd. */
static pid_t search(struct callers *callers, pid_t thread)
{
	autoarena struct arena arena = { 0 };
	pid_t number = search_process(callers->last_process, thread);
	pid_list processes = number ? (pid_list){ 0 } : descendants_list(&arena);

	for (size_t i = processes.len; !number && i-- > 0;) {
		callers->last_process = processes.items[i];
		number = search_process(callers->last_process, thread);
	}
	return number;
}

const struct caller *caller_find(const struct call *call)
{
	struct callers *callers = &call->mediator->callers;
	pid_t thread = (pid_t)call->trap.call.pid;
	struct caller *caller = &callers->cached[thread % CALLERS_CACHED];
	char path[32];

	if (caller->thread == thread && faccessat(caller->dir, "fd", F_OK, 0) == 0)
		return caller;
	if (caller->thread)
		close(caller->dir);
	caller->thread = 0;
	caller->number = getpid() != 1 ? thread : number_in_proc(thread) ?: search(callers, thread);
	snprintf(path, sizeof(path), "/proc/%d", caller->number);

	autoclose int dir = open(path, O_PATH | O_DIRECTORY | O_CLOEXEC);
	if (dir < 0 || !trap_is_waiting(&call->trap))
		return NULL;
	caller->thread = thread;
	caller->dir = move_fd(&dir);
	return caller;
}

int caller_stat_fd(const struct call *call, int fd, struct stat *st)
{
	const struct caller *caller = caller_find(call);
	char path[32];

	if (!caller)
		return -EACCES;
	snprintf(path, sizeof(path), "fd/%d", fd);
	if (fstatat(caller->dir, path, st, 0) < 0)
		return errno == ENOENT ? -EBADF : -errno;
	return trap_is_waiting(&call->trap) ? 0 : -EINTR;
}

int caller_open_fd(const struct call *call, int fd)
{
	const struct caller *caller = caller_find(call);
	char path[32];

	if (!caller)
		return -EACCES;
	snprintf(path, sizeof(path), "fd/%d", fd);

	autoclose int opened =
		openat(caller->dir, fd == AT_FDCWD ? "cwd" : path, O_PATH | O_CLOEXEC);
	if (opened < 0)
		return errno == ENOENT ? -EBADF : -errno;
	return trap_is_waiting(&call->trap) ? move_fd(&opened) : -EINTR;
}
