/*
 * Records lie in STATE/runs, out of any sandbox's reach. Each has two locks, which the kernel drops
 * however their holders end. A record is complete before the command starts, so one that is cut
 * short stands for a run that did nothing.
 */
#include "sandbox/record.h"

#include <poll.h>

#include "base/clock.h"
#include "base/scope.h"
#include "base/text.h"
#include "changes/markers.h"
#include "driver/cgroup.h"
#include "driver/engine/note.h"
#include "driver/remote/note.h"
#include "sandbox/definition.h"
#include "sandbox/private_files.h"
#include "sandbox/state.h"
#include "sandbox/trail.h"

#define FORMAT "hutch run 1\n"
#define RECORD_MAX_BYTES ((size_t)1 << 30)
#define RECORDS_MAX 1000000
#define DYING_WAIT_MS 3000
#define FILES_SUFFIX "+files" /* no name has a "+" */

enum {
	LOCK_KEEPER,
	LOCK_SANDBOX
};

static struct flock lock_range(int which)
{
	return (struct flock){
		.l_type = F_WRLCK, .l_whence = SEEK_SET, .l_start = which, .l_len = 1
	};
}

static int lock(int fd, int which)
{
	struct flock range = lock_range(which);

	return fcntl(fd, F_OFD_SETLK, &range);
}

/* Whoever held the lock before may have removed the file. */
static bool own_record(int fd)
{
	struct stat st;

	return lock(fd, LOCK_KEEPER) == 0 && fstat(fd, &st) == 0 && st.st_nlink > 0;
}

const char *record_run_dir(struct arena *arena, const struct host *host, const char *name)
{
	return arena_printf(arena, "%s/runs/%s" FILES_SUFFIX, host->state_dir, name);
}

int record_make_run_dir(const struct record *record)
{
	autoarena struct arena arena = { 0 };

	return dir_make(record->runs, arena_printf(&arena, "%s" FILES_SUFFIX, record->name));
}

const char *record_workspace(struct arena *arena, const struct workspace *workspace)
{
	return text_to_utf8(arena, workspace->root ? workspace->root : workspace->repository);
}

static int reserve(int runs, const char *name, struct err *err)
{
	/* Between our open and our lock, another command may take the file for a leftover. */
	for (int tries = 0; tries < 100; tries++) {
		autoclose int fd = file_open(runs, name, O_RDWR | O_CREAT | O_EXCL);

		if (fd < 0 && errno == EEXIST && !tries)
			return fail(err, 0, "a sandbox named %s is running; choose another --name",
				    name);
		if (fd < 0 && errno != EEXIST)
			break;
		if (fd >= 0 && own_record(fd))
			return move_fd(&fd);
		poll(NULL, 0, 1);
	}
	return fail(err, errno, "record the run in the state directory");
}

/* A run that uses no network makes no trail, and must not be taken for the last of its name. */
static void forget_namesake(const struct host *host, const char *name)
{
	autoarena struct arena arena = { 0 };

	trail_remove(trail_path(&arena, host, name));
}

static int refuse_stored(const struct host *host, const char *name, struct err *err)
{
	if (!definition_exists(host, name))
		return 0;
	return fail(err, 0,
		    "a sandbox named %s exists; use `hutch exec %s`, or choose another --name",
		    name, name);
}

int record_create(const struct host *host, const char *name, enum record_kind kind,
		  struct record *record, struct err *err)
{
	autoclose int state = state_open(host, err);

	if (state < 0 || (kind == RECORD_NAMED && refuse_stored(host, name, err) < 0))
		return -1;
	if (kind == RECORD_NAMED && definition_is_claimed(host, name))
		definitions_sweep(host, NULL);
	autoclose int runs = dir_make(state, "runs");
	if (runs < 0)
		return fail(err, errno, "make %s/runs", host->state_dir);
	int file = reserve(runs, name, err);
	if (file < 0)
		return -1;

	*record = (struct record){ .name = name,
				   .file = file,
				   .sandbox_lock = file_open(runs, name, O_RDWR),
				   .started_ms = clock_us(CLOCK_REALTIME) / 1000 };
	record->runs = move_fd(&runs);
	if (record->sandbox_lock < 0 || lock(record->sandbox_lock, LOCK_SANDBOX) < 0)
		return fail(err, errno, "lock the run's record");
	if (kind != RECORD_NAMED)
		return 0;
	/* Again, as only now can nobody else store one. */
	if (refuse_stored(host, name, err) < 0)
		return -1;
	forget_namesake(host, name);
	return 0;
}

static void record_codec(struct codec *codec, struct record *record)
{
	codec_text(codec, &record->cgroup);
	baseline_codec(codec, &record->baseline);
}

/* It follows the rest, and the records of the first release lack it. */
static void summary_codec(struct codec *codec, struct record_summary *summary, strings *staged)
{
	codec_text(codec, &summary->workspace);
	codec_text(codec, &summary->repository_dir);
	codec_u64(codec, &summary->started_ms);
	if (codec->out || codec->left)
		codec_text(codec, &summary->image);
	if (codec->out || codec->left)
		codec_strings(codec, staged);
}

int record_save(struct record *record, struct err *err)
{
	autoarena struct arena arena = { 0 };
	autobuf struct buf bytes = { 0 };
	struct codec codec = codec_writer(&bytes);

	buf_add_text(&bytes, FORMAT);
	record_codec(&codec, record);
	if (record->workspace)
		summary_codec(&codec,
			      &(struct record_summary){ record_workspace(&arena, record->workspace),
							record->workspace->state_dir,
							record->started_ms, record->image },
			      &record->baseline.staged);
	if (lseek(record->file, 0, SEEK_SET) < 0 ||
	    file_write_all(record->file, bytes.data, bytes.len) < 0)
		return fail(err, errno, "record the run in the state directory");
	return 0;
}

/* A record may be saved over a longer one, so bytes left over are no fault. */
static bool load(struct arena *arena, struct record *record, struct record_summary *summary)
{
	struct bytes bytes;

	if (file_read_fd(arena, record->file, RECORD_MAX_BYTES, &bytes) < 0 ||
	    !text_after(bytes.data, FORMAT))
		return false;

	struct codec codec =
		codec_reader(arena, bytes.data + strlen(FORMAT), bytes.len - strlen(FORMAT));
	record_codec(&codec, record);
	if (codec.failed)
		return false;

	struct record_summary read = { 0 };
	summary_codec(&codec, &read, &record->baseline.staged);
	if (codec.failed)
		record->baseline.staged = (strings){ 0 };
	else if (summary)
		*summary = read;
	return true;
}

struct record_summary record_summarise(struct arena *arena, int file)
{
	struct record_summary summary = { "", "", 0, "" };

	load(arena, &(struct record){ .file = file }, &summary);
	return summary;
}

bool record_is_live(int file)
{
	struct flock range = lock_range(LOCK_KEEPER);

	return fcntl(file, F_OFD_GETLK, &range) == 0 && range.l_type != F_UNLCK;
}

int record_open(const struct host *host, const char *name)
{
	autoarena struct arena arena = { 0 };

	return file_open(AT_FDCWD, arena_printf(&arena, "%s/runs/%s", host->state_dir, name),
			 O_RDONLY);
}

bool record_exists(const struct host *host, const char *name)
{
	autoclose int file = record_open(host, name);

	return file >= 0 || errno != ENOENT;
}

int record_open_live(const struct host *host, const char *name)
{
	autoclose int file = record_open(host, name);

	return file >= 0 && record_is_live(file) ? move_fd(&file) : -1;
}

static void clear(const struct record *record, bool unsettled)
{
	autoarena struct arena arena = { 0 };
	const char *files = arena_printf(&arena, "%s" FILES_SUFFIX, record->name);

	cgroup_remove(record->cgroup);
	/* The record goes last, so that what resists removal is tried again. */
	if (private_files_remove_outside(record->runs, files) == 0 &&
	    dir_remove_tree(record->runs, files) == 0 && !unsettled)
		unlinkat(record->runs, record->name, 0);
}

void record_finish(struct record *record, bool unsettled)
{
	if (!record->name)
		return;
	clear(record, !markers_release(record->runs, record->name, &record->markers) || unsettled);
	close_fd(&record->sandbox_lock);
	close_fd(&record->file);
	close_fd(&record->runs);
	record->name = NULL;
}

static strings list_records(struct arena *arena, int runs)
{
	strings all, names = { 0 };

	dir_list(arena, runs, ".", RECORDS_MAX, &all);
	vec_each(name, &all)
		if (!text_ends_with(*name, FILES_SUFFIX))
			vec_push(arena, &names, *name);
	return names;
}

strings record_names(struct arena *arena, const struct host *host)
{
	autoclose int runs = file_open(AT_FDCWD, path_join(arena, host->state_dir, "runs"),
				       O_PATH | O_DIRECTORY);

	return runs < 0 ? (strings){ 0 } : list_records(arena, runs);
}

baseline_list records_running(struct arena *arena, const struct record *own)
{
	strings names = list_records(arena, own->runs);
	baseline_list running = { 0 };

	vec_each(name, &names) {
		autoclose int file =
			text_equal(*name, own->name) ? -1 : file_open(own->runs, *name, O_RDONLY);
		struct record other = { .file = file };

		if (file >= 0 && load(arena, &other, NULL))
			vec_push(arena, &running, other.baseline);
	}
	return running;
}

/* A throwaway container removes itself, unless it never started. A pod does not. */
static void remove_place(const struct host *host, int runs, const char *name)
{
	autoarena struct arena arena = { 0 };
	autoclose int dir = file_open(runs, arena_printf(&arena, "%s" FILES_SUFFIX, name),
				      O_PATH | O_DIRECTORY);
	struct err unused;

	if (dir < 0)
		return;
	note_clear(host, NULL, dir, &unused);
	remote_note_clear(host, record_run_dir(&arena, host, name), &unused);
}

static int recover(const struct host *host, int runs, const char *name, struct change_log *log,
		   struct err *err)
{
	autoarena struct arena arena = { 0 };
	autoclose int file = file_open(runs, name, O_RDWR);
	struct record record = { .name = name, .runs = runs, .file = file };

	if (file < 0 || !own_record(file))
		return 0;

	/*
	 * The supervisor has just lost its keeper, and is still killing what could undo the repair.
	 */
	uint64_t deadline_ms = clock_now_ms() + DYING_WAIT_MS;
	bool alive;
	while ((alive = lock(file, LOCK_SANDBOX) < 0) && clock_wait_ms(deadline_ms) > 0)
		poll(NULL, 0, 1);

	int result = 0;
	if (load(&arena, &record, NULL))
		result = changes_settle(&record.baseline, log, err);
	else
		record.cgroup = NULL;
	/*
	 * A failure that will not pass is told once; replayed, it would undo the user's later
	 * edits.
	 */
	bool passing =
		result < 0 && (err->code == ENOSPC || err->code == EDQUOT || err->code == EROFS);
	remove_place(host, runs, name);
	record.markers = markers_count(runs, name);
	clear(&record, alive || !markers_release(runs, name, &record.markers) || passing);
	return result;
}

int records_recover(const struct host *host, struct change_log *log, struct err *err)
{
	autoarena struct arena arena = { 0 };
	autoclose int runs = file_open(AT_FDCWD, path_join(&arena, host->state_dir, "runs"),
				       O_PATH | O_DIRECTORY);
	if (runs >= 0)
		dir_unlock(runs); /* a degraded sandbox can change modes anywhere */

	strings names = runs < 0 ? (strings){ 0 } : list_records(&arena, runs);
	int result = 0;

	if (names.len && state_check(host, err) < 0)
		return -1;
	vec_each(name, &names)
		if (recover(host, runs, *name, log, err) < 0)
			result = -1;
	return result;
}
