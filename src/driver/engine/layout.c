/*
 * The supervisor of a container may not mount, so each guard is a bind mount that the engine makes.
 * Host paths may be changing under another sandbox's hands: they are opened with no link followed,
 * and the supervisor is told which file that was.
 */
#include "driver/engine/layout.h"

#include "base/path.h"
#include "base/scope.h"
#include "base/text.h"
#include "wire/survey.h"

#define EMPTY_FILE "empty-file"
#define EMPTY_DIR "empty-dir"

struct layout {
	struct berth *berth;
	const struct guest *guest;
	const struct mount_op *planned;
	struct mount_op *ops;
	size_t count;
	int dir;
};

static int look_up(const char *path, struct stat *st)
{
	autoclose int fd = file_open(AT_FDCWD, path, O_PATH);

	return fd < 0 ? -1 : fstat(fd, st);
}

static int bind_file(struct layout *layout, struct mount_op *op, const char *source,
		     struct err *err)
{
	struct stat st;

	if (look_up(source, &st) < 0)
		return fail(err, errno, "mount %s", source);
	op->device = st.st_dev;
	op->inode = st.st_ino;
	berth_mount(layout->berth, (struct container_mount){
					   CONTAINER_BIND, source, op->path,
					   op->flags & MOUNT_READ_ONLY || mount_is_guard(op), 0 });
	return 0;
}

/* Whatever the umask, as the command may have another uid. No `content` makes a directory. */
static int bind_own(struct layout *layout, struct mount_op *op, const char *name,
		    const struct bytes *content, struct err *err)
{
	bool made = content ? faccessat(layout->dir, name, F_OK, 0) == 0 ||
				      file_replace(layout->dir, name, content->data, content->len,
						   0644) == 0
			    : mkdirat(layout->dir, name, 0755) == 0 || errno == EEXIST;

	if (!made || fchmodat(layout->dir, name, content ? 0644 : 0755, 0) < 0)
		return fail(err, errno, "write to %s", layout->berth->dir);
	return bind_file(layout, op, path_join(layout->berth->arena, layout->berth->dir, name),
			 err);
}

/* What is on the host at the place of a mount within one of the user's; else NULL. */
static const char *covered_path(const struct layout *layout, size_t index)
{
	const struct mount_op *op = &layout->planned[index], *holder = &layout->planned[op->parent];

	if (holder->kind != MOUNT_BIND)
		return NULL;
	return path_join(layout->berth->arena, holder->source, path_below(holder->path, op->path));
}

static bool engine_provides(const struct mount_op *op)
{
	if (op->kind == MOUNT_SCRATCH)
		return text_equal(op->path, "/dev");
	return path_below("/proc", op->path) || path_below("/sys", op->path) ||
	       (path_below("/dev", op->path) &&
		(op->kind != MOUNT_BIND || op->flags & MOUNT_BASIC));
}

/* The supervisor finds deeper links, but only after the engine has followed them. */
static bool starts_at_link(const struct layout *layout, const char *path)
{
	struct arena *arena = layout->berth->arena;
	const char *top = arena_copy(arena, path + 1, strcspn(path + 1, "/"));

	return file_read_link(arena, AT_FDCWD,
			      path_join(arena, layout->guest->image->layers.items[0], top));
}

static int bind_users(struct layout *layout, struct mount_op *op, struct err *err)
{
	const struct engine *engine = layout->berth->engine;

	if (op->flags & MOUNT_DEVICES) {
		berth_mount(layout->berth, (struct container_mount){ CONTAINER_DEVICE, op->source,
								     op->path, false, 0 });
		op->flags |= MOUNT_LEFT_OUT;
		return 0;
	}
	if (starts_at_link(layout, op->path))
		return fail(err, 0, MOUNT_THROUGH_LINK, op->path);
	if (layout->guest->foreign && !(op->flags & MOUNT_READ_ONLY))
		return fail(
			err, 0,
			"a rootless %s daemon cannot mount %s writable, as what the sandbox wrote "
			"would belong to a subordinate uid and not to you; mount it read-only, or "
			"use --driver podman or native",
			engine->kind->name, op->source);

	const char *bundles =
		path_join(layout->berth->arena, engine->host->state_dir, "certificates");
	if (layout->guest->foreign &&
	    text_equal(path_parent(layout->berth->arena, op->source), bundles))
		chmod(op->source, 0644);
	return bind_file(layout, op, op->source, err);
}

static int lay_out(struct layout *layout, size_t index, struct err *err)
{
	struct mount_op *op = &layout->ops[index];
	const char *covered = covered_path(layout, index);
	struct stat st = { 0 };

	if (op->kind == MOUNT_WORKSPACE)
		return 0;
	if (engine_provides(&layout->planned[index])) {
		op->flags |= MOUNT_LEFT_OUT;
		return 0;
	}
	/* The engine would create a missing mount point, in the user's project. */
	if (covered && look_up(covered, &st) < 0) {
		op->flags |= MOUNT_LEFT_OUT;
		return errno == ENOENT && op->flags & MOUNT_OPTIONAL
			       ? 0
			       : fail(err, errno, "mount %s", layout->planned[index].path);
	}
	if (op->flags & MOUNT_CONFIG) {
		op->kind = MOUNT_BIND;
		return bind_own(layout, op, LAYOUT_CONFIG_DIR, NULL, err);
	}
	if (op->kind == MOUNT_SCRATCH) {
		berth_mount(layout->berth,
			    (struct container_mount){ CONTAINER_TMPFS, NULL, op->path, false,
						      mount_scratch_mode(op) });
		return 0;
	}
	if (op->kind == MOUNT_BIND)
		return bind_users(layout, op, err);
	if (op->kind == MOUNT_FILE)
		return bind_own(layout, op, arena_printf(layout->berth->arena, "%zu", index),
				&op->content, err);
	if (!covered || !mount_is_guard(op))
		return fail(err, 0,
			    "mount %s: a container cannot have that; leave it out, or use --driver "
			    "native",
			    op->path);
	if (op->kind != MOUNT_MASK)
		return bind_file(layout, op, covered, err);
	return S_ISDIR(st.st_mode) ? bind_own(layout, op, EMPTY_DIR, NULL, err)
				   : bind_own(layout, op, EMPTY_FILE, &(struct bytes){ 0 }, err);
}

/*
 * The planner puts pins in a first mount of a tree and covers that with a second. An engine refuses
 * two mounts at one place, so the first goes behind the door: a pin holds in any mount.
 */
static void hide_pins(struct layout *layout)
{
	struct arena *arena = layout->berth->arena;

	for (size_t i = 1; i < layout->count; i++) {
		const struct mount_op *op = &layout->planned[i],
				      *first = &layout->planned[op->parent];
		struct mount_op *hidden = &layout->ops[op->parent];

		if (op->kind == MOUNT_PIN) {
			hidden->path =
				arena_printf(arena, "%s/%u", layout->berth->door, op->parent);
			hidden->parent = 0;
			hidden->flags =
				(first->flags & MOUNT_DIRECTORY) | MOUNT_READ_ONLY | MOUNT_HIDDEN;
			layout->ops[i].path =
				path_join(arena, hidden->path, path_below(first->path, op->path));
			layout->ops[i].flags |= MOUNT_HIDDEN;
		} else if (hidden->flags & MOUNT_HIDDEN) {
			layout->ops[i].parent = first->parent;
			layout->ops[i].flags = first->flags;
		}
	}
}

static bool is_taken(const struct layout *layout, const char *path)
{
	vec_each(mount, &layout->berth->container.mounts)
		if (text_equal(mount->path, path))
			return true;
	return false;
}

static const struct mount_op *holder_of(const struct layout *layout, const char *path)
{
	const struct mount_op *holder = layout->planned;

	for (size_t i = 1; i < layout->count; i++)
		if (path_below(layout->planned[i].path, path))
			holder = &layout->planned[i];
	return holder;
}

/*
 * A throwaway run needs no volume, unless scratch space lies over its root. The image's own volumes
 * within the root must last with it.
 */
static int mount_volumes(struct layout *layout, bool lasting, struct err *err)
{
	struct berth *berth = layout->berth;
	const char *root = layout->guest->root, *name = lasting ? berth->container.name : NULL;

	if (lasting || holder_of(layout, root)->kind == MOUNT_WORKSPACE)
		berth_mount(berth,
			    (struct container_mount){ CONTAINER_VOLUME, name, root, false, 0 });
	vec_each(path, &layout->guest->volumes) {
		const struct mount_op *holder = holder_of(layout, *path);

		if (is_taken(layout, *path))
			continue;
		if (holder->kind == MOUNT_BIND || mount_is_guard(holder))
			return fail(err, 0,
				    "the image has a VOLUME at %s, which %s would put inside your "
				    "mount at %s; choose another place",
				    *path, berth->engine->kind->name, holder->path);
		if (lasting && path_below(root, *path))
			berth_mount(berth,
				    (struct container_mount){
					    CONTAINER_VOLUME,
					    arena_printf(berth->arena, "%s-%td", name,
							 path - layout->guest->volumes.items),
					    *path, false, 0 });
	}
	return 0;
}

int layout_mounts(struct berth *berth, const struct guest *guest, struct sandbox_spec *spec,
		  struct err *err)
{
	size_t bytes = spec->mounts.len * sizeof(struct mount_op);
	autoclose int dir = file_open(AT_FDCWD, berth->dir, O_PATH | O_DIRECTORY);
	struct layout layout = { .berth = berth,
				 .guest = guest,
				 .planned = spec->mounts.items,
				 .ops = memcpy(arena_alloc(berth->arena, bytes), spec->mounts.items,
					       bytes),
				 .count = spec->mounts.len,
				 .dir = dir };

	spec->mounts.items = layout.ops;
	spec->mounts.cap = spec->mounts.len;
	hide_pins(&layout);
	for (size_t i = 1; i < layout.count; i++)
		if (lay_out(&layout, i, err) < 0)
			return -1;
	return mount_volumes(&layout, spec->lasting, err);
}
