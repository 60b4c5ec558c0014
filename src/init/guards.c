/*
 * A mount is dropped when the host removes or replaces the file that it lies on. This puts such a
 * guard back, on a tree that the sandbox may be changing.
 */
#include "init/guards.h"

#include <sys/stat.h>

#include "base/path.h"
#include "base/scope.h"
#include "base/text.h"

enum guard_state {
	GUARD_FAILED,
	GUARD_IN_PLACE,
	GUARD_RESTORED,
	GUARD_VACANT
};

static enum guard_state restore(const struct tree *tree, const struct mount_op *op)
{
	autoclose int point =
		file_open(tree->fds[op->parent], tree_relative_path(tree, op), O_PATH | O_NOFOLLOW);
	struct statx st;

	if (point < 0)
		return errno == ENOENT || errno == ENOTDIR ? GUARD_VACANT : GUARD_FAILED;
	if (statx(point, "", AT_EMPTY_PATH | AT_STATX_DONT_SYNC, 0, &st) < 0)
		return GUARD_FAILED;
	if (st.stx_attributes & STATX_ATTR_MOUNT_ROOT)
		return GUARD_IN_PLACE;

	autoclose int mount = tree_attach(tree, op, point, "");
	if (mount < 0)
		return errno == ENOENT ? GUARD_VACANT : GUARD_FAILED;
	return GUARD_RESTORED;
}

/* A network manager replaces resolv.conf at every change of network. */
static bool covers_host_file(const struct mount_op *op)
{
	return op->kind == MOUNT_FILE && !(op->flags & MOUNT_CREATE);
}

int guards_restore(const struct tree *tree, struct notify *notify, struct channel *keeper,
		   struct err *err)
{
	autoarena struct arena arena = { 0 };
	const char *watched = "";

	for (uint32_t i = 0; i < tree->spec->mounts.len; i++) {
		const struct mount_op *op = &tree->spec->mounts.items[i];

		if (!(mount_is_guard(op) || covers_host_file(op)) ||
		    op->flags & (MOUNT_BASIC | MOUNT_LEFT_OUT) || tree->fds[op->parent] < 0)
			continue;

		const char *dir = path_parent(&arena, op->path);
		if (!text_equal(dir, watched))
			notify_watch(notify, tree->fds[op->parent],
				     path_parent(&arena, tree_relative_path(tree, op)), false);
		watched = dir;

		enum guard_state state = restore(tree, op);
		if (!mount_is_guard(op))
			continue; /* it keeps nothing safe, so there is nothing to say */
		if (state == GUARD_FAILED && tree->spec->contained)
			return fail(err, 0,
				    "stopped the sandbox: %s was replaced on the host, and a "
				    "container cannot guard it anew; start the sandbox again",
				    op->path);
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
