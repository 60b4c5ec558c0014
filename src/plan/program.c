/* Runs the user's programs, which are trusted as long as no sandbox can have written them. */
#include "plan/program.h"

#include <poll.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/wait.h>

#include "base/clock.h"
#include "base/process.h"
#include "base/scope.h"
#include "plan/learn/lesson.h"

/* The cause comes last, after any warnings. */
#define COMPLAINT_MAX_BYTES 1200
#define CONVERSATION_ERRORS_MAX_BYTES 65536

/* A view that shares nothing still knows where sandboxes can write, or could. */
struct outlook {
	struct workspace workspace;
	struct plan_request request;
	struct view view;
	struct lesson lesson;
};

static const struct lesson *look_around(struct arena *arena, const struct host *host)
{
	struct outlook *all = arena_alloc(arena, sizeof(*all));

	workspace_find(arena, host, &all->workspace);
	all->request = (struct plan_request){ .host = host, .workspace = &all->workspace };
	all->view = (struct view){ .arena = arena, .request = &all->request, .host = host };
	all->lesson = (struct lesson){ .view = &all->view, .arena = arena };
	return &all->lesson;
}

const char *program_find(struct arena *arena, const struct host *host, const char *name)
{
	struct resolved found;

	return lesson_find_program(look_around(arena, host), name, true, &found);
}

bool program_is_trusted(const struct host *host, const char *path)
{
	autoarena struct arena arena = { 0 };
	struct resolved found;

	return path_resolve(&arena, path, &found) == 0 &&
	       !written_ever(look_around(&arena, host)->view, &found);
}

const char *program_settings_doubt(struct arena *arena, const struct host *host, const char *path)
{
	struct resolved found;

	if (path_resolve(arena, path, &found) < 0)
		return NULL;
	return written_doubt(look_around(arena, host)->view, &found);
}

const char *program_link_doubt(struct arena *arena, const struct host *host,
			       const struct resolved *found)
{
	return found->links.len ? written_link_doubt(look_around(arena, host)->view, found) : NULL;
}

strings program_environment(struct arena *arena, const struct host *host)
{
	return lesson_environment(look_around(arena, host));
}

static bool ends_by(pid_t pid, uint64_t deadline_ms)
{
	autoclose int pidfd = (int)syscall(SYS_pidfd_open, pid, 0);
	struct pollfd watch = { .fd = pidfd, .events = POLLIN };

	return pidfd < 0 || TEMP_FAILURE_RETRY(poll(&watch, 1, clock_wait_ms(deadline_ms))) != 0;
}

static int await(const struct program *program, struct err *err)
{
	pid_t pid = program->pid;
	bool late = program->timeout_ms && !ends_by(pid, program->started_ms + program->timeout_ms);
	int status;

	if (late)
		kill(program->shares_signals ? pid : -pid, SIGKILL);
	if (TEMP_FAILURE_RETRY(waitpid(pid, &status, 0)) < 0)
		return fail(err, errno, "wait for %s", program->path);
	if (late)
		return fail(err, 0, "%s gave no answer in %llu s", program->path,
			    (unsigned long long)program->timeout_ms / 1000);
	if (WIFSIGNALED(status))
		return fail(err, 0, "%s was ended by signal %d", program->path, WTERMSIG(status));
	return WEXITSTATUS(status);
}

/* As one line. */
static void quote_complaint(int errors, int status, struct err *err)
{
	char text[COMPLAINT_MAX_BYTES + 1] = { 0 };
	off_t size = lseek(errors, 0, SEEK_CUR);
	off_t from = size > COMPLAINT_MAX_BYTES ? size - COMPLAINT_MAX_BYTES : 0;

	if (pread(errors, text, COMPLAINT_MAX_BYTES, from) <= 0 || !*text_trim_end(text)) {
		err_set(err, 0, "it failed with status %d", status);
		return;
	}
	for (char *end = text; (end = strchr(end, '\n'));)
		*end = ' ';
	err_set(err, 0, "%s%s", from ? TEXT_CUT_MARK : "", text);
}

/* On success `program` has taken `errors`. */
static int launch(const struct program_call *call, int input, int output, int *errors,
		  struct program *program, struct err *err)
{
	pid_t pid = process_start(&(struct process_setup){
		.argv = call->argv,
		.env = call->env.items,
		.stdio = { input, output, call->shares_stderr ? PROCESS_OURS : *errors },
		.in_root = true,
		.own_session = !call->shares_signals,
		.afresh = true });

	if (pid < 0)
		return fail(err, errno, "start %s", call->argv[0]);
	*program = (struct program){ .path = call->argv[0],
				     .pid = pid,
				     .output = -1,
				     .errors = move_fd(errors),
				     .timeout_ms = call->timeout_ms,
				     .started_ms = clock_now_ms(),
				     .shares_signals = call->shares_signals };
	return 0;
}

static int open_input(struct bytes text)
{
	if (!text.len)
		return open("/dev/null", O_RDONLY | O_CLOEXEC);

	autoclose int fd = memfd_create("stdin", MFD_CLOEXEC);
	if (fd < 0 || file_write_all(fd, text.data, text.len) < 0 || lseek(fd, 0, SEEK_SET) < 0)
		return -1;
	return move_fd(&fd);
}

int program_start(const struct program_call *call, struct program *program, struct err *err)
{
	autoclose int input = open_input(call->input);
	/* Not pipes, which a process that it leaves behind would hold open. */
	autoclose int said = memfd_create("stdout", MFD_CLOEXEC);
	autoclose int errors = memfd_create("stderr", MFD_CLOEXEC);

	if (input < 0 || said < 0 || errors < 0)
		return fail(err, errno, "make a file for the output of %s", call->argv[0]);
	if (launch(call, input, call->shown ? STDERR_FILENO : said, &errors, program, err) < 0)
		return -1;
	program->output = move_fd(&said);
	return 0;
}

int program_finish(struct arena *arena, struct program *program, struct bytes *output,
		   struct err *err)
{
	autoclose int said = move_fd(&program->output), errors = move_fd(&program->errors);
	int status = await(program, err);

	program->pid = 0;
	if (status < 0)
		return -1;
	if (output && (lseek(said, 0, SEEK_SET) < 0 ||
		       file_read_fd(arena, said, PROGRAM_OUTPUT_MAX_BYTES, output) < 0))
		return fail(err, errno, "read the output of %s", program->path);
	if (status)
		quote_complaint(errors, status, err);
	return status;
}

int program_run(struct arena *arena, const struct program_call *call, struct bytes *output,
		struct err *err)
{
	struct program program;

	if (program_start(call, &program, err) < 0)
		return -1;
	return program_finish(arena, &program, output, err);
}

int program_converse(const struct program_call *call, struct program *program, struct err *err)
{
	autoclose int errors = memfd_create("stderr", MFD_CLOEXEC | MFD_ALLOW_SEALING);
	int ends[2];

	if (errors < 0 || ftruncate(errors, CONVERSATION_ERRORS_MAX_BYTES) < 0 ||
	    fcntl(errors, F_ADD_SEALS, F_SEAL_GROW) < 0 ||
	    socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) < 0)
		return fail(err, errno, "make a socket for %s", call->argv[0]);

	autoclose int ours = ends[0], theirs = ends[1];
	if (launch(call, theirs, theirs, &errors, program, err) < 0)
		return -1;
	return move_fd(&ours);
}

int program_dismiss(struct program *program, uint64_t wait_ms, struct err *err)
{
	program->started_ms = clock_now_ms();
	program->timeout_ms = wait_ms ?: 1;
	return program_finish(NULL, program, NULL, err);
}
