/*
 * The workspace, and the paths that the policy grants. The names are the user's, but what they
 * lead to inside writable trees may be a sandbox's doing.
 */
#include <errno.h>

#include "base/text.h"
#include "plan/guest/steps.h"

struct grant {
	const struct policy_text *asked;
	bool writable;
	bool openshell; /* skipped when missing, and "/tmp" is the sandbox's own */
	struct resolved found;
};

typedef VEC(struct grant) grant_list;

const char *plan_user_path(const struct view *view, const struct policy_text *path)
{
	const char *root = view->request->workspace->root;
	const char *base = path->layer == LAYER_FLAGS || !root ? view->host->cwd : root;

	return path_expand(view->arena, view->host->home, base, path->text);
}

static unsigned rank_of(const struct grant *grant)
{
	return RANK_GRANT + 2 * grant->asked->layer + !grant->writable;
}

static void add_workspace(struct view *view)
{
	const struct workspace *workspace = view->request->workspace;
	struct resolved found;

	if (view->policy->openshell.exclude_workdir || !workspace->root)
		return;
	if (path_resolve(view->arena, workspace->root, &found) == 0)
		view_share(view, &found, RANK_WORKSPACE, true, NULL);
	if (workspace->outer_root)
		vec_push(view->arena, &view->plan->notices,
			 arena_printf(
				 view->arena,
				 "%s has been a repository of its own and stays the workspace; to "
				 "work in %s from here, remove %s",
				 workspace->root, workspace->outer_root,
				 workspace_sites_file(view->arena, view->host, workspace->root)));
}

/* In a linked worktree or a submodule, git's files lie elsewhere and follow the workspace. */
static int add_outer_git_dir(struct view *view, struct err *err)
{
	const struct workspace *workspace = view->request->workspace;
	struct resolved found;

	if (!workspace->root || !view_shows(view, workspace->root))
		return 0;
	if (workspace->common_dir && !path_below(workspace->root, workspace->common_dir) &&
	    path_resolve(view->arena, workspace->common_dir, &found) == 0) {
		if (view->request->guest &&
		    guest_add_window(view, &found, found.path, true, NULL, err) < 0)
			return fail_context(err, "the workspace's git directory");
		view_share(view, &found, RANK_WORKSPACE, view_can_write(view, workspace->root),
			   NULL);
		/* In an image the work tree is not where git has noted it, and so seems gone. */
		view->has_other_worktrees |= view->request->guest != NULL;
	}
	if (workspace->unproven_git_dir && !view_shows(view, workspace->unproven_git_dir))
		vec_push(view->arena, &view->plan->notices,
			 arena_printf(view->arena,
				      ".git leads to %s, which does not name this workspace back "
				      "and so is not shared; if it is this project's, run `git "
				      "worktree repair` or grant it with --write",
				      workspace->unproven_git_dir));
	return 0;
}

/* Tells whether `path` is one of the sandbox's own places, and narrows it if so asked. */
static bool adjust_own(struct view *view, const char *path, const struct grant *grant)
{
	static const char *const own[] = { "/dev",     "/run",     "/tmp",
					   "/var/tmp", "/dev/shm", "/dev/pts" };
	bool is_own = path_below("/proc", path) || text_after(path, "/dev/std") ||
		      text_equal(path, "/dev/ptmx") || text_equal(path, "/dev/fd");

	array_each(place, own)
		is_own |= text_equal(path, *place);
	if (view->request->degraded && text_equal(path, "/tmp"))
		path = view->tmp_dir;
	vec_each(share, &view->shares) {
		if (!text_equal(share->path, path) || !(is_own || share->flags & MOUNT_DEVICES))
			continue;
		is_own = true;
		if (!grant->writable) {
			share->flags |= MOUNT_READ_ONLY;
			share->origin = grant->asked->origin;
		}
	}
	return is_own;
}

int grant_check_kind(const struct view *view, const struct resolved *found, bool writable,
		     struct err *err)
{
	const char *path = found->path;

	if (text_equal(path, "/") && writable)
		return fail(err, 0, "/ cannot be writable; name the directories that must be");
	if (path_below("/proc", path) || text_equal(path, "/dev") || path_below("/dev/pts", path) ||
	    text_equal(path, "/run") || path_below("/run/hutch", path))
		return fail(err, 0,
			    "%s is private to each sandbox; name a device or a file instead", path);
	if (S_ISSOCK(found->stat.st_mode))
		return fail(err, 0,
			    "%s is a socket, and a sandbox never connects to the host's; leave it "
			    "out, or reach the service by --host-port",
			    path);
	if (!writable && path_below("/dev", path) && !view->host->landlock_abi)
		return fail(err, 0,
			    "only Landlock can make %s read-only, and this kernel has none; share "
			    "it with --write, or leave it out",
			    path);
	return 0;
}

/* "/" is its entries, less those that each sandbox has of its own. */
static void share_root(struct view *view, const struct grant *grant)
{
	static const char *const own[] = { "dev", "proc", "run", "tmp" };
	strings names;

	dir_list(view->arena, AT_FDCWD, "/", 4096, &names);
	vec_each(name, &names) {
		struct resolved found;
		bool is_own = false;

		array_each(place, own)
			is_own |= text_equal(*name, *place);
		if (!is_own &&
		    path_resolve(view->arena, path_join(view->arena, "/", *name), &found) == 0 &&
		    !text_equal(found.path, view->host->real_home))
			view_share(view, &found, RANK_WORKSPACE, false, grant->asked->origin);
	}
}

/* Whether it is writable is left to the shares, among which the layers' ranks decide. */
static int show_in_image(struct view *view, const struct grant *grant, const char *path,
			 struct err *err)
{
	if (!grant->writable && path_below("/sys", grant->found.path))
		return 0; /* as in every sandbox */
	return guest_add_window(view, &grant->found, path_normalise(view->arena, path), true,
				grant->asked->origin, err);
}

static int add_grant(struct view *view, struct grant *grant, struct err *err)
{
	const char *root = view->request->workspace->root;
	const char *path = plan_user_path(view, grant->asked);

	/* From a subdirectory too, "--read ." speaks for the whole workspace. */
	if (!grant->writable && text_equal(grant->asked->text, ".")) {
		if (!root)
			return 0;
		path = root;
	}
	if (grant->openshell && adjust_own(view, path_normalise(view->arena, path), grant))
		return 0;
	if (path_resolve(view->arena, path, &grant->found) < 0) {
		grant->found.links.len = 0;
		if (grant->openshell && (errno == ENOENT || errno == ENOTDIR))
			return 0;
		return fail(err, 0, "cannot share %s: %s; create it first, or leave it out", path,
			    strerror(errno));
	}
	if (grant_check_kind(view, &grant->found, grant->writable, err) < 0)
		return -1;
	if (view->request->guest && show_in_image(view, grant, path, err) < 0)
		return -1;
	if (text_equal(grant->found.path, "/"))
		share_root(view, grant);
	else
		view_share(view, &grant->found, rank_of(grant), grant->writable,
			   grant->asked->origin);
	return 0;
}

/* "write: [out]" must not come to mean ~/.ssh because a sandbox made `out` a link. */
int grant_check_links(const struct view *view, const struct resolved *found, bool writable,
		      struct err *err)
{
	const char *root = view->request->workspace->root;
	const struct path_link *link = view_writable_link(view, found);

	if (!link)
		return 0;

	const struct share *holder = view_covering(view, link->path);
	const char *area = root && path_below(root, link->path) ? root
			   : holder                             ? holder->path
								: link->path;
	/* Within its area a link could still turn a --write into the lifting of a protection. */
	if (path_below(area, found->path) && !writable)
		return 0;
	return fail(err, 0,
		    "%s is a symbolic link that a sandbox can change; it leads to %s, so name that "
		    "if you mean it",
		    link->path, found->path);
}

static void collect(struct view *view, grant_list *grants, const policy_list *list, bool writable,
		    bool openshell)
{
	vec_each(asked, list)
		vec_push(view->arena, grants,
			 (struct grant){
				 .asked = asked, .writable = writable, .openshell = openshell });
}

int plan_grants(struct view *view, struct err *err)
{
	const struct policy *policy = view->policy;
	grant_list grants = { 0 };
	bool in_image = view->request->guest != NULL;

	if (!in_image)
		add_workspace(view);
	collect(view, &grants, &policy->write, true, false);
	collect(view, &grants, &policy->read, false, false);
	if (!in_image) {
		collect(view, &grants, &policy->openshell.read_write, true, true);
		collect(view, &grants, &policy->openshell.read_only, false, true);
	}
	vec_each(grant, &grants)
		if (add_grant(view, grant, err) < 0)
			return fail_context(err, "%s", grant->asked->origin);
	if ((in_image && guest_mounts(view, err) < 0) || add_outer_git_dir(view, err) < 0)
		return -1;
	vec_each(grant, &grants)
		if (grant_check_links(view, &grant->found, grant->writable, err) < 0)
			return fail_context(err, "%s", grant->asked->origin);
	return 0;
}
