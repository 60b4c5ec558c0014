/* The ferry's seccomp filter, and its errands. */
#include "unit.h"

#include <fcntl.h>
#include <sys/ioctl.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/wait.h>

#include "base/arena.h"
#include "base/filter.h"
#include "base/scope.h"
#include "ferry/errand.h"

/* The errno of a call in a child, which has the filter if `confined`. */
static int outcome(bool confined, const long call[4])
{
	struct err err;
	int status;
	pid_t pid = fork();

	if (pid == 0) {
		if (confined && (prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) < 0 ||
				 load_filter(filter_ferry, ARRAY_LEN(filter_ferry), &err) < 0))
			_exit(255);
		_exit(syscall(call[0], call[1], call[2], call[3], 0L) < 0 ? errno : 0);
	}
	assert_int_equal(waitpid(pid, &status, 0), pid);
	assert_true(WIFEXITED(status));
	return WEXITSTATUS(status);
}

/* No argument names anything, so without the filter each fails in another way, or does nothing. */
static void the_filter_leaves_only_the_use_of_descriptors(void **state)
{
	const long refused[][4] = {
		{ SYS_openat, -1 },          { SYS_openat2, -1 },
		{ SYS_unlinkat, -1 },        { SYS_execve },
		{ SYS_socket, -1 },          { SYS_socketpair, -1 },
		{ SYS_connect, -1 },         { SYS_bind, -1 },
		{ SYS_sendto, -1 },          { SYS_sendmsg, -1, 0, MSG_FASTOPEN },
		{ SYS_kill, getpid(), 0 },   { SYS_prctl, -1 },
		{ SYS_fcntl, -1, F_SETOWN }, { SYS_ioctl, -1, FIOSETOWN },
	};
	const long allowed[][4] = {
		{ SYS_sendmsg, -1, (long)&(struct msghdr){ 0 }, MSG_NOSIGNAL },
		{ SYS_fcntl, -1, F_SETFL },
		{ SYS_ioctl, -1, FIONREAD },
	};

	array_each(call, refused) {
		assert_int_equal(outcome(true, *call), ENOSYS);
		assert_int_not_equal(outcome(false, *call), ENOSYS);
	}
	array_each(call, allowed)
		assert_int_equal(outcome(true, *call), EBADF);
}

static void an_errand_arrives_whole_and_ended_or_not_at_all(void **state)
{
	struct errand sent = { .words.type = ERRAND_TELL, .fds = { STDERR_FILENO }, .fd_count = 1 };
	autoerrand struct errand got = { 0 };
	int ends[2];

	assert_int_equal(socketpair(AF_UNIX, SOCK_STREAM, 0, ends), 0);
	memset(sent.words.cause.text, 'x', sizeof(sent.words.cause.text));
	assert_true(errand_send(ends[0], &sent) && errand_receive(ends[1], &got));
	assert_int_equal(got.fd_count, 1);
	assert_int_equal(strlen(got.words.cause.text), sizeof(got.words.cause.text) - 1);
	errand_close(&got);

	sent.fds[0] = -1;
	assert_true(errand_send(ends[0], &sent) && errand_receive(ends[1], &got));
	assert_int_equal(got.fd_count, 0);

	assert_int_equal(write(ends[0], &sent.words, 8), 8);
	assert_false(errand_receive(ends[1], &got));
	close(ends[0]);
	assert_false(errand_receive(ends[1], &got));
	close(ends[1]);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(the_filter_leaves_only_the_use_of_descriptors),
		cmocka_unit_test(an_errand_arrives_whole_and_ended_or_not_at_all),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
