/* Keeps definitions in the caller's own state directory, out of any sandbox's reach. */
#include "sandbox/definition.h"

#include <poll.h>
#include <stdio.h>
#include <sys/file.h>

#include "base/clock.h"
#include "base/path.h"
#include "base/scope.h"
#include "base/text.h"
#include "driver/engine/note.h"
#include "driver/remote/note.h"
#include "sandbox/definition_json.h"
#include "sandbox/lasting.h"
#include "sandbox/record.h"
#include "sandbox/state.h"

#define SANDBOXES "sandboxes"
#define FILE_NAME "definition.json"
#define DRAFT_NAME "definition.new"
#define FILE_MAX_BYTES ((size_t)256 << 20)
#define NAMES_MAX 1000000
#define LOCK_WAIT_MS 120000
#define LOCK_RETRY_MS 2

const char *definition_dir(struct arena *arena, const struct host *host, const char *name)
{
	return arena_printf(arena, "%s/" SANDBOXES "/%s", host->state_dir, name);
}

static const char *file_path(struct arena *arena, const struct host *host, const char *name)
{
	return path_join(arena, definition_dir(arena, host, name), FILE_NAME);
}

bool definition_is_claimed(const struct host *host, const char *name)
{
	autoarena struct arena arena = { 0 };

	return access(definition_dir(&arena, host, name), F_OK) == 0;
}

/* One that cannot be looked at must not be swept away as a leftover. */
bool definition_exists(const struct host *host, const char *name)
{
	autoarena struct arena arena = { 0 };

	return access(file_path(&arena, host, name), F_OK) == 0 ||
	       (errno != ENOENT && errno != ENOTDIR && definition_is_claimed(host, name));
}

strings definition_dir_names(struct arena *arena, const struct host *host)
{
	strings names = { 0 };

	dir_list(arena, AT_FDCWD, path_join(arena, host->state_dir, SANDBOXES), NAMES_MAX, &names);
	return names;
}

/* By its text, so that a damaged or newer definition keeps its image too. */
strings definitions_pinning(struct arena *arena, const struct host *host, const char *image_id)
{
	strings names = definition_dir_names(arena, host), pinning = { 0 };
	const char *member = arena_printf(arena, "\"image_id\": \"%s\"", image_id);

	definitions_sweep(host, NULL);
	vec_each(name, &names) {
		autoarena struct arena scratch = { 0 };
		struct bytes text;
		int result = file_read(&scratch, AT_FDCWD, file_path(&scratch, host, *name),
				       FILE_MAX_BYTES, &text);

		/* One that cannot be read might pin any image. */
		if (result < 0 ? definition_exists(host, *name) : !!strstr(text.data, member))
			vec_push(arena, &pinning, *name);
	}
	return pinning;
}

int definition_load(struct arena *arena, const struct host *host, const char *name,
		    struct definition *definition, struct err *err)
{
	const char *path = file_path(arena, host, name);
	struct bytes text;

	if (file_read(arena, AT_FDCWD, path, FILE_MAX_BYTES, &text) < 0)
		return fail(err, errno, "read %s", path);

	json_auto_t *whole = json_loadb(text.data, text.len, JSON_REJECT_DUPLICATES, NULL);
	json_int_t version = json_integer_value(json_object_get(whole, "version"));
	if (version > DEFINITION_VERSION)
		return fail(err, 0, "a newer hutch wrote %s; upgrade hutch, or `hutch rm %s`", path,
			    name);

	const char *fault = version == DEFINITION_VERSION
				    ? definition_from_json(arena, whole, definition)
				    : "version";
	if (!fault &&
	    (!definition->policy.name.text || !text_equal(definition->policy.name.text, name)))
		fault = "name";
	if (fault)
		return fail(
			err, 0,
			"%s is damaged, or a newer hutch wrote it (at \"%.100s\"); `hutch rm %s` "
			"removes the sandbox",
			path, fault, name);
	return 0;
}

const char *definition_workspace(struct arena *arena, const struct definition *definition)
{
	return text_to_utf8(arena, definition->root ? definition->root : definition->repository);
}

static int open_dir(const char *path, enum definition_locking how)
{
	autoclose int dir = how == LOCK_OR_CREATE ? dir_make(AT_FDCWD, path)
						  : file_open(AT_FDCWD, path, O_PATH | O_DIRECTORY);

	/* A degraded sandbox can change modes anywhere. */
	return dir < 0 || dir_unlock(dir) < 0 ? -1 : file_open(dir, ".", O_RDONLY | O_DIRECTORY);
}

/* Whoever held the lock before may have removed the directory. */
static bool is_still_at(int dir, const char *path)
{
	struct stat held, named;

	return fstat(dir, &held) == 0 && lstat(path, &named) == 0 && held.st_ino == named.st_ino;
}

int definition_lock(const struct host *host, const char *name, enum definition_locking how,
		    struct err *err)
{
	autoarena struct arena arena = { 0 };
	autoclose int state = state_open(host, err);
	const char *path = definition_dir(&arena, host, name);
	uint64_t deadline_ms = clock_now_ms() + LOCK_WAIT_MS;

	if (state < 0)
		return -1;
	for (; clock_wait_ms(deadline_ms); poll(NULL, 0, LOCK_RETRY_MS)) {
		autoclose int dir = open_dir(path, how);

		if (dir >= 0 && flock(dir, LOCK_EX | LOCK_NB) == 0) {
			if (is_still_at(dir, path))
				return move_fd(&dir);
		} else if (errno == ENOENT ? how != LOCK_OR_CREATE
					   : errno != EWOULDBLOCK || how == LOCK_IF_FREE) {
			return fail(err, errno, "lock %s", path);
		}
	}
	return fail(err, 0, "another hutch command has been busy with %s for %d seconds; end it",
		    name, LOCK_WAIT_MS / 1000);
}

static int sync_dir(int dir, const char *path)
{
	autoclose int fd = openat(dir, path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);

	/* Not every filesystem can. */
	return fd < 0 || (fsync(fd) < 0 && errno != EINVAL) ? -1 : 0;
}

int definition_store(int dir, const struct definition *definition, struct err *err)
{
	json_auto_t *whole = definition_to_json(definition);
	autofree char *text = json_dumps(whole, JSON_INDENT(1));
	autoclose int fd = file_open(dir, DRAFT_NAME, O_WRONLY | O_CREAT | O_TRUNC);

	if (!text || fd < 0 || file_write_all(fd, text, strlen(text)) < 0 || fsync(fd) < 0 ||
	    renameat(dir, DRAFT_NAME, dir, FILE_NAME) < 0)
		return fail(err, errno, "store the sandbox's definition in the state directory");
	return 0;
}

int definition_sync(int dir, struct err *err)
{
	if (sync_dir(dir, ".") < 0 || sync_dir(dir, "..") < 0 || sync_dir(dir, "../..") < 0)
		return fail(err, errno, "write the state directory to disk");
	return 0;
}

int definition_clear(const struct host *host, const char *name, int dir, struct err *err)
{
	autoarena struct arena arena = { 0 };
	strings names;

	/* While the engine or the cluster is down, the sandbox stays whole. */
	if (note_clear(host, NULL, dir, err) < 0 ||
	    remote_note_clear(host, definition_dir(&arena, host, name), err) < 0)
		return -1;
	/* First, and for good, so that a sandbox with half of its files can never be started. */
	if (unlinkat(dir, FILE_NAME, 0) == 0)
		sync_dir(dir, ".");
	if (dir_list(&arena, dir, ".", NAMES_MAX, &names) < 0)
		return fail(err, errno, "list the sandbox's files");
	vec_each(file, &names)
		if (dir_remove_tree(dir, *file) < 0)
			return fail(err, errno, "remove the sandbox's %s", *file);
	return 0;
}

int definition_remove(const struct host *host, const char *name, struct err *err)
{
	autoarena struct arena arena = { 0 };
	const char *path = definition_dir(&arena, host, name);
	autoclose int dir = file_open(AT_FDCWD, path, O_PATH | O_DIRECTORY);

	if (dir >= 0 && definition_clear(host, name, dir, err) < 0)
		return fail_context(err, "%s", path);
	return rmdir(path) < 0 ? fail(err, errno, "remove %s", path) : 0;
}

static const char *notices_path(struct arena *arena, const struct host *host, const char *name)
{
	return path_join(arena, definition_dir(arena, host, name), LASTING_NOTICES);
}

static const char *failure_path(struct arena *arena, const struct host *host, const char *name)
{
	return path_join(arena, definition_dir(arena, host, name), LASTING_FAILURE);
}

const char *definition_failure(struct arena *arena, const struct host *host, const char *name)
{
	struct bytes text;

	return file_read(arena, AT_FDCWD, failure_path(arena, host, name), FILE_MAX_BYTES, &text) <
			       0
		       ? NULL
		       : text.data;
}

void definition_tell_notices(const struct host *host, const char *name, notice_teller *tell)
{
	autoarena struct arena arena = { 0 };
	const char *path = notices_path(&arena, host, name);
	struct bytes text;

	unlink(failure_path(&arena, host, name));
	if (file_read(&arena, AT_FDCWD, path, FILE_MAX_BYTES, &text) < 0)
		return;

	strings lines = text_split(&arena, text.data, "\n");
	vec_each(line, &lines)
		tell(name, *line);
	unlink(path);
}

static bool is_spent(const struct host *host, const char *name)
{
	autoarena struct arena arena = { 0 };
	struct definition definition;
	struct err unused;

	if (record_exists(host, name))
		return false;
	return !definition_exists(host, name) ||
	       (definition_load(&arena, host, name, &definition, &unused) == 0 &&
		definition.transient);
}

void definitions_sweep(const struct host *host, notice_teller *tell)
{
	autoarena struct arena arena = { 0 };
	strings names = definition_dir_names(&arena, host);
	struct err unused;

	vec_each(name, &names) {
		autoclose int lock = is_spent(host, *name)
					     ? definition_lock(host, *name, LOCK_IF_FREE, &unused)
					     : -1;

		if (lock < 0 || !is_spent(host, *name))
			continue;
		if (tell)
			definition_tell_notices(host, *name, tell);
		if (access(notices_path(&arena, host, *name), F_OK) < 0)
			definition_remove(host, *name, &unused);
	}
}
