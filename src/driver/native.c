/*
 * Clones into a user and a PID namespace and executes hutch-init, which makes the other namespaces
 * itself while the caller goes on to plan.
 */
#include "driver/native.h"

#include <poll.h>
#include <sched.h>
#include <signal.h>
#include <stdio.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#ifdef __SANITIZE_ADDRESS__
#include <sanitizer/asan_interface.h>
#endif

#include "base/capabilities.h"
#include "base/clock.h"
#include "base/cpu.h"
#include "base/file.h"
#include "base/landlock.h"
#include "base/scope.h"
#include "base/self.h"
#include "driver/cure.h"
#include "driver/select.h"
#include "driver/subid.h"
#include "wire/birth.h"

#define ABANDON_WAIT_MS 1000
#define CHILD_STACK_BYTES 32768

struct birth {
	enum native_mapping mapping;
	struct id_map map;
	unsigned landlock_abi;
	bool delegated; /* `program` is hutch-userns, which makes the namespaces in our place */
	int program, ours, theirs;
};

static int enter(const struct birth *birth, enum failure *failure, struct err *err)
{
	switch (birth->mapping) {
	case NATIVE_IDENTITY:
		return birth_settle(&birth->map, failure, err);
	case NATIVE_SUBORDINATE:
		return birth_await_word(birth->theirs, err) < 0 ? -1
								: birth_settle(NULL, failure, err);
	case NATIVE_UNMAPPED:
		/* The last chance: exec takes the capability that this needs. */
		capabilities_empty_bounding_set();
		return 0;
	default:
		return 0;
	}
}

static const char *name_of_launch(const struct birth *birth)
{
	if (birth->mapping <= NATIVE_SUBORDINATE)
		return "mapped";
	return birth->mapping == NATIVE_BARE && birth->landlock_abi < LANDLOCK_ABI_SCOPES
		       ? "unscoped"
		       : "degraded";
}

/* It gets no environment, and of the caller's descriptors at most stderr. */
static int execute(const struct birth *birth, const char *const *argv, struct err *err)
{
	char *const envp[] = { NULL };
	int null = open("/dev/null", O_RDWR | O_CLOEXEC);
	int moved = fcntl(birth->program, F_DUPFD_CLOEXEC, CHANNEL_FD + 1);

	/* AppArmor would take stderr from hutch-userns, and log that at every launch. */
	if (null < 0 || moved < 0 || dup2(null, STDIN_FILENO) < 0 ||
	    dup2(null, STDOUT_FILENO) < 0 || (birth->delegated && dup2(null, STDERR_FILENO) < 0) ||
	    dup2(birth->theirs, CHANNEL_FD) < 0 || fcntl(CHANNEL_FD, F_SETFD, 0) < 0 ||
	    close_range(CHANNEL_FD + 1, ~0U, CLOSE_RANGE_CLOEXEC) < 0)
		return fail(err, errno, "set up descriptors (hutch needs Linux 5.12)");
	fexecve(moved, (char *const *)argv, envp);
	return fail(err, errno, "execute %s", argv[0]);
}

static int execute_userns(const struct birth *birth, struct err *err)
{
	char uid[16], gid[16];
	const char *const argv[] = { "hutch-userns", birth->mapping == NATIVE_IDENTITY ? uid : NULL,
				     gid, NULL };

	snprintf(uid, sizeof(uid), "%u", birth->map.inner_uid);
	snprintf(gid, sizeof(gid), "%u", birth->map.inner_gid);
	return execute(birth, argv, err);
}

static int become_init(void *argument)
{
	const struct birth *birth = argument;
	const char *const argv[] = { "hutch-init", name_of_launch(birth), NULL };
	struct channel keeper = { .fd = birth->theirs };
	enum failure failure = FAILURE_HOST;
	struct err err;

	close(birth->ours);
	if (birth->delegated)
		execute_userns(birth, &err);
	else if (enter(birth, &failure, &err) == 0)
		execute(birth, argv, &err);
	channel_send_failure(&keeper, failure, &err);
	channel_close(&keeper);
	return 125;
}

/* clone3() is no choice, as container engines' filters refuse it. */
static pid_t start_child(struct birth *birth)
{
	/* Not on our own stack, where the guard against clashes would touch every page. */
	autofree char *stack = must_realloc(NULL, CHILD_STACK_BYTES);
	int flags = SIGCHLD;

	if (birth->mapping != NATIVE_BARE && !birth->delegated)
		flags |= CLONE_NEWUSER | CLONE_NEWPID;
	/* As in posix_spawn(), no memory is copied; unless the child must wait for us to map it. */
	if (birth->mapping != NATIVE_SUBORDINATE)
		flags |= CLONE_VM | CLONE_VFORK;
	pid_t pid = clone(become_init, stack + CHILD_STACK_BYTES, flags, birth);
#ifdef __SANITIZE_ADDRESS__
	ASAN_UNPOISON_MEMORY_REGION(stack,
				    CHILD_STACK_BYTES); /* the child's frames never returned */
#endif
	return pid;
}

static int open_program(const char *name, struct err *err)
{
	autoarena struct arena arena = { 0 };
	const char *path = self_helper(&arena, name);
	int program = path ? open(path, O_PATH | O_CLOEXEC) : -1;

	return program < 0 ? fail(err, 0, SELF_MISSING, name) : program;
}

static enum native_result not_started(enum native_mapping mapping, int error, struct err *err)
{
	/* Running short of processes or memory says nothing about namespaces. */
	if (mapping == NATIVE_BARE || error == EAGAIN || error == ENOMEM)
		return fail(err, error, "start hutch-init");
	err_set(err, error, "user namespaces cannot be created here");
	return NATIVE_NOT_CREATABLE;
}

/* So far `native` names hutch-userns, which tells of the child that it has made for us. */
static enum native_result adopt_child(enum native_mapping mapping, struct native *native,
				      struct err *err)
{
	struct message answer;

	if (!channel_wait(&native->channel, clock_now_ms() + LAUNCH_TIMEOUT_MS, &answer))
		return fail(err, 0, "hutch-userns gave no answer; install hutch again");
	if (answer.type == MESSAGE_FAILED)
		return fail(err, 0, "%.*s", (int)answer.len, answer.payload);
	if (answer.type != MESSAGE_DONE)
		return not_started(mapping, (int)answer.number, err);
	TEMP_FAILURE_RETRY(waitpid(native->pid, NULL, 0));
	native->pid = (pid_t)answer.number;
	return NATIVE_STARTED;
}

static enum native_result start(struct birth *birth, struct native *native, struct err *err)
{
	autoclose int program = open_program(birth->delegated ? "hutch-userns" : "hutch-init", err);
	int ends[2];

	if (program < 0)
		return NATIVE_ERROR;
	if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) < 0)
		return fail(err, errno, "make a channel");

	autoclose int ours = birth->ours = ends[0], theirs = birth->theirs = ends[1];
	birth->program = program;
	/* A plan can be longer than the socket holds, and its reader may be stuck. */
	setsockopt(ours, SOL_SOCKET, SO_SNDTIMEO,
		   &(struct timeval){ .tv_sec = LAUNCH_TIMEOUT_MS / 1000 }, sizeof(struct timeval));
	pid_t pid = start_child(birth);
	if (pid < 0)
		return not_started(birth->mapping, errno, err);
	close_fd(&theirs);
	/* Only the supervisor itself, which frees the one child that could inherit this. */
	if (birth->mapping != NATIVE_BARE && !birth->delegated) {
		cpu_send_away(pid);
		cpu_set_free(pid);
	}
	*native = (struct native){ .pid = pid, .channel.fd = move_fd(&ours) };
	return birth->delegated ? adopt_child(birth->mapping, native, err) : NATIVE_STARTED;
}

enum native_result native_start(const struct host *host, enum native_mapping mapping,
				const struct identity *identity, struct native *native,
				struct err *err)
{
	struct birth birth = {
		.mapping = mapping,
		.landlock_abi = host->landlock_abi,
		.map = { identity ? identity->uid : host->uid, host->uid,
			 identity ? identity->gid : host->gid, host->gid },
		/* The rule spares root. */
		.delegated = mapping <= NATIVE_SUBORDINATE && host->uid != 0 &&
			     cure_apparmor_restricts(),
	};
	bool subordinate = mapping == NATIVE_SUBORDINATE;
	struct subids subids;

	*native = (struct native){ .channel.fd = -1 };
	if (subordinate && subids_find(host, &subids, err) < 0)
		return NATIVE_ERROR;

	enum native_result result = start(&birth, native, err);
	if (result != NATIVE_STARTED || !(subordinate || birth.delegated))
		return result;
	if (subordinate && subids_map(host, &subids, native->pid, err) < 0)
		return NATIVE_ERROR;
	return send(native->channel.fd, "", 1, MSG_NOSIGNAL) == 1
		       ? NATIVE_STARTED
		       : fail(err, errno, "wake hutch-init");
}

int native_open_root(const struct native *native)
{
	char path[32];

	snprintf(path, sizeof(path), "/proc/%d/root", native->pid);
	return open(path, O_PATH | O_DIRECTORY | O_CLOEXEC);
}

int native_stop(struct native *native)
{
	int status = 0;

	if (!native->pid)
		return 0;
	channel_close(&native->channel);
	TEMP_FAILURE_RETRY(waitpid(native->pid, &status, 0));
	native->pid = 0;
	return WIFSIGNALED(status) ? 128 + WTERMSIG(status) : WEXITSTATUS(status);
}

void native_release(struct native *native)
{
	channel_close(&native->channel);
	native->pid = 0;
}

void native_abandon(struct native *native)
{
	if (!native->pid)
		return;

	autoclose int process = (int)syscall(SYS_pidfd_open, native->pid, 0);
	kill(native->pid, SIGKILL);
	channel_close(&native->channel);
	/* A process in a dead filesystem may not die for a long time. */
	if (process < 0 || poll(&(struct pollfd){ process, POLLIN, 0 }, 1, ABANDON_WAIT_MS) > 0)
		native_stop(native);
	native->pid = 0;
}
