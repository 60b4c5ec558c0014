/*
 * Decides whether a workspace's hutch.yaml counts. The file comes with a clone and any sandbox can
 * rewrite it, so it is not even parsed unless the user has trusted it or is about to be asked.
 */
#include "cli/policy_workspace.h"

#include <stdio.h>
#include <termios.h>

#include "base/buf.h"
#include "base/path.h"
#include "base/scope.h"
#include "base/sha256.h"
#include "base/text.h"
#include "cli/say.h"
#include "policy/load.h"
#include "policy/merge.h"
#include "policy/trust.h"
#include "sandbox/state.h"

#define ANSWER_BYTES_MAX 64
#define WAYS_ON "run `hutch policy trust` to accept it, or pass --no-workspace-policy to ignore it"

int workspace_policy_read(const struct context *context, struct workspace_policy *file,
			  struct err *err)
{
	const struct workspace *workspace = &context->workspace;
	struct arena *arena = context->arena;
	strings trusted;

	*file = (struct workspace_policy){ .state = WORKSPACE_POLICY_ABSENT };
	if (!workspace->root)
		return 0;
	file->path = path_join(arena, workspace->root, WORKSPACE_POLICY_NAME);
	if (load_untrusted_bytes(arena, file->path, &file->bytes, err) < 0) {
		if (!load_found_nothing(err))
			return -1;
		if (trust_recorded(arena, workspace->state_dir))
			file->state = WORKSPACE_POLICY_REMOVED;
		return 0;
	}
	if (trust_read(arena, workspace->state_dir, &trusted, err) < 0)
		return -1;
	file->hash = sha256_hex(arena, file->bytes.data, file->bytes.len);
	file->state = strings_contain(&trusted, file->hash) ? WORKSPACE_POLICY_TRUSTED
							    : WORKSPACE_POLICY_UNTRUSTED;
	return 0;
}

static int check(const struct context *context, const struct workspace_policy *file, entries *list,
		 struct err *err)
{
	struct merged merged;

	if (load_entries(context->arena, file->path, file->bytes, LAYER_WORKSPACE, list, err) < 0)
		return -1;
	return merge_layers(context->arena, context->host.config_dir, list, &merged, err);
}

static int record(const struct context *context, struct workspace_policy *file, struct err *err)
{
	autoclose int state = state_open(&context->host, err);

	if (state < 0 ||
	    trust_add(context->arena, context->workspace.state_dir, file->hash, err) < 0)
		return -1;
	file->state = WORKSPACE_POLICY_TRUSTED;
	return 0;
}

int workspace_policy_trust(const struct context *context, struct workspace_policy *file,
			   struct err *err)
{
	entries list = { 0 };

	return check(context, file, &list, err) < 0 ? -1 : record(context, file, err);
}

/* A NUL, which UTF-16 is full of, must not cut the display short. */
static void show_content(struct arena *arena, struct bytes bytes)
{
	autobuf struct buf text = { 0 };

	for (size_t i = 0; i < bytes.len; i++) {
		if (bytes.data[i])
			buf_add_char(&text, bytes.data[i]);
		else
			buf_add_text(&text, "\\x00");
	}

	/* A lone CR ends a YAML comment, so it ends a line here too. */
	strings lines = text_split(arena, buf_text(&text), "\r\n");
	vec_each(line, &lines)
		fprintf(stderr, "  | %s\n", text_escape(arena, *line));
}

/* Padding can scroll a grant off the screen, but not out of this line. */
static void show_keys(struct arena *arena, const entries *list)
{
	strings keys = { 0 };

	vec_each(entry, list)
		strings_add(arena, &keys, entry->option->name);
	say("it sets %s", keys.len ? text_join(arena, &keys, ", ") : "nothing");
}

/* Byte by byte, since what follows the answer belongs to the command. */
static bool hear_yes(void)
{
	char answer[ANSWER_BYTES_MAX + 1] = { 0 }, byte;

	for (size_t len = 0; read(STDIN_FILENO, &byte, 1) == 1;) {
		if (byte == '\n' || byte == '\r')
			return strcasecmp(text_trim_end(answer), "y") == 0 ||
			       strcasecmp(answer, "yes") == 0;
		if (len < ANSWER_BYTES_MAX)
			answer[len++] = byte;
	}
	fputc('\n', stderr);
	return false;
}

int workspace_policy_ask(const struct context *context, struct workspace_policy *file,
			 struct err *err)
{
	entries list = { 0 };

	if (!isatty(STDIN_FILENO) || !isatty(STDERR_FILENO))
		return fail(err, 0, "%s is new or changed, and not trusted; read it and " WAYS_ON,
			    file->path);
	if (check(context, file, &list, err) < 0)
		return -1;

	say("%s is new or changed, and not trusted:", file->path);
	show_content(context->arena, file->bytes);
	show_keys(context->arena, &list);
	/* What was typed before the question is no answer to it. */
	if (tcflush(STDIN_FILENO, TCIFLUSH) < 0)
		return fail(err, errno, "discard typed input");
	fputs("hutch: trust this file? [y/N] ", stderr);
	if (!hear_yes())
		return fail(err, 0, "%s is not trusted; " WAYS_ON, file->path);
	return record(context, file, err);
}
