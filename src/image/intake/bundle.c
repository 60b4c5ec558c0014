/*
 * Finds the members of an untrusted archive. Confined processes parse it; what they list is only
 * used to choose a range of that same file.
 */
#include "image/intake/bundle.h"

#include <inttypes.h>

#include "base/buf.h"
#include "base/path.h"
#include "base/scope.h"
#include "base/text.h"
#include "image/intake/child.h"
#include "image/intake/hash.h"
#include "image/intake/stream.h"
#include "image/layout.h"

#define LISTING_MAX_BYTES ((size_t)32 << 20)
#define MAX_LINKS 8
#define TAR_MAGIC "ustar"
#define TAR_MAGIC_OFFSET 257

/* In a listing, each member is these texts, and a NUL after each. */
enum {
	FIELD_PATH,
	FIELD_TARGET,
	FIELD_OFFSET,
	FIELD_SIZE,
	FIELD_COUNT
};

static const char *absolute(struct arena *arena, const char *dir, const char *name)
{
	return path_normalise(arena, path_join(arena, dir, name));
}

static int list_member(struct archive *archive, struct archive_entry *entry)
{
	autoarena struct arena arena = { 0 };
	autobuf struct buf line = { 0 };
	const char *path = absolute(&arena, "/", archive_entry_pathname(entry)), *target = "";

	if (archive_entry_hardlink(entry))
		target = absolute(&arena, "/", archive_entry_hardlink(entry));
	else if (archive_entry_symlink(entry))
		target = absolute(&arena, path_parent(&arena, path), archive_entry_symlink(entry));
	else if (!S_ISREG(archive_entry_mode(entry)))
		return 0;
	buf_printf(&line, "%s%c%s%c%" PRId64 "%c%" PRId64 "%c", path, 0, target, 0,
		   archive_filter_bytes(archive, 0), 0, archive_entry_size(entry), 0);
	return file_write_all(STDOUT_FILENO, line.data, line.len);
}

static int64_t list_job(const struct layers *layers, const void *argument, struct err *err)
{
	autoarchive struct archive *archive = NULL;
	struct archive_entry *entry;
	int found;

	if (stream_open_tar(STDIN_FILENO, &archive, err) < 0)
		return -1;
	for (size_t count = 1; (found = stream_next(archive, &entry, err)) > 0; count++) {
		if (count > BUNDLE_MAX_MEMBERS)
			return fail(err, 0, "it has more than the limit of %d members",
				    BUNDLE_MAX_MEMBERS);
		if (list_member(archive, entry) < 0)
			return fail(err, errno, "cannot list it");
	}
	return found;
}

static int64_t copy_job(const struct layers *layers, const void *argument, struct err *err)
{
	return stream_inflate(STDIN_FILENO, STREAM_WHOLE, STDOUT_FILENO, BUNDLE_MAX_BYTES, err);
}

static bool is_plain_tar_file(int fd)
{
	char magic[sizeof(TAR_MAGIC)] = "";

	return lseek(fd, 0, SEEK_CUR) == 0 &&
	       pread(fd, magic, sizeof(magic) - 1, TAR_MAGIC_OFFSET) > 0 &&
	       text_equal(magic, TAR_MAGIC);
}

static int make_plain_copy(struct arena *arena, const char *state_dir, int input, struct err *err)
{
	struct child child = { .job = copy_job };
	autostore struct store store;

	if (layout_make(arena, state_dir, &store, err) < 0)
		return -1;

	autoclose int copy = openat(store.dir, "tmp", O_TMPFILE | O_RDWR | O_CLOEXEC, 0600);
	if (copy < 0)
		return fail(err, errno, "make a nameless file in %s", store.path);
	if (child_start(&child, input, copy, err) < 0 || child_wait(&child, err) < 0)
		return store_blame_space(&store, err);
	return lseek(copy, 0, SEEK_SET) < 0 ? fail(err, errno, "rewind its copy") : move_fd(&copy);
}

/* Of several with one path, the last in the archive comes last. */
static int by_path(const void *left, const void *right)
{
	const struct member *one = left, *other = right;
	int order = strcmp(one->path, other->path);

	return order ? order : (one->offset > other->offset) - (one->offset < other->offset);
}

static int add_members(struct bundle *bundle, struct bytes listing, uint64_t size, struct err *err)
{
	for (const char *at = listing.data, *end = at + listing.len; at < end;) {
		const char *fields[FIELD_COUNT];

		array_each(field, fields) {
			*field = at < end ? at : "";
			at += at < end ? strlen(at) + 1 : 0;
		}

		struct member member = {
			.path = fields[FIELD_PATH],
			.target = *fields[FIELD_TARGET] ? fields[FIELD_TARGET] : NULL,
		};
		if (!text_to_u64(fields[FIELD_OFFSET], &member.offset) ||
		    !text_to_u64(fields[FIELD_SIZE], &member.size) || member.offset > size ||
		    member.size > size - member.offset)
			return fail(err, 0, "it is cut short, within \"%.200s\"", member.path);
		vec_push(bundle->arena, &bundle->members, member);
	}
	if (bundle->members.len)
		qsort(bundle->members.items, bundle->members.len, sizeof(struct member), by_path);
	return 0;
}

int bundle_open(struct arena *arena, const char *state_dir, int input, struct bundle *bundle,
		struct err *err)
{
	struct child child = { .job = list_job };
	struct bytes listing;
	struct stat st;

	*bundle = (struct bundle){ .arena = arena };
	if (!is_plain_tar_file(input))
		bundle->fd = make_plain_copy(arena, state_dir, input, err);
	else if ((bundle->fd = fcntl(input, F_DUPFD_CLOEXEC, 0)) < 0)
		return fail(err, errno, "cannot open it");
	if (bundle->fd < 0 ||
	    child_read(arena, &child, bundle->fd, LISTING_MAX_BYTES, &listing, err) < 0)
		return -1;
	if (fstat(bundle->fd, &st) < 0)
		return fail(err, errno, "look at it");
	return add_members(bundle, listing, (uint64_t)st.st_size, err);
}

static const struct member *find_last(const struct bundle *bundle, const char *path)
{
	const struct member *members = bundle->members.items;
	size_t low = 0, high = bundle->members.len;

	while (low < high) {
		size_t middle = low + (high - low) / 2;

		if (strcmp(members[middle].path, path) <= 0)
			low = middle + 1;
		else
			high = middle;
	}
	return low && text_equal(members[low - 1].path, path) ? &members[low - 1] : NULL;
}

const struct member *bundle_find(const struct bundle *bundle, const char *name, struct err *err)
{
	const char *path = absolute(bundle->arena, "/", name);

	for (int links = 0; path && links <= MAX_LINKS; links++) {
		const struct member *last = find_last(bundle, path);

		if (last && !last->target)
			return last;
		path = last ? last->target : NULL;
	}
	err_set(err, 0, "it lacks \"%.200s\", so it is incomplete or cut short", name);
	return NULL;
}

static int read_range(const struct bundle *bundle, char *into, size_t len, uint64_t offset,
		      struct err *err)
{
	ssize_t got = pread(bundle->fd, into, len, (off_t)offset);

	if (got < 0)
		return fail(err, errno, "cannot read it");
	return (size_t)got == len ? 0 : fail(err, 0, "it was cut short while it was read");
}

int bundle_read(const struct bundle *bundle, const struct member *member, size_t max_bytes,
		struct bytes *out, struct err *err)
{
	if (member->size > max_bytes)
		return fail(err, 0, "\"%.200s\" is larger than the limit of %zu MiB",
			    member->path + 1, max_bytes >> 20);
	out->len = (size_t)member->size;
	out->data = arena_alloc(bundle->arena, out->len + 1);
	return read_range(bundle, out->data, out->len, member->offset, err);
}

const char *bundle_digest(const struct bundle *bundle, const struct member *member, struct err *err)
{
	char block[STREAM_BLOCK_BYTES];
	autohash struct hash hash;

	hash_begin(&hash);
	for (uint64_t done = 0; done < member->size;) {
		uint64_t left = member->size - done;
		size_t len = left < sizeof(block) ? (size_t)left : sizeof(block);

		if (read_range(bundle, block, len, member->offset + done, err) < 0)
			return NULL;
		hash_add(&hash, block, len);
		done += len;
	}
	return hash_end(bundle->arena, &hash);
}
