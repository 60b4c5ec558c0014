/* Writes a sandbox's trail. The sandbox decides how many events there are, and what they say. */
#include "sandbox/audit.h"

#include "base/clock.h"
#include "base/scope.h"
#include "sandbox/definition.h"
#include "sandbox/event_json.h"
#include "sandbox/profile_advice.h"
#include "sandbox/record.h"
#include "sandbox/trail.h"

#define GATHER_MAX_BYTES 65536

struct audit {
	struct arena *arena;
	const struct host *host;
	const struct workspace *workspace;
	const char *name, *program;
	uint64_t started_ms;

	struct digest digest;
	int dir, file;
	uint64_t part;
	size_t part_bytes; /* with those still gathered */
	struct buf gathered;
	bool closed;
};

struct audit *audit_new(struct arena *arena, const struct host *host,
			const struct workspace *workspace, const char *name, const char *program)
{
	struct audit *audit = arena_alloc(arena, sizeof(*audit));

	*audit = (struct audit){ .arena = arena,
				 .host = host,
				 .workspace = workspace,
				 .name = name,
				 .program = program ? program : "",
				 .started_ms = clock_us(CLOCK_REALTIME) / 1000,
				 .dir = -1,
				 .file = -1 };
	return audit;
}

/* A line that a crash cut short must not swallow the next. */
static int reopen_part(const struct trail_reader *reader, size_t *bytes)
{
	autoarena struct arena arena = { 0 };
	autoclose int file =
		file_open(reader->dir, trail_part_name(&arena, reader->part), O_WRONLY | O_APPEND);
	struct stat st;

	if (file < 0 || fstat(file, &st) < 0 || !st.st_size ||
	    (reader->unread.len > reader->taken && file_write_all(file, "\n", 1) < 0))
		return -1;
	*bytes = (size_t)st.st_size + 1;
	return move_fd(&file);
}

void audit_resume(struct audit *audit)
{
	autotrail struct trail_reader reader =
		trail_reader(trail_path(audit->arena, audit->host, audit->name));
	struct err unused;
	int got = trail_digest(&reader, &audit->digest, &unused);

	audit->part = reader.part;
	if (got < 0 || !reader.part)
		return;
	audit->file = reopen_part(&reader, &audit->part_bytes);
	audit->dir = move_fd(&reader.dir);
}

struct ended {
	const char *path;
	uint64_t changed_ns;
};

static int newest_first(const void *left, const void *right)
{
	const struct ended *one = left, *other = right;

	return (one->changed_ns < other->changed_ns) - (one->changed_ns > other->changed_ns);
}

/* Leaves room for one more among the trails of sandboxes that have ended. */
static void prune(const struct host *host)
{
	autoarena struct arena arena = { 0 };
	strings names = trail_names(&arena, host);
	VEC(struct ended) ended = { 0 };

	if (names.len < TRAILS_MAX)
		return;
	vec_each(name, &names) {
		autoclose int live = record_open_live(host, *name);
		const char *path = trail_path(&arena, host, *name);
		struct stat st;

		if (live < 0 && !definition_exists(host, *name) && lstat(path, &st) == 0)
			vec_push(&arena, &ended, (struct ended){ path, clock_ns_of(st.st_mtim) });
	}
	if (ended.len)
		qsort(ended.items, ended.len, sizeof(*ended.items), newest_first);
	for (size_t i = TRAILS_MAX - 1; i < ended.len; i++)
		trail_remove(ended.items[i].path);
}

static void close_trail(struct audit *audit)
{
	audit->closed = true;
	close_fd(&audit->file);
	close_fd(&audit->dir);
	buf_free(&audit->gathered);
}

static int give_up(struct audit *audit, struct err *err)
{
	int cause = errno;

	close_trail(audit);
	return fail(err, cause, "the audit trail stops here; cannot write %s",
		    trail_path(audit->arena, audit->host, audit->name));
}

/* The digest goes first, so that no flood of later events can push a denial out of the trail. */
static void add_opening(const struct audit *audit, struct buf *out)
{
	autoarena struct arena arena = { 0 };
	const struct trail_header header = { record_workspace(&arena, audit->workspace),
					     audit->program, audit->started_ms };
	blocked_list lines = digest_list(&arena, &audit->digest);

	json_add_line(out, trail_header_json(audit->name, &header));
	vec_each(line, &lines)
		json_add_line(out, trail_digest_json(line));
}

static int begin_part(struct audit *audit)
{
	autoarena struct arena arena = { 0 };
	autobuf struct buf opening = { 0 };
	const char *name = trail_part_name(&arena, ++audit->part);

	if (audit->dir < 0) {
		prune(audit->host);
		audit->dir = dir_make(AT_FDCWD, trail_path(&arena, audit->host, audit->name));
		if (audit->dir < 0)
			return -1;
	}
	if (audit->part > 2)
		unlinkat(audit->dir, trail_part_name(&arena, audit->part - 2), 0);
	add_opening(audit, &opening);
	if (file_replace(audit->dir, name, opening.data, opening.len, 0600) < 0)
		return -1;
	close_fd(&audit->file);
	audit->file = file_open(audit->dir, name, O_WRONLY | O_APPEND);
	audit->part_bytes = opening.len;
	return audit->file < 0 ? -1 : 0;
}

int audit_flush(struct audit *audit, struct err *err)
{
	if (!audit->gathered.len)
		return 0;
	if (file_write_all(audit->file, audit->gathered.data, audit->gathered.len) < 0)
		return give_up(audit, err);
	buf_consume(&audit->gathered, audit->gathered.len);
	return 0;
}

static int append(struct audit *audit, const struct egress_event *event, struct err *err)
{
	autobuf struct buf line = { 0 };

	json_add_line(&line, event_to_json(event));
	if (audit->file < 0 || audit->part_bytes + line.len > TRAIL_PART_MAX_BYTES) {
		if (audit_flush(audit, err) < 0)
			return -1;
		if (begin_part(audit) < 0)
			return give_up(audit, err);
	}
	buf_add(&audit->gathered, line.data, line.len);
	audit->part_bytes += line.len;
	return audit->gathered.len > GATHER_MAX_BYTES ? audit_flush(audit, err) : 0;
}

int audit_add(struct audit *audit, const struct egress_event *event, struct err *err)
{
	autoarena struct arena arena = { 0 };
	struct blocked one = digest_line_of(&arena, event);

	/* In this order, or a new part would have the event both in its digest and after it. */
	int result = audit->closed ? 0 : append(audit, &one.last, err);
	digest_add(&audit->digest, &one);
	return result;
}

const struct digest *audit_digest(const struct audit *audit)
{
	return &audit->digest;
}

blocked_list audit_finish(struct audit *audit)
{
	blocked_list lines = digest_list(audit->arena, &audit->digest);
	struct err unused;

	audit_flush(audit, &unused);
	close_trail(audit);
	digest_free(&audit->digest);
	profile_advice_add(audit->arena, audit->host->config_dir, &lines);
	return lines;
}
