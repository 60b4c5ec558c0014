/*
 * Stages an untrusted image in a workplace, and moves it into the store. All that can fail for
 * want of space comes first, then one flush, and then only renames: the layers, the record, the
 * names. So neither a kill nor a power cut leaves a name or a record that leads to less than all.
 */
#include "image/intake.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>
#include <sys/file.h>

#include "base/path.h"
#include "base/scope.h"
#include "image/intake/accounts.h"
#include "image/intake/pipeline.h"
#include "image/intake/stream.h"
#include "image/names.h"
#include "image/record.h"

struct intake {
	struct arena *arena;
	struct store store;
	struct workplace place;
	struct image_record record;
	strings diff_ids;
	int holds[IMAGE_LAYERS_MAX]; /* on the layers that the store has; -1 for the others */
	bool unpacked[IMAGE_LAYERS_MAX];
	struct pipeline pipeline;
	size_t current;
};

static const char *staged(const struct intake *intake, const char *kind, size_t index)
{
	return arena_printf(intake->arena, "%s/%s-%zu", intake->place.path, kind, index);
}

static const char *stored_layer(const struct intake *intake, size_t index)
{
	return store_layer_path(&intake->store, intake->record.chains.items[index]);
}

/* The roots of the lowest `count` layers, wherever each is just now. */
static strings layer_roots(const struct intake *intake, size_t count)
{
	strings roots = { 0 };

	for (size_t i = 0; i < count; i++) {
		const char *layer =
			intake->holds[i] < 0 ? staged(intake, "layer", i) : stored_layer(intake, i);

		vec_push(intake->arena, &roots, path_join(intake->arena, layer, "root"));
	}
	return roots;
}

/* For a system call that failed. */
static int fail_to_write(const struct intake *intake, struct err *err)
{
	err_set(err, errno, "write to %s", intake->store.path);
	return store_blame_space(&intake->store, err);
}

static int check_filesystem(const struct intake *intake, struct err *err)
{
	const char *lacking = NULL;

	if (mknodat(intake->place.dir, "whiteout", S_IFCHR, 0) < 0)
		lacking = "whiteouts";
	else if (directory_make_opaque(intake->place.dir) < 0)
		lacking = "user extended attributes";
	if (!lacking)
		return 0;
	if (errno == ENOSPC || errno == EDQUOT)
		return fail_to_write(intake, err);
	return fail(err, 0,
		    "the filesystem of %s cannot hold %s (%s), which images need; point "
		    "XDG_STATE_HOME at a local one, such as ext4, XFS or Btrfs",
		    intake->store.path, lacking, strerror(errno));
}

static int take_place(struct intake *intake, struct err *err)
{
	autoclose int lock = layout_lock(&intake->store, err);

	if (lock < 0 || workplace_make(&intake->store, &intake->place, err) < 0)
		return store_blame_space(&intake->store, err);
	for (size_t i = 0; i < intake_layer_count(intake); i++) {
		intake->holds[i] = store_hold(&intake->store, stored_layer(intake, i), LOCK_SH);
		if (intake->holds[i] < 0 && errno != ENOENT)
			return fail(err, errno, "open layer %zu in %s", i + 1, intake->store.path);
	}
	return 0;
}

static int prepare(struct intake *intake, const char *state_dir, struct bytes config,
		   struct err *err)
{
	struct err ignored;

	if (image_config_parse(intake->arena, config, &intake->record, &intake->diff_ids, err) <
		    0 ||
	    image_record_check_platform(&intake->record, err) < 0 ||
	    layout_make(intake->arena, state_dir, &intake->store, err) < 0)
		return -1;
	/* What cannot be cleared is for `prune` to report. */
	workplaces_sweep(&intake->store, &ignored);
	return take_place(intake, err) < 0 ? -1 : check_filesystem(intake, err);
}

struct intake *intake_begin(struct arena *arena, const char *state_dir, struct bytes config,
			    struct err *err)
{
	struct intake *intake = arena_alloc(arena, sizeof(*intake));

	*intake = (struct intake){ .arena = arena, .store.dir = -1, .place.dir = -1 };
	array_each(hold, intake->holds)
		*hold = -1;
	if (prepare(intake, state_dir, config, err) == 0)
		return intake;
	intake_close(intake);
	return NULL;
}

const char *intake_image_id(const struct intake *intake)
{
	return intake->record.image.id;
}

size_t intake_layer_count(const struct intake *intake)
{
	return intake->diff_ids.len;
}

bool intake_needs_layer(const struct intake *intake, size_t index)
{
	return intake->holds[index] < 0 && !intake->unpacked[index];
}

int intake_scratch_file(struct intake *intake, struct err *err)
{
	int fd = openat(intake->place.dir, ".", O_TMPFILE | O_RDWR | O_CLOEXEC, 0600);

	return fd < 0 ? fail(err, errno, "make a file in %s", intake->store.path) : fd;
}

int intake_begin_layer_part(struct intake *intake, size_t index, int source, uint64_t len,
			    struct err *err)
{
	struct pipeline_request request = {
		.store = intake->store.path,
		.diff_id = intake->diff_ids.items[index],
		.len = len,
		.layers = layer_roots(intake, index + 1),
	};
	const char *root = request.layers.items[index];
	int store = intake->store.dir;

	/* A layer may be begun again, after a download that broke. */
	pipeline_cancel(&intake->pipeline);
	if (dir_remove_tree(store, staged(intake, "layer", index)) < 0 ||
	    mkdirat(store, staged(intake, "layer", index), 0700) < 0 ||
	    mkdirat(store, root, 0755) < 0 || fchmodat(store, root, 0755, 0) < 0)
		return fail_to_write(intake, err);
	intake->current = index;
	if (pipeline_start(&request, source, &intake->pipeline, err) < 0)
		return -1;
	return intake->pipeline.report;
}

int intake_begin_layer(struct intake *intake, size_t index, int source, struct err *err)
{
	return intake_begin_layer_part(intake, index, source, STREAM_WHOLE, err);
}

static int write_new(const struct intake *intake, const char *path, const char *text)
{
	autoclose int fd = file_open(intake->store.dir, path, O_WRONLY | O_CREAT | O_EXCL);

	return fd < 0 ? -1 : file_write_all(fd, text, strlen(text));
}

static int note_size(const struct intake *intake, int64_t bytes, struct err *err)
{
	const char *layer = staged(intake, "layer", intake->current);

	if (write_new(intake, path_join(intake->arena, layer, "size"),
		      arena_printf(intake->arena, "%" PRId64, bytes)) < 0)
		return fail(err, errno, "cannot write it");
	return 0;
}

int intake_end_layer(struct intake *intake, struct err *err)
{
	int64_t bytes = pipeline_wait(&intake->pipeline, err);

	if (bytes >= 0 && note_size(intake, bytes, err) == 0) {
		intake->unpacked[intake->current] = true;
		return 0;
	}
	err_prefix(err, "layer %zu of %zu", intake->current + 1, intake_layer_count(intake));
	return store_blame_space(&intake->store, err);
}

/* Settles now what a launch would otherwise have to look for in the layers. */
static int complete_record(struct intake *intake, struct err *err)
{
	strings roots = layer_roots(intake, intake_layer_count(intake));
	struct reach reach = { .store = intake->store.path, .layers = &roots };

	for (size_t i = 0; i < roots.len; i++) {
		autoclose int root = file_open(intake->store.dir, roots.items[i], O_RDONLY);

		if (intake_needs_layer(intake, i) || root < 0)
			return fail(err, 0, "layer %zu of the image is missing", i + 1);
		/* overlayfs pays no heed to that mark on a layer's root. */
		if (directory_is_opaque(root))
			intake->record.covered = i;
	}
	return accounts_read(intake->arena, &reach, &intake->record.image, err);
}

/* One flush of the filesystem costs far less than one for each file. */
static int flush(const struct intake *intake)
{
	autoclose int record = file_open(intake->store.dir, staged(intake, "record", 0), O_RDONLY);

	array_each(unpacked, intake->unpacked)
		if (*unpacked)
			return syncfs(intake->store.dir);
	return fsync(record);
}

static int stage_rest(const struct intake *intake, const strings *names)
{
	if (write_new(intake, staged(intake, "record", 0),
		      image_record_encode(intake->arena, &intake->record).data) < 0)
		return -1;
	for (size_t i = 0; i < names->len; i++) {
		struct image_name name = { names->items[i], intake_image_id(intake) };

		if (image_name_prepare(&intake->store, &name, staged(intake, "name", i)) < 0)
			return -1;
	}
	return flush(intake);
}

/* What is there already has the same content, and somebody may hold it. */
static int move_unless_present(int store, const char *from, const char *to)
{
	return faccessat(store, to, F_OK, 0) == 0 ? 0 : renameat(store, from, store, to);
}

static int publish(const struct intake *intake, const strings *names)
{
	const char *record = path_join(intake->arena, "ids", digest_hex(intake_image_id(intake)));
	int store = intake->store.dir;

	for (size_t i = 0; i < intake_layer_count(intake); i++)
		if (move_unless_present(store, staged(intake, "layer", i),
					stored_layer(intake, i)) < 0)
			return -1;
	if (move_unless_present(store, staged(intake, "record", 0), record) < 0)
		return -1;
	for (size_t i = 0; i < names->len; i++)
		if (renameat(store, staged(intake, "name", i), store,
			     image_name_path(&intake->store, names->items[i])) < 0)
			return -1;
	return 0;
}

int intake_commit(struct intake *intake, const strings *names, struct err *err)
{
	if (complete_record(intake, err) < 0)
		return -1;
	if (stage_rest(intake, names) < 0)
		return fail_to_write(intake, err);

	autoclose int lock = layout_lock(&intake->store, err);
	if (lock < 0)
		return -1;
	return publish(intake, names) < 0 ? fail_to_write(intake, err) : 0;
}

void intake_close(struct intake *intake)
{
	if (!intake)
		return;
	pipeline_cancel(&intake->pipeline);
	workplace_remove(&intake->store, &intake->place);
	array_each(hold, intake->holds)
		close_fd(hold);
	layout_close(&intake->store);
}
