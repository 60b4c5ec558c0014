/* Runs hutch-image, and reads the JSON with which it answers: "images", and perhaps an "error". */
#include "image/import.h"

#include <jansson.h>
#include <poll.h>
#include <signal.h>
#include <string.h>
#include <sys/wait.h>

#include "base/clock.h"
#include "base/file.h"
#include "base/process.h"
#include "base/scope.h"
#include "base/self.h"
#include "image/interrupt.h"
#include "image/layout.h"
#include "image/reference.h"
#include "image/store.h"

#define ANSWER_MAX_BYTES ((size_t)64 << 20)
#define CLEAR_UP_MS 10000

static void add_images(struct arena *arena, const json_t *list, imported_list *images)
{
	for (size_t i = 0; i < json_array_size(list); i++) {
		const json_t *item = json_array_get(list, i);
		const json_t *names = json_object_get(item, "names");
		const char *id = json_string_value(json_object_get(item, "id"));

		if (!id || !reference_is_digest(id))
			continue;

		struct imported image = { .id = arena_strdup(arena, id) };
		for (size_t j = 0; j < json_array_size(names); j++)
			vec_push(arena, &image.names,
				 arena_strdup(arena,
					      json_string_value(json_array_get(names, j)) ?: ""));
		vec_push(arena, images, image);
	}
}

static int read_answer(struct arena *arena, struct bytes text, int status, imported_list *images,
		       struct err *err)
{
	json_auto_t *answer = json_loadb(text.data, text.len, 0, NULL);
	const char *error = json_string_value(json_object_get(answer, "error"));

	add_images(arena, json_object_get(answer, "images"), images);
	if (error)
		return fail(err, 0, "%s", error);
	if (WIFSIGNALED(status))
		return fail(err, 0, "hutch-image ended on a signal: %s",
			    strsignal(WTERMSIG(status)));
	if (status != 0 || !images->len)
		return fail(err, 0, "hutch-image failed with status %d", WEXITSTATUS(status));
	return 0;
}

/*
 * An orphaned unpacker may write for a moment longer. What cannot be cleared now is left to the
 * next load, pull or prune.
 */
static void clear_up(struct arena *arena, const char *state_dir)
{
	autostore struct store store;
	uint64_t deadline_ms = clock_now_ms() + CLEAR_UP_MS;
	struct err err;

	if (layout_open(arena, state_dir, &store, &err) <= 0)
		return;
	while (workplaces_sweep(&store, &err) < 0 && err.code == ENOTEMPTY &&
	       clock_wait_ms(deadline_ms) > 0)
		poll(NULL, 0, 1);
}

/*
 * When interrupted, hutch outlasts hutch-image, which would otherwise erase its bars from under the
 * shell's next prompt. Gives the wait status.
 */
static int await_answer(struct arena *arena, const char *state_dir, pid_t pid, int answer,
			struct bytes *text)
{
	struct interrupt interrupt;
	struct err ignored;
	bool holds = interrupt_hold(&interrupt, &ignored) == 0;
	struct pollfd fds[] = { { answer, POLLIN, 0 }, { interrupt.fd, POLLIN, 0 } };
	int status = 0;

	if (TEMP_FAILURE_RETRY(poll(fds, ARRAY_LEN(fds), -1)) > 0 && fds[1].revents)
		interrupt_forward(&interrupt, pid);
	if (file_read_fd(arena, answer, ANSWER_MAX_BYTES, text) < 0)
		kill(pid, SIGKILL);
	TEMP_FAILURE_RETRY(waitpid(pid, &status, 0));
	if (WIFSIGNALED(status))
		clear_up(arena, state_dir);
	if (holds)
		interrupt_release(&interrupt);
	return status;
}

/* The first of `argv` is filled in here. */
static int run(struct arena *arena, const struct host *host, const char **argv, int input,
	       imported_list *images, struct err *err)
{
	struct bytes text = { 0 };
	int ends[2];

	if (!(argv[0] = self_helper(arena, "hutch-image")))
		return fail(err, 0, SELF_MISSING, "hutch-image");
	if (pipe2(ends, O_CLOEXEC) < 0)
		return fail(err, errno, "make a pipe");

	autoclose int answer = ends[0];
	pid_t pid =
		process_start(&(struct process_setup){ .argv = argv,
						       .env = (const char **)environ,
						       .stdio = { input, ends[1], PROCESS_OURS } });
	close_fd(&ends[1]);
	if (pid < 0)
		return fail(err, errno, "start %s", argv[0]);

	int status = await_answer(arena, host->state_dir, pid, answer, &text);
	return read_answer(arena, text, status, images, err);
}

int import_pull(struct arena *arena, const struct host *host, const char *reference, bool quiet,
		imported_list *images, struct err *err)
{
	const char *argv[] = {
		NULL, "pull", host->state_dir, reference, quiet ? "quiet" : "progress", NULL,
	};

	return run(arena, host, argv, PROCESS_NULL, images, err);
}

int import_load(struct arena *arena, const struct host *host, int archive, imported_list *images,
		struct err *err)
{
	const char *argv[] = { NULL, "load", host->state_dir, NULL };

	return run(arena, host, argv, archive, images, err);
}

int image_pull(const struct host *host, const char *reference, bool quiet, struct err *err)
{
	autoarena struct arena arena = { 0 };
	imported_list images = { 0 };

	return import_pull(&arena, host, reference, quiet, &images, err);
}

int image_disk(const struct host *host, const char *id, uid_t uid, gid_t gid, struct err *err)
{
	autoarena struct arena arena = { 0 };
	const char *path = arena_printf(&arena, "%s/images/%s", host->state_dir,
					store_disk_path(&arena, id, uid, gid));
	const char *argv[] = {
		NULL,
		"disk",
		host->state_dir,
		id,
		arena_printf(&arena, "%u", uid),
		arena_printf(&arena, "%u", gid),
		NULL,
	};
	imported_list images = { 0 };

	if (access(path, F_OK) < 0 && run(&arena, host, argv, -1, &images, err) < 0)
		return -1;

	int fd = file_open(AT_FDCWD, path, O_RDONLY);
	return fd < 0 ? fail(err, errno, "open %s", path) : fd;
}
