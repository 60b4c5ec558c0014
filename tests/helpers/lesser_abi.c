/* Traces the program until it has asked, and changes the register that holds the answer. */
#include "lesser_abi.h"

#include <elf.h>
#include <fcntl.h>
#include <signal.h>
#include <stdbool.h>
#include <sys/prctl.h>
#include <sys/ptrace.h>
#include <sys/uio.h>
#include <sys/user.h>
#include <sys/wait.h>

#include "base/landlock.h"
#include "base/scope.h"

#ifdef __x86_64__
#define RESULT rax
#elif defined(__aarch64__)
#define RESULT regs[0]
#endif

#define AT_CALL (SIGTRAP | 0x80)

static void set_result(pid_t pid, uint64_t abi)
{
#ifdef RESULT
	struct user_regs_struct registers;
	struct iovec all = { &registers, sizeof(registers) };

	ptrace(PTRACE_GETREGSET, pid, NT_PRSTATUS, &all);
	registers.RESULT = abi;
	if (ptrace(PTRACE_SETREGSET, pid, NT_PRSTATUS, &all) == 0)
		return;
#endif
	(void)abi;
	kill(pid, SIGKILL);
}

static bool is_question(pid_t pid)
{
	struct __ptrace_syscall_info call;

	return ptrace(PTRACE_GET_SYSCALL_INFO, pid, sizeof(call), &call) > 0 &&
	       call.op == PTRACE_SYSCALL_INFO_ENTRY &&
	       call.entry.nr == SYS_landlock_create_ruleset &&
	       call.entry.args[2] == LANDLOCK_ASK_VERSION;
}

static void follow(pid_t pid, uint64_t abi)
{
	bool asked = false;
	int status;

	while (waitpid(pid, &status, __WALL) == pid && WIFSTOPPED(status)) {
		bool at_call = WSTOPSIG(status) == AT_CALL;

		if (at_call && asked) {
			set_result(pid, abi);
			ptrace(PTRACE_DETACH, pid, 0L, 0L);
			return;
		}
		asked = at_call && is_question(pid);
		ptrace(PTRACE_SYSCALL, pid, 0L, at_call || status >> 16 ? 0L : WSTOPSIG(status));
	}
}

/* The tracer is a grandchild, so that the program has no child that it did not make. */
int lesser_abi_tell_next(uint64_t abi)
{
	pid_t program = getpid();
	int ends[2];
	char word;

	prctl(PR_SET_PTRACER, PR_SET_PTRACER_ANY);
	if (pipe2(ends, O_CLOEXEC) < 0)
		return -1;

	pid_t child = fork();
	if (child == 0) {
		if (fork() == 0 && setsid() > 0 && close_range(0, 2, 0) == 0 &&
		    ptrace(PTRACE_SEIZE, program, 0L, (long)PTRACE_O_TRACESYSGOOD) == 0 &&
		    ptrace(PTRACE_INTERRUPT, program, 0L, 0L) == 0 && write(ends[1], "", 1) == 1)
			follow(program, abi);
		_exit(0);
	}
	close(ends[1]);

	autoclose int traced = ends[0];
	return child > 0 && waitpid(child, NULL, 0) == child && read(traced, &word, 1) == 1 ? 0
											    : -1;
}
