/* Starts the user's pager, without a shell, and only from where no sandbox could have written. */
#include "cli/pager.h"

#include <signal.h>
#include <sys/wait.h>

#include "base/process.h"
#include "base/scope.h"
#include "base/text.h"
#include "cli/say.h"
#include "plan/program.h"

#define USUAL_PAGER "less"

/* NULL once the first of the `words` is a program's path, or else why that cannot be. */
static const char *locate(const struct context *context, strings *words)
{
	struct arena *arena = context->arena;
	const struct host *host = &context->host;

	vec_each(word, words) {
		if (strpbrk(*word, "|&;<>()$`\\\"'"))
			return "it needs a shell; put it in a script";
		if (text_after(*word, "~/"))
			*word = path_expand(arena, host->home, "/", *word);

		/* An argument may be a script. The pager starts in "/". */
		const char *path = path_join(arena, "/", *word);
		if (strchr(*word, '/') && access(path, F_OK) == 0 &&
		    !program_is_trusted(host, path))
			return arena_printf(arena, "a sandbox could have written %s", path);
	}
	if (strchr(words->items[0], '/'))
		return words->items[0][0] == '/' ? NULL : "its path is not absolute";
	words->items[0] = program_find(arena, host, words->items[0]);
	return words->items[0] ? NULL : "it is not on PATH, or only where a sandbox could write";
}

/* A key file of less can set LESSOPEN, which names a program. Other pagers start less too. */
static const char *doubt_key_files(const struct context *context)
{
	struct arena *arena = context->arena;
	const struct host *host = &context->host;
	const char *const files[] = {
		getenv("LESSKEY"),
		getenv("LESSKEYIN"),
		"~/.less",
		"~/.lesskey",
		"~/.config/lesskey",
		path_join(arena, path_parent(arena, host->config_dir), "lesskey"),
	};

	array_each(file, files) {
		const char *path =
			*file && **file ? path_expand(arena, host->home, "/", *file) : NULL;
		const char *doubt = path ? program_settings_doubt(arena, host, path) : NULL;

		if (doubt)
			return arena_printf(arena, "less obeys %s, and %s", path, doubt);
	}
	return NULL;
}

static strings choose(const struct context *context)
{
	const char *variable = getenv("HUTCH_PAGER") ? "HUTCH_PAGER" : "PAGER";
	const char *wanted = getenv(variable);
	strings words = text_split(context->arena, wanted ?: USUAL_PAGER, " \t");

	if (!words.len || (words.len == 1 && text_equal(words.items[0], "cat")))
		return (strings){ 0 };

	const char *obstacle = locate(context, &words);
	if (obstacle && wanted)
		say("%s=%s is not used: %s", variable, wanted, obstacle);
	if (!obstacle && (obstacle = doubt_key_files(context)))
		say("the pager is not used: %s", obstacle);
	return obstacle ? (strings){ 0 } : words;
}

static pid_t spawn(const struct context *context, const strings *words, int input)
{
	strings env = program_environment(context->arena, &context->host);

	/* As under git: colours pass, and what fits the screen is simply printed. */
	if (!getenv("LESS"))
		vec_push(context->arena, &env, "LESS=FRX");
	return process_start(
		&(struct process_setup){ .argv = words->items,
					 .env = env.items,
					 .stdio = { input, PROCESS_OURS, PROCESS_OURS },
					 .in_root = true });
}

struct pager pager_start(const struct context *context)
{
	strings words = isatty(STDOUT_FILENO) ? choose(context) : (strings){ 0 };
	struct pager none = { .out = stdout }, pager = { 0 };
	int ends[2];

	if (!words.len || pipe2(ends, O_CLOEXEC) < 0)
		return none;

	autoclose int input = ends[0];
	pager.out = fdopen(ends[1], "w");
	if (!pager.out) {
		close(ends[1]);
		return none;
	}

	pager.pid = spawn(context, &words, input);
	if (pager.pid < 0) {
		say("cannot start the pager %s: %s", words.items[0], strerror(errno));
		fclose(pager.out);
		return none;
	}
	/* The keys are the pager's: were we to end first, the shell would fight it for them. */
	signal(SIGINT, SIG_IGN);
	signal(SIGQUIT, SIG_IGN);
	signal(SIGPIPE, SIG_IGN);
	return pager;
}

void pager_finish(struct pager *pager)
{
	if (!pager->pid) {
		fflush(pager->out);
		return;
	}
	fclose(pager->out);
	TEMP_FAILURE_RETRY(waitpid(pager->pid, NULL, 0));
}
