/* The files behind `hutch hook install`. They are the user's own, and their links are followed. */
#include "hook/install.h"

#include <sys/file.h>

#include "base/file.h"
#include "base/path.h"
#include "base/rewrite.h"
#include "base/scope.h"
#include "base/self.h"
#include "base/sha256.h"
#include "base/text.h"
#include "hook/edit.h"
#include "hook/wrap.h"

#define SETTINGS_MAX_BYTES ((size_t)16 << 20)
#define ORIGINAL_HEADING "hutch hook original 1\n"

/* Claude Code takes the prefix for one program's path when it starts an MCP server. */
#define PREFIX_SCRIPT                                                             \
	"#!/bin/sh\n"                                                             \
	"# `hutch hook install claude` writes this file anew.\n"                  \
	"hutch=%s\n"                                                              \
	"[ -x \"$hutch\" ] || [ -z \"$HUTCH_SANDBOX\" ] || exec bash -c \"$1\"\n" \
	"exec \"$hutch\" hook shell \"$1\"\n"

static struct bytes bytes_of(struct arena *arena, const char *text)
{
	return (struct bytes){ arena_strdup(arena, text), strlen(text) };
}

static const char *edit_text(const struct hook_edit *edit, const char *text, struct err *err)
{
	return (edit->agent->is_yaml ? hook_edit_yaml : hook_edit_json)(edit, text, err);
}

static const char *without_us(const struct hook_edit *edit, const char *text)
{
	struct hook_edit removal = *edit;
	struct err unused;

	removal.command = removal.prefix = NULL;
	return text ? edit_text(&removal, text, &unused) : NULL;
}

static const char *original_path(const struct hook_edit *edit, const struct host *host)
{
	return arena_printf(edit->arena, "%s/hooks/%s", host->state_dir,
			    sha256_hex(edit->arena, edit->path, strlen(edit->path)));
}

/* Removal cannot tell an empty list that we made from one that we found, so those are noted. */
static int keep_original(const struct hook_edit *edit, const struct host *host, const char *old,
			 const char *new, struct err *err)
{
	const char *path = original_path(edit, host), *back = without_us(edit, new);

	if (back && *back && old && text_equal(back, old))
		old = NULL;
	if (!old) {
		unlink(path);
		return 0;
	}

	const char *text = arena_printf(edit->arena, ORIGINAL_HEADING "%s", old);
	autoclose int dir = dir_make(AT_FDCWD, path_parent(edit->arena, path));
	if (dir < 0 || file_replace(dir, path_name(path), text, strlen(text), 0600) < 0)
		return fail(err, errno, "write %s", path);
	return 0;
}

/* The text from before the installation, if nothing else has changed since; or NULL. */
static const char *find_original(const struct hook_edit *edit, const struct host *host,
				 const char *bare)
{
	struct hook_edit again = *edit;
	struct bytes stored;
	struct err unused;

	if (file_read(edit->arena, AT_FDCWD, original_path(edit, host), 2 * SETTINGS_MAX_BYTES,
		      &stored) < 0 ||
	    !text_after(stored.data, ORIGINAL_HEADING))
		return NULL;

	const char *original = text_after(stored.data, ORIGINAL_HEADING);
	const char *prefixes[] = { NULL, edit->agent->has_prefix ? "/" HOOK_PREFIX_FILE : NULL };
	again.command = arena_printf(edit->arena, "hutch hook %s", edit->agent->name);
	array_each(prefix, prefixes) {
		again.prefix = *prefix;

		const char *back = without_us(edit, edit_text(&again, original, &unused));
		if (back && text_equal(back, bare))
			return original;
	}
	return NULL;
}

/* `old` is NULL where there is no file. */
static int store(const struct hook_edit *edit, const struct host *host, const char *old,
		 const char *new, struct err *err)
{
	const char *bare = without_us(edit, old);
	const char *original = edit->command ? NULL : find_original(edit, host, new);
	struct stat st;

	if (edit->command && (!old || (bare && text_equal(bare, old))) &&
	    keep_original(edit, host, old, new, err) < 0)
		return -1;
	if (!original && !*new &&lstat(edit->path, &st) == 0 && S_ISREG(st.st_mode)) {
		if (unlink(edit->path) < 0)
			return fail(err, errno, "remove %s", edit->path);
	} else {
		const char *text = original                       ? original
				   : *new || edit->agent->is_yaml ? new
								  : "{}\n";

		if (file_rewrite(edit->arena, edit->path, bytes_of(edit->arena, text)) < 0)
			return fail(err, errno, "write %s", edit->path);
	}
	if (!edit->command)
		unlink(original_path(edit, host));
	return 0;
}

static int write_prefix(struct arena *arena, const char *path, const char *program,
			struct hook_installation *job, struct err *err)
{
	const char *script = arena_printf(arena, PREFIX_SCRIPT, program);
	struct bytes old;

	if (file_read(arena, AT_FDCWD, path, SETTINGS_MAX_BYTES, &old) == 0 &&
	    text_equal(old.data, script) && access(path, X_OK) == 0)
		return 0;
	job->changed = true;
	if ((mkdir(path_parent(arena, path), 0700) < 0 && errno != EEXIST) ||
	    file_rewrite(arena, path, bytes_of(arena, script)) < 0 || chmod(path, 0700) < 0)
		return fail(err, errno, "write %s", path);
	return 0;
}

static int read_settings(struct arena *arena, const char *path, const char **text, struct err *err)
{
	struct bytes bytes;

	*text = NULL;
	if (file_read(arena, AT_FDCWD, path, SETTINGS_MAX_BYTES, &bytes) < 0)
		return errno == ENOENT ? 0 : fail(err, errno, "read %s", path);
	if (strlen(bytes.data) != bytes.len)
		return fail(err, 0, "%s has a NUL byte, so it is not text; it was left as it is",
			    path);
	*text = bytes.data;
	return 0;
}

static int update(struct arena *arena, const struct host *host, const char *dir,
		  struct hook_installation *job, struct err *err)
{
	const struct hook_agent *agent = job->agent;
	const char *self = self_program(arena), *old;
	const char *prefix = path_join(arena, dir, HOOK_PREFIX_FILE);
	struct hook_edit edit = { .arena = arena, .agent = agent, .path = job->path };
	bool wraps = !job->remove && !job->block_only;

	if (!self || !text_equal(self, text_to_utf8(arena, self)) ||
	    !text_equal(dir, text_to_utf8(arena, dir)))
		return fail(err, 0,
			    "hutch and %s must have paths in UTF-8; rename the one that has not",
			    dir);
	if (!job->remove)
		edit.command = arena_printf(arena, "%s hook %s%s%s", hook_quote(arena, self),
					    agent->name, job->block_only ? " --block-only" : "",
					    agent->suffix ? agent->suffix : "");
	if (edit.command && !hook_is_ours(&edit, edit.command))
		return fail(
			err, 0,
			"%s must be named hutch, or its hook could not be found again; rename it",
			self);
	if (agent->has_prefix && wraps)
		edit.prefix = prefix;
	if (read_settings(arena, job->path, &old, err) < 0)
		return -1;

	const char *new = edit_text(&edit, old ? old : "", err);
	if (!new)
		return fail(err, 0, "%s; it was left as it is", arena_strdup(arena, err->text));
	job->changed = !text_equal(new, old ? old : "");

	bool differs = job->changed;
	/* The settings never name a script that is not there. */
	if ((edit.prefix && write_prefix(arena, prefix, hook_quote(arena, self), job, err) < 0) ||
	    (differs && store(&edit, host, old, new, err) < 0))
		return -1;
	if (agent->has_prefix && !wraps && unlink(prefix) == 0) {
		job->changed = true;
		rmdir(path_parent(arena, prefix));
	}
	return 0;
}

int hook_install(struct arena *arena, const struct host *host, struct hook_installation *job,
		 struct err *err)
{
	const char *dir =
		path_join(arena, host->cwd, hook_agent_dir(arena, job->agent, host->home));

	job->path = path_join(arena, dir, job->agent->file);

	autoclose int lock = open(dir, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
	if (lock < 0 && errno == ENOENT && job->remove)
		return 0;
	if (lock < 0 && errno == ENOENT)
		lock = dir_make(AT_FDCWD, dir);
	if (lock < 0)
		return fail(err, errno, "open %s", dir);
	flock(lock, LOCK_EX); /* NFS locks no directory, and that is no reason to give up */
	return update(arena, host, dir, job, err);
}
