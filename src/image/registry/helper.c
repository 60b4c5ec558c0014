/*
 * Runs a credential helper, which is the user's program and trusted. Nothing that a sandbox has
 * been able to write may choose it, be it, or lie on its PATH.
 */
#include "image/registry/helper.h"

#include <jansson.h>
#include <poll.h>
#include <signal.h>
#include <sys/wait.h>

#include "base/clock.h"
#include "base/process.h"
#include "base/scope.h"
#include "plan/learn/lesson.h"

/* Long enough to type the passphrase of a keyring. */
#define TIMEOUT_S 120
#define ANSWER_MAX_BYTES ((size_t)1 << 20)
#define NOT_FOUND "credentials not found"
#define IDENTITY_USER "<token>"

/* A pipe that holds all of a short text. */
static int pipe_of(const char *text)
{
	int ends[2];

	if (pipe2(ends, O_CLOEXEC) < 0)
		return -1;

	autoclose int input = ends[0];
	autoclose int output = ends[1];
	return file_write_all(output, text, strlen(text)) < 0 ? -1 : move_fd(&input);
}

/* It keeps the terminal and standard error, where it may prompt or say how to log in. */
static pid_t start(const char *program, const strings *env, const char *server, int output)
{
	const char *argv[] = { program, "get", NULL };
	autoclose int input = pipe_of(server);

	if (input < 0)
		return -1;
	return process_start(&(struct process_setup){ .argv = argv,
						      .env = env->items,
						      .stdio = { input, output, PROCESS_OURS },
						      .in_root = true });
}

/* Reads up to the end of a JSON object, since an agent that it started may keep the pipe open. */
static int read_answer(int fd, struct buf *text, json_t **answer, struct err *err)
{
	uint64_t deadline_ms = clock_now_ms() + (uint64_t)TIMEOUT_S * 1000;

	while (!*answer && text->len < ANSWER_MAX_BYTES) {
		struct pollfd watch = { .fd = fd, .events = POLLIN };

		if (TEMP_FAILURE_RETRY(poll(&watch, 1, clock_wait_ms(deadline_ms))) <= 0)
			return fail(err, 0, "it gave no answer in %d s", TIMEOUT_S);

		ssize_t got = read(fd, buf_reserve(text, 4096), 4096);
		buf_commit(text, got > 0 ? (size_t)got : 0);
		if (got <= 0)
			break;
		*answer = json_loadb(text->data, text->len, 0, NULL);
	}
	return 0;
}

static int take_login(struct arena *arena, const json_t *answer, const char *program,
		      struct credentials *credentials)
{
	const char *user = json_string_value(json_object_get(answer, "Username")) ?: "";
	const char *secret = json_string_value(json_object_get(answer, "Secret")) ?: "";

	if (!*secret)
		return 0;
	*credentials = (struct credentials){ .source = path_name(program) };
	if (text_equal(user, IDENTITY_USER)) {
		credentials->identity_token = arena_strdup(arena, secret);
	} else {
		credentials->user = arena_strdup(arena, user);
		credentials->password = arena_strdup(arena, secret);
	}
	return 1;
}

/* By the protocol a failure's output is its message. Any other output may hold the secret. */
static int explain(const char *output, int status, struct err *err)
{
	size_t len = strcspn(output, "\n");

	if (strstr(output, NOT_FOUND))
		return 0;
	if (status == 0 || strchr(output, '{'))
		return fail(err, 0, "its answer is not JSON");
	return fail(err, 0, "it failed%s%.*s", len ? ": " : "", len < 300 ? (int)len : 300, output);
}

static int run(const struct lesson *lesson, const char *program, const char *server,
	       struct credentials *credentials, struct err *err)
{
	strings env = lesson_environment(lesson);
	autobuf struct buf text = { 0 };
	json_auto_t *answer = NULL;
	int ends[2], status = 0;

	if (pipe2(ends, O_CLOEXEC) < 0)
		return fail(err, errno, "make a pipe");

	autoclose int output = ends[0];
	pid_t pid = start(program, &env, server, ends[1]);
	close_fd(&ends[1]);
	if (pid < 0)
		return fail(err, errno, "cannot start it");

	int result = read_answer(output, &text, &answer, err);
	close_fd(&output);
	if (result < 0)
		kill(pid, SIGKILL);
	waitpid(pid, &status, 0);
	if (result < 0)
		return -1;
	return answer ? take_login(lesson->arena, answer, program, credentials)
		      : explain(buf_text(&text), status, err);
}

static int find_and_run(const struct lesson *lesson, const struct helper_question *question,
			const char *name, struct credentials *credentials, struct err *err)
{
	struct resolved found;

	if (strchr(name, '/'))
		return fail(err, 0, "a helper's name cannot have a slash");
	if (path_resolve(lesson->arena, question->named_in, &found) < 0)
		return fail(err, errno, "find the file that names it");

	/* Some helpers hand a cloud's token to whichever server they are asked about. */
	const char *doubt = written_doubt(lesson->view, &found);
	if (doubt)
		return fail(err, 0, "it was not run, as this file is in doubt: %s", doubt);

	const char *program = lesson_find_program(lesson, name, true, &found);
	if (!program)
		return fail(err, 0,
			    "it is not on PATH, outside the places that a sandbox can write");
	return run(lesson, program, question->server, credentials, err);
}

int helper_ask(struct arena *arena, const struct host *host, const struct helper_question *question,
	       struct credentials *credentials, struct err *err)
{
	const char *name = arena_printf(arena, "docker-credential-%.100s", question->helper);
	struct workspace workspace;

	/* A view that shares nothing still knows where sandboxes can write, or could. */
	workspace_find(arena, host, &workspace);

	struct plan_request request = { .host = host, .workspace = &workspace };
	struct view view = { .arena = arena, .request = &request, .host = host };
	struct lesson lesson = { .view = &view, .arena = arena };
	int result = find_and_run(&lesson, question, name, credentials, err);

	return result < 0 ? fail_context(err, "%s", name) : result;
}
