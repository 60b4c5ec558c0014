/*
 * Builds a tree from a tape, every byte of which may be hostile. Each record names one entry of
 * a directory that is held open, and no link is followed, so nothing lands outside the destination.
 */
#include <strings.h>

#include "base/buf.h"
#include "base/file.h"
#include "base/scope.h"
#include "base/text.h"
#include "transfer/landing.h"
#include "transfer/links.h"
#include "transfer/transfer.h"

#define DISCARD (-1) /* in the place of a directory */

struct receiver {
	struct transfer *transfer;
	const struct order *order;
	struct landing_site site;
	struct link_guard guard;
	struct buf path; /* for messages; after a failure, where that was */
	size_t top_len;  /* of the top directory in `path` */
	size_t depth;
	struct err *err;
};

static int receive_entry(struct receiver *receiver, int dir, const char *name,
			 const struct tape_record *record);

static int fail_order(struct receiver *receiver)
{
	return fail(receiver->err, 0, "the sender gives a record out of place");
}

static int fail_landing(struct receiver *receiver)
{
	if (errno == EISDIR)
		return fail(receiver->err, 0, "it is a directory, and a file cannot replace it");
	return fail(receiver->err, errno, "cannot create it");
}

static void remark(struct receiver *receiver, enum remark remark)
{
	transfer_remark(receiver->transfer, remark, receiver->path.data);
}

static void extend_path(struct buf *path, const char *name)
{
	if (path->len && path->data[path->len - 1] != '/')
		buf_add_char(path, '/');
	buf_add_text(path, name);
}

static int receive_file(struct receiver *receiver, int dir, const char *name,
			const struct tape_record *record)
{
	struct transfer *transfer = receiver->transfer;
	autolanding struct landing landing = LANDING_IN(dir);

	if (dir == DISCARD)
		return tape_take_content(&transfer->tape, -1, record->size, receiver->err);
	if (landing_begin(&landing, &receiver->site, record->mode & ACCESSPERMS) < 0)
		return fail_landing(receiver);
	transfer->files++;
	transfer->bytes += transfer->file_bytes = record->size;
	if (tape_take_content(&transfer->tape, landing.fd, record->size, receiver->err) < 0)
		return -1;
	if (landing_finish(&landing, &receiver->site, name, record->modified) < 0)
		return fail_landing(receiver);
	return 0;
}

static bool admits_link(struct receiver *receiver, const char *name, const char *target)
{
	autoarena struct arena arena = { 0 };
	const struct buf *path = &receiver->path;

	if (!receiver->depth)
		return link_may_stand_alone(receiver->order->destination->dir, target);

	const char *dir = arena_copy(&arena, path->data + receiver->top_len,
				     path->len - receiver->top_len - strlen(name));
	return link_guard_admits(&receiver->guard, dir, receiver->depth - 1, target);
}

static int receive_link(struct receiver *receiver, int dir, const char *name,
			const struct tape_record *record)
{
	autoarena struct arena arena = { 0 };
	autolanding struct landing landing = LANDING_IN(dir);
	size_t len = (size_t)record->size;
	char *target = arena_alloc(&arena, len + 1);

	if (tape_take(&receiver->transfer->tape, target, len, receiver->err) < 0)
		return -1;
	if (strlen(target) != len)
		return fail(receiver->err, 0, "the sender gives a malformed link");
	if (dir == DISCARD)
		return 0;
	if (receiver->order->guards_host && !admits_link(receiver, name, target)) {
		remark(receiver, REMARK_LINK);
		return 0;
	}
	if (landing_link(&landing, name, target, record->modified) < 0)
		return fail_landing(receiver);
	receiver->transfer->links++;
	return 0;
}

static int receive_listing(struct receiver *receiver, int dir)
{
	struct buf *path = &receiver->path;
	size_t len = path->len;
	struct tape_record record;

	while (tape_take_record(&receiver->transfer->tape, &record, receiver->err) == 0) {
		if (record.type == TAPE_UP)
			return 0;
		if (text_equal(record.name, "."))
			return fail_order(receiver);
		extend_path(path, record.name);
		receiver->depth++;
		if (receive_entry(receiver, dir, record.name, &record) < 0)
			return -1;
		receiver->depth--;
		path->data[path->len = len] = '\0';
	}
	return -1;
}

/* One that was there keeps its mode. If an earlier copy made it read-only, it opens for a while. */
static int merge_directory(struct receiver *receiver, int dir, const struct tape_record *record)
{
	struct stat st;
	bool unlocked = !(record->mode & S_IWUSR) && fstat(dir, &st) == 0 &&
			(st.st_mode & 07777) == record->mode &&
			fchmod(dir, record->mode | S_IWUSR) == 0;
	int result = receive_listing(receiver, dir);

	if (unlocked)
		fchmod(dir, record->mode);
	return result;
}

static int receive_directory(struct receiver *receiver, int parent, const char *name,
			     const struct tape_record *record)
{
	if (receiver->depth == TAPE_DEPTH_MAX)
		return fail(receiver->err, 0, "it lies more than %d directories deep",
			    TAPE_DEPTH_MAX);
	if (parent == DISCARD)
		return receive_listing(receiver, DISCARD);

	bool is_new = mkdirat(parent, name, record->mode | S_IRWXU) == 0;
	if (!is_new && errno != EEXIST)
		return fail_landing(receiver);

	autoclose int dir = openat(parent, name, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
	if (dir < 0 && (errno == ENOTDIR || errno == ELOOP))
		return fail(receiver->err, 0,
			    "it is a file or link, and a directory cannot replace it; remove it, "
			    "or name another destination");
	if (dir < 0)
		return fail(receiver->err, errno, "cannot open it");
	if (!receiver->depth)
		receiver->guard = (struct link_guard){ .top = dir, .is_new = is_new };
	receiver->transfer->directories++;
	if (!is_new)
		return merge_directory(receiver, dir, record);
	if (receive_listing(receiver, dir) < 0)
		return -1;
	/* A filesystem without modes or times may refuse. */
	fchmod(dir, record->mode);
	futimens(dir, (struct timespec[]){ { .tv_nsec = UTIME_OMIT }, record->modified });
	return 0;
}

/* Git on the host runs what a repository's hooks and settings say. Gives where the entry goes. */
static int guard_git(struct receiver *receiver, int dir, const char *name)
{
	struct stat st;

	if (dir == DISCARD || !receiver->order->guards_host || strcasecmp(name, ".git") != 0)
		return dir;

	bool exists = fstatat(dir, name, &st, AT_SYMLINK_NOFOLLOW) == 0;
	remark(receiver, exists ? REMARK_GIT_KEPT : REMARK_GIT_MADE);
	return exists ? DISCARD : dir;
}

static int receive_entry(struct receiver *receiver, int dir, const char *name,
			 const struct tape_record *record)
{
	switch (record->type) {
	case TAPE_DIRECTORY:
		return receive_directory(receiver, guard_git(receiver, dir, name), name, record);
	case TAPE_FILE:
		return receive_file(receiver, guard_git(receiver, dir, name), name, record);
	case TAPE_LINK:
		return receive_link(receiver, guard_git(receiver, dir, name), name, record);
	case TAPE_SPECIAL:
	case TAPE_UNREADABLE:
		if (dir != DISCARD)
			remark(receiver,
			       record->type == TAPE_SPECIAL ? REMARK_SPECIAL : REMARK_UNREADABLE);
		return 0;
	default:
		return fail_order(receiver);
	}
}

static bool is_source(const struct stat *st, const struct greeting *greeting,
		      const struct tape_record *top)
{
	return st->st_dev == greeting->device && st->st_ino == greeting->inode &&
	       st->st_mtim.tv_sec == top->modified.tv_sec &&
	       st->st_mtim.tv_nsec == top->modified.tv_nsec;
}

/* A host sandbox shares its workspace, where a copy could feed on itself. */
static bool lands_in_source(int dir, const char *name, const struct greeting *greeting,
			    const struct tape_record *top)
{
	autobuf struct buf up = { 0 };
	struct stat st, below = { 0 };

	if (fstatat(dir, name, &st, AT_SYMLINK_NOFOLLOW) == 0 && is_source(&st, greeting, top))
		return true;
	buf_add_text(&up, ".");
	while (fstatat(dir, up.data, &st, 0) == 0 &&
	       (st.st_dev != below.st_dev || st.st_ino != below.st_ino)) {
		if (is_source(&st, greeting, top))
			return true;
		below = st;
		buf_add_text(&up, "/..");
	}
	return false;
}

/* As root, a download to /dev/null would replace that. */
static bool is_special(int dir, const char *name)
{
	struct stat st;

	return fstatat(dir, name, &st, 0) == 0 && !S_ISREG(st.st_mode) && !S_ISDIR(st.st_mode);
}

static int receive_top(struct receiver *receiver)
{
	const struct destination *destination = receiver->order->destination;
	const char *asked = receiver->order->name, *name = destination->entry ?: asked;
	struct tape *tape = &receiver->transfer->tape;
	struct err *err = receiver->err;
	struct greeting greeting;
	struct tape_record record;

	if (tape_take_greeting(tape, &greeting, err) < 0 ||
	    tape_take_record(tape, &record, err) < 0)
		return -1;
	if (!text_equal(record.name, asked))
		return fail(err, 0, "the sender gives '%s' where '%s' was asked for", record.name,
			    asked);
	if (record.type != TAPE_DIRECTORY && text_equal(asked, "."))
		return fail_order(receiver);
	if (record.type != TAPE_DIRECTORY && destination->wants_directory)
		return fail(err, 0, "there is no such directory");
	if (!destination->entry && !text_equal(name, "."))
		extend_path(&receiver->path, name);
	receiver->top_len = receiver->path.len;
	if (is_special(destination->dir, name))
		return fail(err, 0, "it is a socket, FIFO or device; name a file or directory");
	if (lands_in_source(destination->dir, name, &greeting, &record))
		return fail(err, 0,
			    "it is the source, or lies in it; the sandbox shares these files with "
			    "the host");
	if (receive_entry(receiver, destination->dir, name, &record) < 0 ||
	    tape_take_record(tape, &record, err) < 0)
		return -1;
	return record.type == TAPE_END ? 0 : fail_order(receiver);
}

int transfer_receive(struct transfer *transfer, const struct order *order, struct err *err)
{
	autoarena struct arena arena = { 0 };
	struct receiver receiver = {
		.transfer = transfer, .order = order, .site = landing_site_inspect(), .err = err
	};

	buf_add_text(&receiver.path, order->destination->path);

	int result = receive_top(&receiver);
	if (result < 0)
		err_prefix(err, "%s", text_shorten(&arena, buf_text(&receiver.path), 1000));
	link_guard_free(&receiver.guard);
	buf_free(&receiver.path);
	return result;
}
