/*
 * Runs a host program. It may run git and others in turn, so it starts in "/", without a terminal,
 * and with nothing on its PATH that a sandbox has been able to write.
 */
#include "plan/learn/ask.h"

#include <poll.h>
#include <signal.h>
#include <sys/wait.h>

#include "base/clock.h"
#include "base/process.h"
#include "base/scope.h"

/* Reads the first line. False when the time is up. */
static bool read_answer(int fd, struct buf *answer)
{
	uint64_t deadline_ms = clock_now_ms() + ASK_TIMEOUT_MS;

	while (answer->len < ASK_ANSWER_MAX_BYTES && !strchr(buf_text(answer), '\n')) {
		int ready = poll(&(struct pollfd){ .fd = fd, .events = POLLIN }, 1,
				 clock_wait_ms(deadline_ms));

		if (ready < 0 && errno == EINTR)
			continue;
		if (ready <= 0)
			return false;

		ssize_t got = read(fd, buf_reserve(answer, 512), 512);
		buf_commit(answer, got > 0 ? (size_t)got : 0);
		if (got <= 0)
			break;
	}
	return true;
}

const char *lesson_ask(struct lesson *lesson, const char *const *argv)
{
	struct resolved found;
	const char *program = lesson_find_program(lesson, argv[0], true, &found);
	int ends[2];

	if (!program || pipe2(ends, O_CLOEXEC) < 0)
		return NULL;

	autoclose int input = ends[0];
	strings env = lesson_environment(lesson);
	pid_t pid = process_start(
		&(struct process_setup){ .path = program,
					 .argv = argv,
					 .env = env.items,
					 .stdio = { PROCESS_NULL, ends[1], PROCESS_NULL },
					 .in_root = true,
					 .own_session = true,
					 .afresh = true });
	close(ends[1]);
	if (pid < 0)
		return NULL;

	autobuf struct buf answer = { 0 };
	if (!read_answer(input, &answer))
		lesson_notice(lesson, NULL, "%s gave no answer in %d s", argv[0],
			      ASK_TIMEOUT_MS / 1000);
	kill(-pid, SIGKILL);
	waitpid(pid, NULL, 0);

	bool complete = strchr(buf_text(&answer), '\n');
	const char *word = text_trim_end(arena_strdup(lesson->arena, buf_text(&answer)));
	return complete && *word && tool_value_is_plain(word) ? word : NULL;
}
