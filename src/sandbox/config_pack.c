/*
 * Copies a directory into a stream. A sandbox may have made the tree and may be changing it, so
 * each name is opened from its parent's descriptor with no link followed, and what was opened is
 * what counts.
 */
#include "sandbox/config_pack.h"

#include <stdio.h>
#include <sys/mman.h>
#include <sys/sendfile.h>

#include "base/scope.h"
#include "base/text.h"
#include "wire/config_stream.h"

#define STAGED AGENT_CONFIG_KEPT ".new"
#define COMPARE_BYTES 8192
#define PAST_CAP "name a smaller directory, or leave parts out with --hide"

struct packer {
	struct arena arena;
	const struct config_source *source;
	int top;
	struct config_stream stream;
	strings pending; /* directories that are in the stream, but not their entries */
};

static int add(struct packer *packer, enum config_kind kind, const char *path, struct bytes content,
	       struct err *err)
{
	struct config_entry entry = { kind, content.len, path };

	if (config_write(&packer->stream, &entry, content.data, err) == 0)
		return 0;

	struct err cap = *err;
	return cap.code ? -1 : fail(err, 0, "%s; " PAST_CAP, cap.text);
}

static int add_file(struct packer *packer, int dir, const char *path, struct err *err)
{
	autoarena struct arena arena = { 0 };
	struct bytes content;

	if (file_read_untrusted(&arena, dir, path_name(path),
				CONFIG_MAX_BYTES - packer->stream.bytes, &content) == 0)
		return add(packer, CONFIG_FILE, path, content, err);
	if (errno == EFBIG)
		return fail(err, 0, "that makes more than %zu GiB; " PAST_CAP,
			    CONFIG_MAX_BYTES >> 30);
	return fail(err, errno, "cannot read it");
}

static const char *kind_of(mode_t mode)
{
	return S_ISLNK(mode)    ? "a symbolic link"
	       : S_ISFIFO(mode) ? "a named pipe"
	       : S_ISSOCK(mode) ? "a socket"
				: "a device";
}

static int add_entry(struct packer *packer, int dir, const char *path, struct err *err)
{
	struct stat st;

	if (fstatat(dir, path_name(path), &st, AT_SYMLINK_NOFOLLOW) < 0)
		return errno == ENOENT ? 0 : fail(err, errno, "cannot examine it");
	if (!S_ISREG(st.st_mode) && !S_ISDIR(st.st_mode))
		return fail(err, 0,
			    "it is %s, and only plain files and directories are copied; remove "
			    "it, or put a copy in its place",
			    kind_of(st.st_mode));
	if (strings_sorted_contain(&packer->source->left_out, path))
		return 0;
	if (S_ISREG(st.st_mode))
		return add_file(packer, dir, path, err);
	vec_push(&packer->arena, &packer->pending, arena_strdup(&packer->arena, path));
	return add(packer, CONFIG_DIRECTORY, path, (struct bytes){ 0 }, err);
}

static int add_entries(struct packer *packer, const char *parent, struct err *err)
{
	autoarena struct arena arena = { 0 };
	autoclose int dir = file_open(packer->top, parent, O_PATH | O_DIRECTORY);
	const char *shown = path_join(&arena, packer->source->dir, parent);
	strings names;

	if (dir < 0 || dir_list(&arena, dir, ".", CONFIG_MAX_ENTRIES, &names) < 0)
		return errno == E2BIG
			       ? fail(err, 0,
				      "%.1000s holds more than %d files and directories; " PAST_CAP,
				      shown, CONFIG_MAX_ENTRIES)
			       : fail(err, errno, "list %.1000s", shown);
	vec_each(name, &names)
		if (add_entry(packer, dir, *parent ? path_join(&arena, parent, *name) : *name,
			      err) < 0)
			return fail_context(err, "%.1000s", path_join(&arena, shown, *name));
	return 0;
}

static int add_tree(struct packer *packer, struct err *err)
{
	if (config_write_start(&packer->stream, err) < 0)
		return -1;
	vec_push(&packer->arena, &packer->pending, "");
	while (packer->pending.len)
		if (add_entries(packer, packer->pending.items[--packer->pending.len], err) < 0)
			return -1;
	return config_write_end(&packer->stream, err);
}

int config_pack(const struct config_source *source, struct err *err)
{
	autoclose int top = file_open(AT_FDCWD, source->dir, O_PATH | O_DIRECTORY);
	autoclose int out = top < 0 ? -1 : memfd_create("hutch-agent-config", MFD_CLOEXEC);
	struct packer packer = { .source = source, .top = top, .stream.fd = out };

	if (out < 0)
		return fail(err, errno, "cannot copy %s", source->dir);

	int result = add_tree(&packer, err);
	arena_free(&packer.arena);
	return result < 0 ? -1 : move_fd(&out);
}

static int refuse_secret(int fd, off_t offset, const struct secret *secret, struct err *err)
{
	struct config_stream stream = { .fd = fd };
	struct config_entry entry;
	int got;

	if (lseek(fd, 0, SEEK_SET) < 0)
		return fail(err, errno, "read the copy");
	if (config_read_start(&stream, err) < 0)
		return -1;
	while ((got = config_read(&stream, &entry, err)) > 0)
		if (lseek(fd, 0, SEEK_CUR) + (off_t)entry.size > offset)
			return fail(
				err, 0,
				"%.1000s holds the value of the secret %s, which must not enter "
				"the sandbox; take it out",
				strstr(entry.path, secret->value) ? "a file's name" : entry.path,
				secret->name);
	return got;
}

int config_check_secrets(int stream, const struct egress_rules *rules, struct err *err)
{
	off_t size = rules->secrets.len ? lseek(stream, 0, SEEK_END) : 0;
	char *all = size ? mmap(NULL, (size_t)size, PROT_READ, MAP_PRIVATE, stream, 0) : NULL;
	int result = 0;

	if (all == MAP_FAILED)
		return fail(err, errno, "read the copy");
	if (!all)
		return 0;
	vec_each(secret, &rules->secrets) {
		size_t len = strlen(secret->value);
		const char *found = len < SECRET_DISTINCT_LEN
					    ? NULL
					    : memmem(all, (size_t)size, secret->value, len);

		if (found && result == 0)
			result = refuse_secret(stream, found - all, secret, err);
	}
	munmap(all, (size_t)size);
	return result;
}

bool config_is_stored(const char *kept_dir, int stream)
{
	autoclose int dir = file_open(AT_FDCWD, kept_dir, O_PATH | O_DIRECTORY);
	autoclose int file = dir < 0 ? -1 : file_open(dir, AGENT_CONFIG_KEPT, O_RDONLY);
	char stored[COMPARE_BYTES], fresh[COMPARE_BYTES];

	for (off_t at = 0; file >= 0; at += COMPARE_BYTES) {
		ssize_t len = pread(file, stored, COMPARE_BYTES, at);

		if (len < 0 || pread(stream, fresh, COMPARE_BYTES, at) != len ||
		    memcmp(stored, fresh, (size_t)len) != 0)
			return false;
		if (len == 0)
			return true;
	}
	return false;
}

static int copy_whole(int from, int to)
{
	off_t offset = 0;
	ssize_t sent;

	while ((sent = sendfile(to, from, &offset, CONFIG_MAX_BYTES)) > 0)
		continue;
	return sent < 0 ? -1 : fsync(to);
}

int config_stage(const char *kept_dir, int stream, struct err *err)
{
	autoclose int dir = file_open(AT_FDCWD, kept_dir, O_PATH | O_DIRECTORY);
	autoclose int file = dir < 0 ? -1 : file_open(dir, STAGED, O_WRONLY | O_CREAT | O_TRUNC);

	if (file >= 0 && copy_whole(stream, file) == 0)
		return 0;
	err_set(err, errno, "store the copy in %s", kept_dir);
	config_unstage(kept_dir);
	return -1;
}

int config_commit(const char *kept_dir, struct err *err)
{
	autoclose int dir = file_open(AT_FDCWD, kept_dir, O_PATH | O_DIRECTORY);

	if (dir < 0 || renameat(dir, STAGED, dir, AGENT_CONFIG_KEPT) < 0)
		return fail(err, errno, "store the copy in %s", kept_dir);
	return 0;
}

void config_unstage(const char *kept_dir)
{
	autoclose int dir = file_open(AT_FDCWD, kept_dir, O_PATH | O_DIRECTORY);

	if (dir >= 0)
		unlinkat(dir, STAGED, 0);
}
