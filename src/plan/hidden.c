/* Expands the patterns of --hide. The trees it walks may be a sandbox's work. */
#include "plan/hidden.h"

#include <errno.h>
#include <fnmatch.h>

#include "base/scope.h"
#include "base/text.h"
#include "plan/view.h"

#define HIDDEN_MAX 4096

struct step {
	const char *dir;
	size_t part; /* of the pattern, to be matched in `dir` */
};

struct expansion {
	struct view *view;
	const struct policy_text *asked;
	strings parts;
	VEC(struct step) pending;
	size_t *hidden;
	strings *closed; /* if not NULL, it takes what cannot be examined */
};

/* What we cannot examine might hold a match, and the command might get in where we did not. */
static bool harmless_failure(const struct expansion *expansion, const char *path)
{
	const struct view *view = expansion->view;
	int cause = errno;
	bool closed =
		cause == EACCES && (!view_shows(view, path) ||
				    (access(path, X_OK) < 0 && !view_closed_ancestor(view, path)));

	if (closed && expansion->closed)
		vec_push(view->arena, expansion->closed, path);
	errno = cause;
	return closed || cause == ENOENT || cause == ENOTDIR || cause == ELOOP;
}

static int hide(struct expansion *expansion, const char *path, struct err *err)
{
	struct view *view = expansion->view;
	const char *root = view->request->workspace->root;
	struct resolved found;

	if (path_resolve(view->arena, path, &found) < 0)
		return harmless_failure(expansion, path) ? 0 : fail(err, errno, "examine %s", path);
	if (text_equal(found.path, "/") || (root && path_below(found.path, root)))
		return fail(err, 0,
			    "%s holds the workspace, which cannot be hidden; name paths in it or "
			    "beside it",
			    found.path);
	if (++*expansion->hidden > HIDDEN_MAX)
		return fail(err, 0, "more than %d paths match; hide their directories instead",
			    HIDDEN_MAX);
	view_guard(view, MOUNT_MASK, &found, expansion->asked->origin);
	return 0;
}

static void visit_later(struct expansion *expansion, const char *dir, const char *name, size_t part)
{
	struct arena *arena = expansion->view->arena;

	vec_push(arena, &expansion->pending, (struct step){ path_join(arena, dir, name), part });
}

static bool is_directory(struct arena *arena, const char *dir, const struct dirent *entry)
{
	struct stat st;

	if (entry->d_type != DT_UNKNOWN)
		return entry->d_type == DT_DIR;
	return lstat(path_join(arena, dir, entry->d_name), &st) == 0 && S_ISDIR(st.st_mode);
}

static int match_entries(struct expansion *expansion, struct step step, struct err *err)
{
	const char *part = expansion->parts.items[step.part];
	bool any_depth = text_equal(part, "**") && step.part + 1 < expansion->parts.len;
	autoclosedir DIR *listing = opendir(step.dir);

	if (!listing)
		return harmless_failure(expansion, step.dir)
			       ? 0
			       : fail(err, errno, "list %s", step.dir);
	if (any_depth)
		visit_later(expansion, step.dir, "", step.part + 1);
	for (const struct dirent *entry; (entry = readdir(listing));) {
		const char *name = entry->d_name;

		if (text_equal(name, ".") || text_equal(name, ".."))
			continue;
		/* "**" follows no link, so it ends, and it leaves git's own files alone. */
		if (any_depth && is_directory(expansion->view->arena, step.dir, entry) &&
		    !text_equal(name, ".git"))
			visit_later(expansion, step.dir, name, step.part);
		else if (!any_depth && (fnmatch(part, name, 0) == 0 || text_equal(part, name)))
			visit_later(expansion, step.dir, name, step.part + 1);
	}
	return 0;
}

static int expand(struct expansion *expansion, struct err *err)
{
	struct view *view = expansion->view;
	struct policy_text start = *expansion->asked;
	const char *pattern = start.text;

	/* Only what the user wrote is a pattern, not the directory that it is relative to. */
	start.text = pattern[0] == '/' ? "/" : ".";
	if (text_equal(pattern, "~") || text_after(pattern, "~/")) {
		start.text = "~";
		pattern++;
	}
	expansion->parts = text_split(view->arena, pattern, "/");
	visit_later(expansion, path_normalise(view->arena, plan_user_path(view, &start)), "", 0);

	while (expansion->pending.len) {
		struct step step = expansion->pending.items[--expansion->pending.len];

		if (step.part == expansion->parts.len) {
			if (hide(expansion, step.dir, err) < 0)
				return -1;
		} else if (!strpbrk(expansion->parts.items[step.part], "*?[")) {
			visit_later(expansion, step.dir, expansion->parts.items[step.part],
				    step.part + 1);
		} else if (match_entries(expansion, step, err) < 0) {
			return -1;
		}
	}
	return 0;
}

int plan_hidden(struct view *view, struct err *err)
{
	size_t hidden = 0;

	vec_each(asked, &view->policy->hide) {
		size_t before = hidden;

		if (expand(&(struct expansion){ .view = view, .asked = asked, .hidden = &hidden },
			   err) < 0)
			return fail_context(err, "%s", asked->origin);
		/* A file serves many projects, but a flag was typed for this one. */
		if (hidden == before && asked->layer == LAYER_FLAGS && !strpbrk(asked->text, "*?["))
			vec_push(view->arena, &view->plan->notices,
				 arena_printf(
					 view->arena,
					 "--hide: %s does not exist, so nothing is hidden there",
					 plan_user_path(view, asked)));
	}
	return 0;
}

strings hidden_paths(struct arena *arena, const struct host *host,
		     const struct workspace *workspace, const struct policy *policy)
{
	const struct plan_request request = { .host = host, .workspace = workspace };
	struct view view = { .arena = arena, .request = &request, .host = host, .policy = policy };
	strings paths = { 0 };
	size_t hidden = 0;
	struct err unused;

	vec_each(asked, &policy->hide)
		if (expand(&(struct expansion){ &view, asked, .hidden = &hidden, .closed = &paths },
			   &unused) < 0)
			vec_push(arena, &paths, "");
	vec_each(guard, &view.guards)
		vec_push(arena, &paths, guard->path);
	strings_sort(&paths);
	return paths;
}

int hidden_below(struct arena *arena, const struct plan_request *request, const char *top,
		 strings *below, struct err *err)
{
	size_t hidden = 0;

	vec_each(asked, &request->policy->hide) {
		struct view view = { .arena = arena, .request = request, .host = request->host };
		strings closed = { 0 };
		struct resolved found;

		if (expand(&(struct expansion){ &view, asked, .hidden = &hidden,
						.closed = &closed },
			   err) < 0)
			return fail_context(err, "%s", asked->origin);
		/* A directory that cannot be listed still gives its files to whoever names them. */
		vec_each(path, &closed)
			if (access(*path, X_OK) == 0 && path_resolve(arena, *path, &found) == 0)
				view_guard(&view, MOUNT_MASK, &found, asked->origin);
		vec_each(guard, &view.guards) {
			if (guard->kind != MOUNT_MASK)
				continue;
			if (path_below(guard->path, top))
				return fail(err, 0, "%.1000s is hidden from that sandbox by %s",
					    top, asked->origin);
			if (path_below(top, guard->path))
				vec_push(arena, below, path_below(top, guard->path));
		}
	}
	strings_sort(below);
	return 0;
}
