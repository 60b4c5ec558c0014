/* Walks a tree into a tape. A sandbox may be changing the tree, so no link is followed. */
#include "base/buf.h"
#include "base/file.h"
#include "base/scope.h"
#include "base/text.h"
#include "transfer/transfer.h"

/* A name may have become a FIFO since it was listed. */
#define OPEN_FLAGS (O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_NOCTTY | O_CLOEXEC)

struct sender {
	struct transfer *transfer;
	const struct source *source;
	struct filter *filter;
	struct buf path; /* for messages; after a failure, where that was */
	size_t depth;
	struct err *err;
};

struct entry_at {
	int dir;
	const char *name, *sent_name;
	unsigned char type; /* DT_... */
};

static int send_entry(struct sender *sender, const struct entry_at *entry);

static int announce(struct sender *sender, enum tape_type type, const char *name,
		    const struct stat *st)
{
	struct tape_record record = { .type = type };

	memcpy(record.name, name, strnlen(name, NAME_MAX));
	if (st) {
		record.mode = st->st_mode;
		record.modified = st->st_mtim;
		record.size = S_ISDIR(st->st_mode) ? 0 : (uint64_t)st->st_size;
	}
	return tape_put_record(&sender->transfer->tape, &record, sender->err);
}

static int leave_out(struct sender *sender, const struct entry_at *entry, enum tape_type type)
{
	if (!sender->depth)
		return fail(sender->err, 0, "it is no file, directory or link");
	transfer_remark(sender->transfer, type == TAPE_SPECIAL ? REMARK_SPECIAL : REMARK_UNREADABLE,
			sender->path.data);
	return announce(sender, type, entry->sent_name, NULL);
}

/* What has gone since it was listed is not missed. */
static int cannot_read(struct sender *sender, const struct entry_at *entry)
{
	if (sender->depth && errno == ENOENT)
		return 0;
	if (sender->depth && errno == EACCES)
		return leave_out(sender, entry, TAPE_UNREADABLE);
	return fail(sender->err, errno, "cannot read it");
}

static int send_link(struct sender *sender, const struct entry_at *entry)
{
	autoarena struct arena arena = { 0 };
	const char *target = file_read_link(&arena, entry->dir, entry->name);
	struct stat st;

	if (!target || fstatat(entry->dir, entry->name, &st, AT_SYMLINK_NOFOLLOW) < 0)
		return cannot_read(sender, entry);
	st.st_size = (off_t)strlen(target);
	sender->transfer->links++;
	if (announce(sender, TAPE_LINK, entry->sent_name, &st) < 0)
		return -1;
	return tape_put(&sender->transfer->tape, target, strlen(target), sender->err);
}

static bool is_hidden(const struct sender *sender)
{
	const char *within = sender->path.data + strlen(sender->source->path);

	return strings_sorted_contain(&sender->source->hidden, within + (*within == '/'));
}

static int send_listed(struct sender *sender, int dir, const struct dirent *listed)
{
	struct entry_at entry = { dir, listed->d_name, listed->d_name, listed->d_type };
	struct stat st;

	if (strlen(entry.name) > NAME_MAX)
		return fail(sender->err, ENAMETOOLONG, "cannot send it");
	if (is_hidden(sender)) {
		transfer_remark(sender->transfer, REMARK_HIDDEN, sender->path.data);
		return 0;
	}
	if (entry.type == DT_UNKNOWN) {
		if (fstatat(dir, entry.name, &st, AT_SYMLINK_NOFOLLOW) < 0)
			return cannot_read(sender, &entry);
		entry.type = (unsigned char)IFTODT(st.st_mode);
	}
	if (sender->filter &&
	    !sender->filter->admits(sender->filter, entry.name, entry.type == DT_DIR))
		return 0;
	return send_entry(sender, &entry);
}

static int send_listing(struct sender *sender, DIR *dir)
{
	struct buf *path = &sender->path;
	size_t len = path->len;

	for (;;) {
		errno = 0;

		const struct dirent *listed = readdir(dir);
		if (!listed)
			return errno ? fail(sender->err, errno, "cannot list it") : 0;
		if (text_equal(listed->d_name, ".") || text_equal(listed->d_name, ".."))
			continue;
		if (path->data[len - 1] != '/')
			buf_add_char(path, '/');
		buf_add_text(path, listed->d_name);
		if (send_listed(sender, dirfd(dir), listed) < 0)
			return -1;
		path->data[path->len = len] = '\0';
	}
}

static int send_directory(struct sender *sender, const struct entry_at *entry, int *fd,
			  const struct stat *st)
{
	struct filter *filter = sender->filter;

	if (sender->depth == TAPE_DEPTH_MAX)
		return fail(sender->err, 0, "it lies more than %d directories deep",
			    TAPE_DEPTH_MAX);

	autoclosedir DIR *dir = fdopendir(*fd);
	if (!dir)
		return fail(sender->err, errno, "cannot list it");
	move_fd(fd);
	if ((filter && filter->enter(filter, dirfd(dir), entry->name, sender->err) < 0) ||
	    announce(sender, TAPE_DIRECTORY, entry->sent_name, st) < 0)
		return -1;
	sender->transfer->directories++;
	sender->depth++;
	if (send_listing(sender, dir) < 0)
		return -1;
	sender->depth--;
	if (filter)
		filter->leave(filter);
	return announce(sender, TAPE_UP, "", NULL);
}

static int send_entry(struct sender *sender, const struct entry_at *entry)
{
	struct transfer *transfer = sender->transfer;
	struct stat st;

	if (entry->type == DT_LNK)
		return send_link(sender, entry);
	if (entry->type != DT_REG && entry->type != DT_DIR)
		return leave_out(sender, entry, TAPE_SPECIAL);

	autoclose int fd = openat(entry->dir, entry->name, OPEN_FLAGS);
	if (fd < 0 || fstat(fd, &st) < 0)
		return cannot_read(sender, entry);
	if (S_ISDIR(st.st_mode))
		return send_directory(sender, entry, &fd, &st);
	if (!S_ISREG(st.st_mode))
		return leave_out(sender, entry, TAPE_SPECIAL);
	if (announce(sender, TAPE_FILE, entry->sent_name, &st) < 0)
		return -1;
	transfer->files++;
	transfer->bytes += transfer->file_bytes = (uint64_t)st.st_size;
	return tape_put_content(&transfer->tape, fd, transfer->file_bytes, sender->err);
}

int transfer_send(struct transfer *transfer, const struct source *source, struct filter *filter,
		  struct err *err)
{
	autoarena struct arena arena = { 0 };
	struct sender sender = {
		.transfer = transfer, .source = source, .filter = filter, .err = err
	};
	struct stat st;

	if (fstatat(source->dir, source->entry, &st, AT_SYMLINK_NOFOLLOW) < 0)
		return fail(err, errno, "%.1000s", source->path);

	struct entry_at top = { source->dir, source->entry, place_name(&arena, source->path),
				(unsigned char)IFTODT(st.st_mode) };
	struct greeting greeting = { st.st_dev, st.st_ino };
	int result = 0;

	buf_add_text(&sender.path, source->path);
	if (tape_put_greeting(&transfer->tape, &greeting, err) < 0 ||
	    send_entry(&sender, &top) < 0 || announce(&sender, TAPE_END, "", NULL) < 0 ||
	    tape_flush(&transfer->tape, err) < 0)
		result = fail_context(err, "%s", text_shorten(&arena, sender.path.data, 1000));
	buf_free(&sender.path);
	return result;
}
