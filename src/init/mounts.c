/*
 * Carries out the mounts of a spec. The spec is trusted. The workspace and the private home are
 * not: another sandbox may be changing them. So no link is followed, and each mount point is
 * reached from the descriptor of the mount that holds it, which no rename can turn aside.
 */
#include "init/mounts.h"

#include <stdio.h>
#include <sys/mount.h>
#include <sys/stat.h>
#include <sys/syscall.h>

#include "base/path.h"
#include "base/scope.h"
#include "base/text.h"
#include "init/image_tree.h"
#include "init/mount_points.h"
#include "init/overlay.h"

#define EMPTY_FILE "empty-file"
#define EMPTY_DIR "empty-dir"

const char *tree_relative_path(const struct tree *tree, const struct mount_op *op)
{
	return path_below(tree->spec->mounts.items[op->parent].path, op->path);
}

static int make_filesystem(const char *type, const char *const *options, unsigned attributes)
{
	autoclose int context = fsopen(type, FSOPEN_CLOEXEC);

	if (context < 0 || fsconfig(context, FSCONFIG_SET_STRING, "source", type, 0) < 0)
		return -1;
	for (; options && *options; options += 2)
		if (fsconfig(context, FSCONFIG_SET_STRING, options[0], options[1], 0) < 0)
			return -1;
	if (fsconfig(context, FSCONFIG_CMD_CREATE, NULL, NULL, 0) < 0)
		return -1;
	return fsmount(context, FSMOUNT_CLOEXEC, attributes | MOUNT_ATTR_NOSUID);
}

static int set_attributes(int mount, unsigned flags, uint64_t attributes)
{
	struct mount_attr change = { .attr_set = attributes };

	return mount_setattr(mount, "", AT_EMPTY_PATH | flags, &change, sizeof(change));
}

/* A detached copy of `name` in `dir` and of the mounts below it. */
static int copy_tree(int dir, const char *name, uint64_t attributes)
{
	autoclose int copy = open_tree(dir, name,
				       OPEN_TREE_CLONE | OPEN_TREE_CLOEXEC | AT_RECURSIVE |
					       AT_EMPTY_PATH | AT_SYMLINK_NOFOLLOW);

	if (copy < 0 || (attributes && set_attributes(copy, AT_RECURSIVE, attributes) < 0))
		return -1;
	return move_fd(&copy);
}

static int copy_host_tree(const struct mount_op *op)
{
	autoclose int source = file_open(AT_FDCWD, op->source, O_PATH);

	if (source < 0)
		return -1;
	return copy_tree(source, "",
			 MOUNT_ATTR_NOSUID | (op->flags & MOUNT_DEVICES ? 0 : MOUNT_ATTR_NODEV) |
				 (op->flags & MOUNT_READ_ONLY ? MOUNT_ATTR_RDONLY : 0));
}

static int write_file(int dir, const char *name, struct bytes content)
{
	autoclose int fd = openat(dir, name, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0644);

	return fd < 0 ? -1 : file_write_all(fd, content.data, content.len);
}

static int copy_from_store(const struct tree *tree, const struct mount_op *op)
{
	bool personal = op->flags & MOUNT_PERSONAL;
	char name[24];

	snprintf(name, sizeof(name), "%td", op - tree->spec->mounts.items);
	if (op->kind == MOUNT_FILE)
		return write_file(tree->store, name, op->content) < 0 && errno != EEXIST
			       ? -1
			       : copy_tree(tree->store, name, MOUNT_ATTR_RDONLY);
	if (mkdirat(tree->store, name, mount_scratch_mode(op)) < 0)
		return -1;
	if (personal && tree->spec->isolate_user &&
	    fchownat(tree->store, name, ISOLATED_ID, ISOLATED_ID, 0) < 0)
		return -1;
	return copy_tree(tree->store, name, 0);
}

static int make_proc(void)
{
	return make_filesystem("proc", NULL, MOUNT_ATTR_NODEV | MOUNT_ATTR_NOEXEC);
}

static int make_pts(void)
{
	static const char *const options[] = { "ptmxmode", "0666", "mode", "0600", NULL };

	return make_filesystem("devpts", options, MOUNT_ATTR_NOEXEC);
}

/* The detached mount that goes on `point`. A spec has one procfs and one devpts at most. */
static int make_mount(const struct tree *tree, const struct mount_op *op, int point)
{
	struct stat st;

	switch (op->kind) {
	case MOUNT_BIND:
		return copy_host_tree(op);
	case MOUNT_WORKSPACE:
		return copy_tree(tree->workspace, "", 0);
	case MOUNT_PROC:
		return tree->proc < 0 ? make_proc() : fcntl(tree->proc, F_DUPFD_CLOEXEC, 0);
	case MOUNT_PTS:
		return tree->pts < 0 ? make_pts() : fcntl(tree->pts, F_DUPFD_CLOEXEC, 0);
	case MOUNT_PIN:
		return copy_tree(point, "", 0);
	case MOUNT_MASK:
	case MOUNT_PROTECT:
		if (fstat(point, &st) < 0)
			return -1;
		/* Covering a link would leave what it leads to in the open. */
		if (S_ISLNK(st.st_mode)) {
			errno = ELOOP;
			return -1;
		}
		if (op->kind == MOUNT_PROTECT)
			return copy_tree(point, "", MOUNT_ATTR_RDONLY);
		return copy_tree(tree->store, S_ISDIR(st.st_mode) ? EMPTY_DIR : EMPTY_FILE,
				 MOUNT_ATTR_RDONLY);
	default:
		return copy_from_store(tree, op);
	}
}

int tree_attach(const struct tree *tree, const struct mount_op *op, int point, const char *name)
{
	autoclose int mount = make_mount(tree, op, point);

	if (mount < 0 || move_mount(mount, "", point, name,
				    MOVE_MOUNT_F_EMPTY_PATH | MOVE_MOUNT_T_EMPTY_PATH) < 0)
		return -1;
	return move_fd(&mount);
}

/* Nobody else can touch the new root, so paths in it need no care and save a third of the calls. */
static int make_in_root(int root, const struct mount_op *op, const char *path)
{
	if (op->kind == MOUNT_LINK)
		return symlinkat(op->source, root, path);
	if (op->kind == MOUNT_FILE)
		return write_file(root, path, op->content);
	if (op->flags & MOUNT_DIRECTORY)
		return mkdirat(root, path, 0755) < 0 && errno != EEXIST ? -1 : 0;
	return mknodat(root, path, S_IFREG | 0644, 0);
}

static int apply_in_root(struct arena *arena, const struct tree *tree, const struct mount_op *op,
			 int *mount)
{
	const char *path = tree_relative_path(tree, op);
	int root = tree->fds[0];

	if (make_in_root(root, op, path) < 0 &&
	    (dir_make_path(root, path_parent(arena, path), 0755) < 0 ||
	     make_in_root(root, op, path) < 0))
		return -1;
	if (op->kind == MOUNT_LINK || op->kind == MOUNT_FILE)
		return 0;
	*mount = tree_attach(tree, op, root, path);
	return *mount < 0 ? -1 : 0;
}

/* The user's mount must not displace what an image needs, such as a /lib that is a link. */
static enum obstacle obstacle_rule(const struct tree *tree, const struct mount_op *op)
{
	return spec_has_image(tree->spec) && op->kind == MOUNT_BIND && !(op->flags & MOUNT_BASIC)
		       ? OBSTACLE_REFUSE
		       : OBSTACLE_MOVE;
}

static int apply_in_mount(struct arena *arena, const struct tree *tree, const struct mount_op *op,
			  int *mount)
{
	const char *path = tree_relative_path(tree, op), *name = path_name(path);
	int parent = tree->fds[op->parent];
	autoclose int point = -1;

	if (op->flags & MOUNT_CREATE && *path) {
		enum obstacle obstacle = obstacle_rule(tree, op);
		autoclose int dir =
			point_make_directories(arena, parent, path_parent(arena, path), obstacle);

		if (dir < 0)
			return -1;
		if (op->kind == MOUNT_LINK)
			return point_make_link(arena, dir, name, op->source);
		point = point_make(arena, dir, name, op->flags & MOUNT_DIRECTORY, obstacle);
	} else {
		point = file_open(parent, path, O_PATH | O_NOFOLLOW);
	}
	if (point < 0)
		return (errno == ENOENT || errno == ENOTDIR) && op->flags & MOUNT_OPTIONAL ? 0 : -1;
	*mount = tree_attach(tree, op, point, "");
	return *mount < 0 ? -1 : 0;
}

static int apply(struct arena *arena, const struct tree *tree, const struct mount_op *op,
		 int *mount)
{
	bool in_empty_root = !op->parent && !spec_has_image(tree->spec);

	if (tree->fds[op->parent] < 0 ||
	    (in_empty_root ? apply_in_root : apply_in_mount)(arena, tree, op, mount) == 0)
		return 0;
	/* Root's PATH may lead into another user's home, which is closed to it in here. */
	return errno == EACCES && op->kind == MOUNT_BIND && op->flags & MOUNT_OPTIONAL ? 0 : -1;
}

/* The new root goes over the old, where absolute paths still lead into the host's tree. */
static int make_root(struct tree *tree)
{
	static const char *const options[] = { "mode", "0755", NULL };

	int root = tree->root = make_filesystem("tmpfs", options, MOUNT_ATTR_NODEV);
	if (root < 0 || move_mount(root, "", AT_FDCWD, "/", MOVE_MOUNT_F_EMPTY_PATH) < 0)
		return -1;
	/* Once procfs lies on this directory, only our descriptor leads here. */
	if (mkdirat(root, "proc", 0755) < 0 || (tree->store = file_open(root, "proc", O_PATH)) < 0)
		return -1;
	if (mkdirat(tree->store, EMPTY_DIR, 0755) < 0)
		return -1;
	return mknodat(tree->store, EMPTY_FILE, S_IFREG | 0644, 0);
}

/* Private space turns read-only last, when the mount points in it have been made. */
static bool sealed_last(const struct tree *tree, const struct mount_op *op)
{
	if (op->kind == MOUNT_ROOT)
		return !spec_has_image(tree->spec);
	return op->kind == MOUNT_SCRATCH && op->flags & MOUNT_READ_ONLY;
}

static int enter_root(const struct tree *tree)
{
	for (size_t i = 0; i < tree->spec->mounts.len; i++)
		if (sealed_last(tree, &tree->spec->mounts.items[i]) &&
		    set_attributes(tree->fds[i], 0, MOUNT_ATTR_RDONLY) < 0)
			return -1;
	if (fchdir(tree->fds[0]) < 0 || syscall(SYS_pivot_root, ".", ".") < 0)
		return -1;
	return umount2(".", MNT_DETACH);
}

int tree_begin(struct tree *tree, struct err *err)
{
	if (make_root(tree) < 0)
		return fail(err, errno, "mount a private root");
	/* A failure shows when each is made again, and is then put down to its mount. */
	tree->proc = make_proc();
	tree->pts = make_pts();
	return 0;
}

static int fail_to_mount(const struct tree *tree, const struct mount_op *op, struct err *err)
{
	if (spec_staged_at(tree->spec, op->path) &&
	    (errno == ENOENT || errno == ENOTDIR || errno == ELOOP))
		return fail(err, 0,
			    "mount %s: the staged changes have removed or replaced it; see `hutch "
			    "diff`, and apply or discard them",
			    op->path);
	if (obstacle_rule(tree, op) == OBSTACLE_MOVE || (errno != ENOTDIR && errno != EISDIR))
		return fail(err, errno, "mount %s", op->path);
	return fail(err, 0, "mount %s: the image has %s; choose another place", op->path,
		    errno == EISDIR ? "a directory there, which a file cannot cover"
				    : "a symbolic link or a file on the way there");
}

int tree_build(struct arena *arena, const struct sandbox_spec *spec, struct tree *tree,
	       enum failure *failure, struct err *err)
{
	bool *is_parent = arena_alloc(arena, spec->mounts.len);

	tree->spec = spec;
	tree->fds = arena_alloc(arena, spec->mounts.len * sizeof(int));
	tree->vacant = arena_alloc(arena, spec->mounts.len);
	tree->fds[0] = tree->root;
	vec_each(op, &spec->mounts)
		is_parent[op->parent] = true;

	*failure = FAILURE_HOST;
	/* Not sooner: what the planner's lookups made the host mount must still arrive here. */
	if (mount(NULL, "/", NULL, MS_REC | MS_PRIVATE, NULL) < 0)
		return fail(err, errno, "mount a private root");
	*failure = FAILURE_RULE;
	if (overlay_stage(arena, &spec->staged, tree->store, err) < 0 ||
	    (spec_has_image(spec) && image_tree_begin(arena, tree, err) < 0))
		return -1;
	for (size_t i = 1; i < spec->mounts.len; i++) {
		const struct mount_op *op = &spec->mounts.items[i];
		autoclose int mount = -1;

		if (apply(arena, tree, op, &mount) < 0) {
			*failure = op->flags & MOUNT_BASIC ? FAILURE_HOST : FAILURE_RULE;
			if (*failure == FAILURE_HOST && op->kind == MOUNT_PROC && errno == EPERM)
				*failure = FAILURE_NO_PROC;
			return fail_to_mount(tree, op, err);
		}
		if (op->flags & MOUNT_CONFIG && (tree->config = copy_tree(mount, "", 0)) < 0)
			return fail_to_mount(tree, op, err);
		tree->vacant[i] = mount < 0;
		tree->fds[i] = is_parent[i] || sealed_last(tree, op) ? move_fd(&mount) : -1;
	}
	if (spec_has_image(spec) && image_tree_pin(arena, tree, err) < 0)
		return -1;
	*failure = FAILURE_HOST;
	return 0;
}

int tree_enter(struct tree *tree, struct err *err)
{
	close_fd(&tree->proc);
	close_fd(&tree->pts);
	return enter_root(tree) < 0 ? fail(err, errno, "enter the private root") : 0;
}
