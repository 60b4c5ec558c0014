/* hutch guard: the bridge between any program and the guard. Its input is untrusted. */
#include <errno.h>
#include <unistd.h>

#include "base/buf.h"
#include "base/path.h"
#include "base/text.h"
#include "cli/arguments.h"
#include "cli/ruling.h"
#include "cli/say.h"
#include "hook/wrap.h"

/* Room for the longest command, with every byte escaped. */
#define LINE_MAX_BYTES ((size_t)16 << 20)
#define READ_BYTES 65536

static const char *const actions[] = {
	[GUARD_BLOCK] = "block", [GUARD_MODIFY] = "modify", [GUARD_ALLOW] = "allow"
};

static void print_help(void)
{
	puts("Usage: hutch guard\n"
	     "       hutch guard [--json] -- COMMAND\n"
	     "\n"
	     "Judges shell commands, and runs none. Each is blocked, rewritten to run in a\n"
	     "sandbox, or allowed as it is.\n"
	     "\n"
	     "Without COMMAND it reads lines of {\"command\": \"...\", \"cwd\": \"...\"} and\n"
	     "answers each with a line that has action, command, modified, rule_id, reason and\n"
	     "fs_isolation. With one it explains the verdict, and exits with 1 on a block.\n"
	     "\n"
	     "Examples:\n"
	     "  hutch guard -- 'git reset --hard'\n"
	     "  echo '{\"command\": \"make test\"}' | hutch guard\n"
	     "  hutch hook install claude");
}

/* NULL unless the command is to be modified. */
static const char *settle(struct ruling *ruling, struct launch_memory *memory, const char *command)
{
	struct arena *arena = ruling->there.arena;

	ruling_choose_launch(ruling, memory);
	if (ruling->verdict.warning)
		say("%s", ruling->verdict.warning);
	if (ruling->verdict.action != GUARD_MODIFY)
		return NULL;
	return arena_printf(arena, "%s%s", ruling->degraded ? "HUTCH_UID_MAP=0 " : "",
			    hook_wrap_plain(arena, &ruling->run, command));
}

static void print_json(const struct ruling *ruling, const char *command, const char *modified)
{
	const struct guard_verdict *verdict = &ruling->verdict;
	json_auto_t *answer = json_pack(
		"{s:s, s:o, s:o, s:o, s:o, s:s}", "action", actions[verdict->action], "command",
		say_json_text(command), "modified", say_json_text(modified), "rule_id",
		say_json_text(verdict->rule_id), "reason", say_json_text(verdict->reason),
		"fs_isolation", ruling->degraded ? "degraded" : "mapped");

	json_dumpf(answer, stdout, 0);
	putchar('\n');
	fflush(stdout);
}

static bool has_nul(const json_t *text)
{
	return strlen(json_string_value(text)) != json_string_length(text);
}

static const char *fault_of(const json_t *command, const json_t *cwd)
{
	if (!json_is_string(command))
		return "the line must be an object with a string \"command\"";
	if (cwd && !json_is_null(cwd) && !json_is_string(cwd))
		return "\"cwd\" must be a string, or be left out";
	if (has_nul(command) || (json_is_string(cwd) && has_nul(cwd)))
		return "a NUL in \"command\" or \"cwd\" would hide what follows it; leave it out";
	return NULL;
}

/* `line` is NULL for one that was too long. */
static void answer_line(const struct context *outer, struct launch_memory *memory, const char *line,
			size_t len)
{
	autoarena struct arena arena = { 0 };
	struct context context = *outer;
	json_error_t error;
	json_auto_t *request =
		line ? json_loadb(line, len,
				  JSON_REJECT_DUPLICATES | JSON_ALLOW_NUL | JSON_DECODE_ANY, &error)
		     : NULL;
	const json_t *asked = json_object_get(request, "command"),
		     *cwd = json_object_get(request, "cwd");
	const char *fault =
		!line      ? arena_printf(&arena, "the line is over %zu MiB", LINE_MAX_BYTES >> 20)
		: !request ? arena_printf(&arena, "the line is not valid JSON: %s", error.text)
			   : fault_of(asked, cwd);
	const char *command = json_string_value(asked);

	context.arena = &arena;
	struct ruling ruling =
		fault ? ruling_refusal(&context, fault)
		      : ruling_judge(&context, command,
				     path_join(&arena, context.host.cwd,
					       json_is_string(cwd) ? json_string_value(cwd) : ""),
				     NULL);
	const char *modified = settle(&ruling, memory, command);
	print_json(&ruling, command, modified);
}

static void serve_lines(const struct context *context, struct launch_memory *memory)
{
	autobuf struct buf line = { 0 };
	char chunk[READ_BYTES];
	bool too_long = false;
	ssize_t got;

	while (!ferror(stdout) &&
	       (got = TEMP_FAILURE_RETRY(read(STDIN_FILENO, chunk, sizeof(chunk)))) > 0) {
		for (const char *at = chunk, *end = chunk + got; at < end;) {
			const char *feed = memchr(at, '\n', (size_t)(end - at));
			size_t len = (size_t)((feed ? feed : end) - at);

			too_long |= line.len + len > LINE_MAX_BYTES;
			if (!too_long)
				buf_add(&line, at, len);
			at += len + (feed != NULL);
			if (!feed)
				break;
			answer_line(context, memory, too_long ? NULL : buf_text(&line), line.len);
			buf_free(&line);
			too_long = false;
		}
	}
	if (line.len || too_long)
		answer_line(context, memory, too_long ? NULL : buf_text(&line), line.len);
}

static void print_row(struct arena *arena, const char *label, const char *text)
{
	if (text)
		printf("%-10s %s\n", label, text_escape(arena, text));
}

/* Several words are the arguments of one command, as the caller's shell has split them. */
static int explain(const struct context *context, struct launch_memory *memory, char **words,
		   bool json)
{
	struct arena *arena = context->arena;
	const char *command = words[1] ? hook_quote(arena, words[0]) : words[0];

	for (char **word = words + 1; *word; word++)
		command = arena_printf(arena, "%s %s", command, hook_quote(arena, *word));

	struct ruling ruling = ruling_judge(context, command, context->host.cwd, NULL);
	const char *modified = settle(&ruling, memory, command);
	if (json) {
		print_json(&ruling, command, modified);
	} else {
		print_row(arena, "verdict", actions[ruling.verdict.action]);
		print_row(arena, "rule", ruling.verdict.rule_id);
		print_row(arena, "reason", ruling.verdict.reason);
		print_row(arena, "runs as", modified);
	}
	return ruling.verdict.action == GUARD_BLOCK ? STATUS_FAILED : 0;
}

int cmd_guard(const struct context *context, char **args)
{
	struct launch_memory memory = { .arena = context->arena };
	bool json = false, has_dashes = false;
	struct err err;

	for (; *args && **args == '-' && !has_dashes; args++) {
		if (arguments_is_help(*args)) {
			print_help();
			return 0;
		}
		has_dashes = text_equal(*args, "--");
		if (!has_dashes && !text_equal(*args, "--json")) {
			err_set(&err, 0, "unknown option '%.100s'; a command follows --", *args);
			return arguments_refuse(context, &err);
		}
		json |= !has_dashes;
	}
	if (*args)
		return explain(context, &memory, args, json);
	if (has_dashes) {
		err_set(&err, 0, "no command follows --");
		return arguments_refuse(context, &err);
	}
	serve_lines(context, &memory);
	return 0;
}
