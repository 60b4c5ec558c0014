/* The memory of a real caller, whose call a signal ends at the worst moment. */
#include "unit.h"

#include <signal.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <sys/wait.h>

#include "base/filter.h"
#include "base/scope.h"
#include "init/mediate/state.h"

static char argument[] = "meant";
/* The caller that the next read interrupts, and the pipe on which it tells that it has moved on. */
static pid_t victim;
static int moved_on[2];

/* In place of the C library's. */
/* NOLINTNEXTLINE(readability-inconsistent-declaration-parameter-name): its names are reserved */
ssize_t preadv(int fd, const struct iovec *parts, int count, off_t offset)
{
	char byte;

	if (victim && (kill(victim, SIGUSR1) < 0 || read(moved_on[0], &byte, 1) != 1))
		return -1;
	return count == 1 ? pread(fd, parts->iov_base, parts->iov_len, offset) : -1;
}

static void ignore(int signal)
{
}

static _Noreturn void call_and_move_on(void)
{
	prctl(PR_SET_PDEATHSIG, SIGKILL);
	sigaction(SIGUSR1, &(struct sigaction){ .sa_handler = ignore }, NULL);
	syscall(SYS_acct, argument);
	memcpy(argument, "stale", sizeof(argument));
	if (write(moved_on[1], "", 1) == 1)
		pause();
	_exit(1);
}

static void what_was_read_after_a_signal_is_not_used(void **state)
{
	const struct sock_filter code[] = {
		FILTER_LOAD(offsetof(struct seccomp_data, nr)),
		FILTER_SKIP(BPF_JEQ, SYS_acct, 0, 1),
		FILTER_RETURN(SECCOMP_RET_USER_NOTIF),
		FILTER_RETURN(SECCOMP_RET_ALLOW),
	};
	static struct mediator mediator = { .callers.through_proc = true };
	char seen[sizeof(argument)];

	assert_int_equal(pipe(moved_on), 0);
	assert_int_equal(prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0), 0);

	struct call call = { &mediator, .trap.listener = trap_listen(code, ARRAY_LEN(code), 0) };
	assert_true(call.trap.listener >= 0);

	pid_t child = fork();
	assert_true(child >= 0);
	if (child == 0)
		call_and_move_on();
	assert_int_equal(trap_receive(&call.trap), 0);
	assert_int_equal(caller_read(&call, call_arg(&call, 0), seen, sizeof(seen)), 0);
	assert_string_equal(seen, "meant");
	victim = child;
	assert_int_equal(caller_read(&call, call_arg(&call, 0), seen, sizeof(seen)), -EINTR);
	assert_int_equal(caller_write(&call, call_arg(&call, 0), seen, sizeof(seen)), -EINTR);
	kill(child, SIGKILL);
	waitpid(child, NULL, 0);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(what_was_read_after_a_signal_is_not_used),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
