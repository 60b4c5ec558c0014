/*
 * source -> inflater (confined) -> this process, which hashes -> unpacker (confined) -> layer
 *
 * Layers are shared by their digests. The hash is therefore taken between the two parsers, where
 * an archive that subverts one of them cannot pass for another image's layer. This process is
 * executed afresh, so that neither of them has a registry's credentials in its memory.
 */
#include "image/intake/pipeline.h"

#include <inttypes.h>
#include <poll.h>
#include <sys/wait.h>

#include "base/process.h"
#include "base/scope.h"
#include "base/text.h"
#include "image/intake/hash.h"
#include "image/intake/stream.h"
#include "image/intake/unpack.h"

#define PIPE_BYTES (1 << 20)

static int64_t inflate_job(const struct layers *layers, const void *argument, struct err *err)
{
	const struct pipeline_request *request = argument;

	return stream_inflate(STDIN_FILENO, request->len, STDOUT_FILENO, UNPACK_MAX_BYTES, err);
}

static int64_t unpack_job(const struct layers *layers, const void *argument, struct err *err)
{
	int64_t bytes = unpack_tar(STDIN_FILENO, layers, argument, err);
	char padding[4096];

	/* What follows the last entry is part of the digest. */
	while (bytes >= 0 && read(STDIN_FILENO, padding, sizeof(padding)) > 0)
		continue;
	return bytes;
}

/* Starts a child on a new pipe, and gives our end. Without `input`, the pipe is its input. */
static int start_on_pipe(struct child *child, int input, struct err *err)
{
	int ends[2];

	if (pipe2(ends, O_CLOEXEC) < 0)
		return fail(err, errno, "make a pipe");
	fcntl(ends[0], F_SETPIPE_SZ, PIPE_BYTES);

	autoclose int ours = ends[input < 0], theirs = ends[input >= 0];
	if (child_start(child, input < 0 ? theirs : input, input < 0 ? -1 : theirs, err) < 0)
		return -1;
	return move_fd(&ours);
}

/* False if it ends early: when the unpacker has gone, or whoever waits for the report. */
static bool pass_on(int from, int to, struct hash *hash)
{
	struct pollfd fds[] = { { from, POLLIN, 0 }, { to, 0, 0 }, { STDOUT_FILENO, 0, 0 } };
	char block[STREAM_BLOCK_BYTES];

	while (TEMP_FAILURE_RETRY(poll(fds, ARRAY_LEN(fds), -1)) > 0 && !fds[1].revents &&
	       !fds[2].revents) {
		ssize_t len = read(from, block, sizeof(block));

		if (len <= 0)
			return len == 0;
		hash_add(hash, block, (size_t)len);
		if (file_write_all(to, block, (size_t)len) < 0)
			break;
	}
	return false;
}

/* Gives the digest of all that the inflater wrote, or NULL if that was not reached. */
static const char *run_stages(struct arena *arena, struct child *inflater, struct child *unpacker,
			      struct err *err)
{
	autoclose int from = start_on_pipe(inflater, STDIN_FILENO, err);
	autoclose int to = from < 0 ? -1 : start_on_pipe(unpacker, -1, err);
	autohash struct hash hash;

	/* With the inflater as its only reader, whoever feeds the source notices a failure. */
	close(STDIN_FILENO);
	hash_begin(&hash);
	if (to < 0)
		return NULL;
	if (pass_on(from, to, &hash))
		return hash_end(arena, &hash);
	err_set(err, 0, "the unpacker stopped before the end");
	return NULL;
}

static int64_t run(struct arena *arena, const struct pipeline_request *request, struct err *err)
{
	static const struct unpack_limits limits = { UNPACK_MAX_BYTES, UNPACK_MAX_ENTRIES };
	struct child inflater = { .job = inflate_job, .argument = request };
	struct child unpacker = {
		.job = unpack_job,
		.argument = &limits,
		.reach = { request->store, &request->layers, .writes_top = true },
	};
	const char *digest = run_stages(arena, &inflater, &unpacker, err);
	struct err ignored;

	if (!digest)
		child_kill(&inflater);

	/* When the inflater fails, the unpacker's complaint is only a consequence. */
	int64_t bytes = child_wait(&unpacker, err);
	if (child_wait(&inflater, digest ? err : &ignored) < 0 || !digest || bytes < 0)
		return -1;
	if (!text_equal(digest, request->diff_id))
		return fail(err, 0, "wrong digest: expected %s, but the unpacked content has %s",
			    request->diff_id, digest);
	return bytes;
}

int pipeline_main(struct arena *arena, char **args)
{
	struct pipeline_request request = { .store = args[0], .diff_id = args[1] };
	struct err err;

	for (char **layer = args + 3; *layer; layer++)
		vec_push(arena, &request.layers, *layer);
	if (!text_to_u64(args[2], &request.len) || request.layers.len > IMAGE_LAYERS_MAX)
		return 2;
	report_send(STDOUT_FILENO, run(arena, &request, &err), &err);
	return 0;
}

static pid_t spawn(const struct pipeline_request *request, int source, int report)
{
	autoarena struct arena arena = { 0 };
	const char *libraries = getenv("LD_LIBRARY_PATH");
	const char *envp[] = {
		libraries ? arena_printf(&arena, "LD_LIBRARY_PATH=%s", libraries) : NULL,
		NULL,
	};
	const char *words[] = {
		"hutch-image",
		"unpack",
		request->store,
		request->diff_id,
		arena_printf(&arena, "%" PRIu64, request->len),
	};
	strings argv = { 0 };

	array_each(word, words)
		vec_push(&arena, &argv, *word);
	vec_each(layer, &request->layers)
		vec_push(&arena, &argv, *layer);
	return process_start(&(struct process_setup){ .path = "/proc/self/exe",
						      .argv = argv.items,
						      .env = envp,
						      .stdio = { source, report, PROCESS_OURS } });
}

int pipeline_start(const struct pipeline_request *request, int source, struct pipeline *pipeline,
		   struct err *err)
{
	int ends[2];

	if (pipe2(ends, O_CLOEXEC) < 0)
		return fail(err, errno, "make a pipe");

	autoclose int ours = ends[0], theirs = ends[1];
	pid_t pid = spawn(request, source, theirs);
	if (pid < 0)
		return fail(err, errno, "start the unpacker");
	*pipeline = (struct pipeline){ pid, move_fd(&ours) };
	return 0;
}

int64_t pipeline_wait(struct pipeline *pipeline, struct err *err)
{
	autoclose int report = move_fd(&pipeline->report);
	int64_t result = report_receive(report, pipeline->pid, err);

	pipeline->pid = 0;
	return result;
}

void pipeline_cancel(struct pipeline *pipeline)
{
	if (!pipeline->pid)
		return;
	close_fd(&pipeline->report);
	TEMP_FAILURE_RETRY(waitpid(pipeline->pid, NULL, 0));
	pipeline->pid = 0;
}
