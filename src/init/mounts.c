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

#define EMPTY_FILE "empty-file"
#define EMPTY_DIR "empty-dir"

static const char *relative_path(const struct tree *tree, const struct mount_op *op)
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
	if (mkdirat(tree->store, name, personal ? 0700 : 01777) < 0)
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

/* On `name` in `point`; a guard takes "" and the very file. */
static int attach(const struct tree *tree, const struct mount_op *op, int point, const char *name)
{
	autoclose int mount = make_mount(tree, op, point);

	if (mount < 0 || move_mount(mount, "", point, name,
				    MOVE_MOUNT_F_EMPTY_PATH | MOVE_MOUNT_T_EMPTY_PATH) < 0)
		return -1;
	return move_fd(&mount);
}

/* Opens `name` as a directory or a file, making it, and moving aside what is in the way. */
static int make_node(struct arena *arena, int dir, const char *name, bool directory)
{
	struct stat st;
	int made = directory ? mkdirat(dir, name, 0755) : mknodat(dir, name, S_IFREG | 0644, 0);

	if (made < 0 && errno != EEXIST)
		return -1;
	autoclose int fd = file_open(dir, name, O_PATH | O_NOFOLLOW);
	if (fd < 0 || made == 0)
		return move_fd(&fd);
	if (fstat(fd, &st) < 0)
		return -1;
	if (directory ? S_ISDIR(st.st_mode) : S_ISREG(st.st_mode))
		return move_fd(&fd);
	if (!file_move_aside(arena, dir, name, "hutch-moved") ||
	    (directory ? mkdirat(dir, name, 0755) : mknodat(dir, name, S_IFREG | 0644, 0)) < 0)
		return -1;
	return file_open(dir, name, O_PATH);
}

static int make_directories(struct arena *arena, int top, const char *path)
{
	autoclose int dir = file_open(top, path, O_PATH | O_DIRECTORY);

	if (dir >= 0)
		return move_fd(&dir);

	strings names = text_split(arena, path, "/");
	dir = fcntl(top, F_DUPFD_CLOEXEC, 0);
	vec_each(name, &names) {
		autoclose int above = move_fd(&dir);

		if (above < 0)
			return -1;
		dir = make_node(arena, above, *name, true);
	}
	return move_fd(&dir);
}

static int make_link(struct arena *arena, int dir, const char *name, const char *target)
{
	if (symlinkat(target, dir, name) == 0)
		return 0;
	if (errno != EEXIST)
		return -1;

	const char *present = file_read_link(arena, dir, name);
	if (present && text_equal(present, target))
		return 0;
	return file_move_aside(arena, dir, name, "hutch-moved") ? symlinkat(target, dir, name) : -1;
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
	const char *path = relative_path(tree, op);
	int root = tree->fds[0];

	if (make_in_root(root, op, path) < 0) {
		autoclose int dir = make_directories(arena, root, path_parent(arena, path));

		if (dir < 0 || make_in_root(root, op, path) < 0)
			return -1;
	}
	if (op->kind == MOUNT_LINK || op->kind == MOUNT_FILE)
		return 0;
	*mount = attach(tree, op, root, path);
	return *mount < 0 ? -1 : 0;
}

static int apply_in_mount(struct arena *arena, const struct tree *tree, const struct mount_op *op,
			  int *mount)
{
	const char *path = relative_path(tree, op), *name = path_name(path);
	int parent = tree->fds[op->parent];
	autoclose int point = -1;

	if (op->flags & MOUNT_CREATE && *path) {
		autoclose int dir = make_directories(arena, parent, path_parent(arena, path));

		if (dir < 0)
			return -1;
		if (op->kind == MOUNT_LINK)
			return make_link(arena, dir, name, op->source);
		point = make_node(arena, dir, name, op->flags & MOUNT_DIRECTORY);
	} else {
		point = file_open(parent, path, O_PATH | O_NOFOLLOW);
	}
	if (point < 0)
		return errno == ENOENT && op->flags & MOUNT_OPTIONAL ? 0 : -1;
	*mount = attach(tree, op, point, "");
	return *mount < 0 ? -1 : 0;
}

static int apply(struct arena *arena, const struct tree *tree, const struct mount_op *op,
		 int *mount)
{
	if (tree->fds[op->parent] < 0 ||
	    (op->parent ? apply_in_mount : apply_in_root)(arena, tree, op, mount) == 0)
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
static bool sealed_last(const struct mount_op *op)
{
	return op->kind == MOUNT_ROOT || (op->kind == MOUNT_SCRATCH && op->flags & MOUNT_READ_ONLY);
}

static int enter_root(const struct tree *tree)
{
	for (size_t i = 0; i < tree->spec->mounts.len; i++)
		if (sealed_last(&tree->spec->mounts.items[i]) &&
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
	for (size_t i = 1; i < spec->mounts.len; i++) {
		const struct mount_op *op = &spec->mounts.items[i];
		autoclose int mount = -1;

		if (apply(arena, tree, op, &mount) < 0) {
			*failure = op->flags & MOUNT_BASIC ? FAILURE_HOST : FAILURE_RULE;
			return fail(err, errno, "mount %s", op->path);
		}
		tree->fds[i] = is_parent[i] || sealed_last(op) ? move_fd(&mount) : -1;
	}
	close_fd(&tree->proc);
	close_fd(&tree->pts);
	return enter_root(tree) < 0 ? fail(err, errno, "enter the private root") : 0;
}

enum guard_state {
	GUARD_FAILED,
	GUARD_IN_PLACE,
	GUARD_RESTORED,
	GUARD_VACANT
};

static enum guard_state restore(const struct tree *tree, const struct mount_op *op)
{
	autoclose int point =
		file_open(tree->fds[op->parent], relative_path(tree, op), O_PATH | O_NOFOLLOW);
	struct statx st;

	if (point < 0)
		return errno == ENOENT || errno == ENOTDIR ? GUARD_VACANT : GUARD_FAILED;
	if (statx(point, "", AT_EMPTY_PATH | AT_STATX_DONT_SYNC, 0, &st) < 0)
		return GUARD_FAILED;
	if (st.stx_attributes & STATX_ATTR_MOUNT_ROOT)
		return GUARD_IN_PLACE;

	autoclose int mount = attach(tree, op, point, "");
	if (mount < 0)
		return errno == ENOENT ? GUARD_VACANT : GUARD_FAILED;
	return GUARD_RESTORED;
}

/* A network manager replaces resolv.conf at every change of network. */
static bool covers_host_file(const struct mount_op *op)
{
	return op->kind == MOUNT_FILE && !(op->flags & MOUNT_CREATE);
}

int tree_restore(const struct tree *tree, struct notify *notify, struct channel *keeper,
		 struct err *err)
{
	autoarena struct arena arena = { 0 };
	const char *watched = "";

	for (uint32_t i = 0; i < tree->spec->mounts.len; i++) {
		const struct mount_op *op = &tree->spec->mounts.items[i];

		if (!(mount_is_guard(op) || covers_host_file(op)) || op->flags & MOUNT_BASIC ||
		    tree->fds[op->parent] < 0)
			continue;

		const char *dir = path_parent(&arena, op->path);
		if (!text_equal(dir, watched))
			notify_watch(notify, tree->fds[op->parent],
				     path_parent(&arena, relative_path(tree, op)), false);
		watched = dir;

		enum guard_state state = restore(tree, op);
		if (!mount_is_guard(op))
			continue; /* it keeps nothing safe, so there is nothing to say */
		if (state == GUARD_FAILED)
			return fail(
				err, errno,
				"stopped the sandbox: %s was replaced and cannot be guarded again",
				op->path);
		if (op->kind != MOUNT_PIN && state == GUARD_RESTORED)
			channel_send(keeper, MESSAGE_RESTORED, i, NULL, 0);
		else if (op->kind != MOUNT_PIN && state == GUARD_VACANT && !tree->vacant[i])
			channel_send(keeper, MESSAGE_VANISHED, i, NULL, 0);
		tree->vacant[i] = state == GUARD_VACANT;
	}
	return 0;
}
