/* What a started program inherits, as that program tells it. */
#include "unit.h"

#include <signal.h>
#include <sys/mman.h>
#include <sys/wait.h>

#include "base/file.h"
#include "base/process.h"
#include "base/scope.h"
#include "base/text.h"

static const char *output_of(struct arena *arena, struct process_setup setup)
{
	autoclose int output = memfd_create("output", MFD_CLOEXEC);
	struct bytes said;
	int status;

	setup.stdio[STDOUT_FILENO] = output;

	pid_t pid = process_start(&setup);
	assert_true(pid > 0);
	assert_int_equal(waitpid(pid, &status, 0), pid);
	assert_int_equal(status, 0);
	assert_int_equal(lseek(output, 0, SEEK_SET), 0);
	assert_int_equal(file_read_fd(arena, output, 65536, &said), 0);
	return text_trim_end(arena_copy(arena, said.data, said.len));
}

static const char *ask_shell(struct arena *arena, struct process_setup setup, const char *script)
{
	const char *argv[] = { "/bin/sh", "-c", script, NULL };

	setup.argv = argv;
	setup.stdio[STDIN_FILENO] = PROCESS_NULL;
	setup.stdio[STDERR_FILENO] = PROCESS_OURS;
	return output_of(arena, setup);
}

static void it_has_only_the_variables_that_it_is_given(void **state)
{
	autoarena struct arena arena = { 0 };
	struct process_setup env = { .path = "/usr/bin/env",
				     .argv = (const char *[]){ "env", NULL },
				     .stdio = { PROCESS_NULL, PROCESS_NULL, PROCESS_NULL } };

	assert_int_equal(setenv("OURS", "1", 1), 0);
	assert_string_equal(output_of(&arena, env), "");
	env.env = (const char *[]){ "GIVEN=1", NULL };
	assert_string_equal(output_of(&arena, env), "GIVEN=1");
}

static void directory_and_session_change_only_on_request(void **state)
{
	autoarena struct arena arena = { 0 };
	const char *script = "read -r _ _ _ _ _ session _ </proc/$$/stat; "
			     "echo $(pwd -P) $((session == $$))";

	assert_int_equal(chdir("/proc"), 0);
	assert_string_equal(ask_shell(&arena, (struct process_setup){ 0 }, script), "/proc 0");
	assert_string_equal(ask_shell(&arena, (struct process_setup){ .in_root = true }, script),
			    "/ 0");
	assert_string_equal(
		ask_shell(&arena, (struct process_setup){ .own_session = true }, script),
		"/proc 1");
}

static void a_fresh_start_keeps_the_extra_descriptor_and_no_other(void **state)
{
	autoarena struct arena arena = { 0 };
	autoclose int extra = open("/dev/zero", O_RDONLY | O_CLOEXEC);
	autoclose int left = dup2(extra, 40);
	const char *script = "echo $(readlink /proc/$$/fd/0 /proc/$$/fd/3 /proc/$$/fd/40)";

	assert_string_equal(ask_shell(&arena, (struct process_setup){ .extra = extra }, script),
			    "/dev/null /dev/zero /dev/zero");
	assert_string_equal(
		ask_shell(&arena, (struct process_setup){ .extra = extra, .afresh = true }, script),
		"/dev/null /dev/zero");
}

static void a_fresh_start_resets_the_signals(void **state)
{
	autoarena struct arena arena = { 0 };
	/* The last digit of each mask has the signals 1 to 4. */
	struct process_setup sed = { .argv = (const char *[]){ "/bin/sed", "-nE",
							       "s/^Sig(Blk|Ign):.*(.)$/\\2/p",
							       "/proc/self/status", NULL },
				     .stdio = { PROCESS_NULL, PROCESS_NULL, PROCESS_OURS } };
	sigset_t hangup;

	sigemptyset(&hangup);
	sigaddset(&hangup, SIGHUP);
	sigprocmask(SIG_SETMASK, &hangup, NULL);
	signal(SIGHUP, SIG_DFL);
	signal(SIGINT, SIG_DFL);
	signal(SIGQUIT, SIG_IGN);
	assert_string_equal(output_of(&arena, sed), "1\n4");
	sed.afresh = true;
	assert_string_equal(output_of(&arena, sed), "0\n0");
}

static void a_name_is_not_looked_for_on_path(void **state)
{
	const struct process_setup setup = { .argv = (const char *[]){ "true", NULL },
					     .env = (const char *[]){ "PATH=/bin", NULL },
					     .stdio = { PROCESS_NULL, PROCESS_NULL, PROCESS_NULL },
					     .in_root = true };

	assert_int_equal(process_start(&setup), -1);
	assert_int_equal(errno, ENOENT);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(it_has_only_the_variables_that_it_is_given),
		cmocka_unit_test(directory_and_session_change_only_on_request),
		cmocka_unit_test(a_fresh_start_keeps_the_extra_descriptor_and_no_other),
		cmocka_unit_test(a_fresh_start_resets_the_signals),
		cmocka_unit_test(a_name_is_not_looked_for_on_path),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
