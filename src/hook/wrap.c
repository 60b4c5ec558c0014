/* The command is untrusted, and no part of it may run in the agent's own shell. */
#include "hook/wrap.h"

#include <sys/mman.h>
#include <sys/wait.h>

#include "base/buf.h"
#include "base/file.h"
#include "base/process.h"
#include "base/scope.h"
#include "base/text.h"

#define PLAIN "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_-./"
#define PIECE_MAX_BYTES 120000
#define JOIN_PIECES \
	"printf -v BASH_EXECUTION_STRING %s \"$@\"; set --; eval -- \"$BASH_EXECUTION_STRING\""

const char *hook_quote(struct arena *arena, const char *text)
{
	autobuf struct buf out = { 0 };

	if (*text && !text[strspn(text, PLAIN)])
		return text;
	for (; *text; text++)
		if (*text == '\'')
			buf_add_text(&out, "'\"'\"'");
		else
			buf_add_char(&out, *text);
	return arena_printf(arena, "'%s'", buf_text(&out));
}

/* The kernel takes no argument over 128 KiB, so a longer script goes in pieces. */
static void add_in_pieces(struct arena *arena, struct buf *out, const char *script)
{
	buf_printf(out, "%s bash", hook_quote(arena, JOIN_PIECES));
	while (*script) {
		size_t len = strnlen(script, PIECE_MAX_BYTES);

		/* Not within a character, as the whole must stay UTF-8. */
		for (int back = 0; back < 3 && (script[len] & 0xc0) == 0x80; back++)
			len--;
		buf_printf(out, " %s", hook_quote(arena, arena_copy(arena, script, len)));
		script += len;
	}
}

const char *hook_wrap_plain(struct arena *arena, const strings *run, const char *script)
{
	autobuf struct buf out = { 0 };

	vec_each(word, run)
		buf_printf(&out, "%s ", hook_quote(arena, *word));
	buf_add_text(&out, "bash -c ");
	if (strlen(script) > PIECE_MAX_BYTES)
		add_in_pieces(arena, &out, script);
	else
		buf_printf(&out, "%s%s", *script == '-' || *script == '+' ? "-- " : "",
			   hook_quote(arena, script));
	return arena_strdup(arena, buf_text(&out));
}

/*
 * Whether bash reads the text without a word of complaint, running none of it. It passes over some
 * errors with status 0. Its environment is empty, so it reads no start-up file.
 */
static bool is_whole(const char *command)
{
	autoclose int complaints = memfd_create("complaints", MFD_CLOEXEC);
	int status = -1;

	if (complaints < 0)
		return false;

	pid_t pid = process_start(&(struct process_setup){
		.path = "/bin/bash",
		.argv = (const char *[]){ "bash", "-nc", "--", command, NULL },
		.stdio = { PROCESS_NULL, complaints, complaints } });
	if (pid > 0)
		waitpid(pid, &status, 0);
	return status == 0 && lseek(complaints, 0, SEEK_END) == 0;
}

/*
 * Agents match their rules against the rewritten text, command by command. So the original follows
 * the `exec`, where they see it and no shell gets to it. Gemini CLI puts all this in a subshell,
 * which a stray parenthesis would close: text that is not whole follows in quotes. So does a
 * list of commands, which it unwraps for the patterns that span them.
 */
const char *hook_wrap_once(struct arena *arena, const strings *run, const char *command,
			   bool for_patterns)
{
	const char *quoted = arena_printf(arena, "bash -c %s", hook_quote(arena, command));
	const char *shown = command;

	if (!is_whole(command))
		shown = quoted;
	else if (for_patterns && strpbrk(command, "|&;<>\n"))
		shown = arena_printf(arena, "%s\n%s", quoted, command);
	return arena_printf(arena, "exec %s\n%s", hook_wrap_plain(arena, run, command), shown);
}

struct hook_directory hook_directory_new(struct arena *arena)
{
	const char *file =
		arena_printf(arena, "\"${TMPDIR:-/tmp}/.hutch-cwd-%s\"", random_hex(arena));

	return (struct hook_directory){
		.note = arena_printf(arena, "{ pwd -P >| %s || :; } 2>/dev/null", file),
		.fetch = arena_printf(arena, "exec 2>/dev/null; cat %s; exec rm -f %s", file, file),
	};
}

const char *hook_wrap_lasting(struct arena *arena, const strings *run, const char *command)
{
	if (!strstr(command, "cd") && !strstr(command, "pushd"))
		return hook_wrap_plain(arena, run, command);

	struct hook_directory directory = hook_directory_new(arena);
	const char *script =
		arena_printf(arena, "trap %s EXIT; %s", hook_quote(arena, directory.note), command);

	return arena_printf(arena,
			    "%s; hutch_status=$?; cd -- \"$(%s </dev/null)\" 2>/dev/null; "
			    "(exit $hutch_status)",
			    hook_wrap_plain(arena, run, script),
			    hook_wrap_plain(arena, run, directory.fetch));
}
