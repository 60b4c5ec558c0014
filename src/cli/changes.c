/* From the caller's own command line to the store and the paths that it means. */
#include "cli/changes.h"

#include "base/path.h"
#include "base/text.h"
#include "changes/history/history.h"
#include "changes/stage/stage.h"
#include "cli/names.h"
#include "sandbox/definition.h"
#include "sandbox/state.h"

int changes_read_request(const struct context *context, char **args,
			 struct changes_request *request, struct err *err)
{
	struct arena *arena = context->arena;
	struct arguments *arguments = &request->arguments;

	*request = (struct changes_request){ 0 };
	if (arguments_read(context, args, arguments, err) < 0)
		return -1;
	if (arguments->help)
		return 0;

	const char *name = arguments_optional_name(arguments, err);
	if (!name)
		return fail_context(err, "paths go after `--`");
	request->name = text_equal(name, NAME_HERE) ? NULL : name;
	vec_each(path, &arguments->paths) {
		/* An unset variable in a script must not stand for everything. */
		if (!**path)
			return fail(err, 0, "a PATH is empty; `.` is the current directory");
		vec_push(arena, &request->paths,
			 path_normalise(arena, path_join(arena, context->host.cwd, *path)));
	}
	return 0;
}

static int open_locked(const struct context *context, const char *path, struct store *store,
		       struct err *err)
{
	int found = store_open_at(context->arena, &context->host, path, store, err);

	if (found > 0 && store_lock(store, err) < 0) {
		store_close(store);
		return -1;
	}
	return found;
}

static int open_for_root(const struct context *context, const char *root, struct store *store,
			 struct err *err)
{
	return open_locked(context, store_path(context->arena, &context->host, root), store, err);
}

static int open_nearest(const struct context *context, struct store *store, struct err *err)
{
	const char *root = context->workspace.root;
	int found = root ? open_for_root(context, root, store, err) : 0;

	for (const char *dir = context->host.cwd; !found && dir[1];
	     dir = path_parent(context->arena, dir))
		found = open_for_root(context, dir, store, err);
	if (!found)
		err_set(err, 0, "no run in %s has used --review or --checkpoint",
			root ?: context->host.cwd);
	return found;
}

/* A store that cannot be read must not hide the others. */
static bool knows_name(struct store *store, const char *name)
{
	point_list points = { 0 };
	struct stage stage;
	struct err unused;

	if (stage_open(store, false, &stage, &unused) > 0) {
		bool same = stage.name && text_equal(stage.name, name);

		stage_close(&stage);
		if (same)
			return true;
	}
	if (history_list(store, &points, &unused) < 0)
		return false;
	vec_each(point, &points)
		if (point->name && text_equal(point->name, name))
			return true;
	return false;
}

static strings roots_knowing(const struct context *context, const char *name)
{
	struct arena *arena = context->arena;
	strings paths = store_list(arena, &context->host), roots = { 0 };

	vec_each(path, &paths) {
		struct store store;
		struct err unused;

		if (open_locked(context, *path, &store, &unused) <= 0)
			continue;
		if (knows_name(&store, name))
			vec_push(arena, &roots, store.project.root);
		store_close(&store);
	}
	return roots;
}

static int fail_unknown(const struct context *context, const char *name, struct err *err)
{
	if (faccessat(AT_FDCWD, name, F_OK, AT_SYMLINK_NOFOLLOW) == 0 &&
	    !definition_exists(&context->host, name))
		return fail(err, 0, "no run is named %s; for the file, write `-- %s`", name, name);
	return fail(err, 0,
		    "no run named %s has staged changes or an undo point; without a NAME, this "
		    "workspace's newest counts",
		    name);
}

/* The names of runs are used again, so a sandbox that exists goes first, then this workspace. */
static int open_named(const struct context *context, const char *name, struct store *store,
		      struct err *err)
{
	struct definition definition;
	int found = 0;

	if (definition_load(context->arena, &context->host, name, &definition, err) == 0 &&
	    definition.root)
		found = open_for_root(context, definition.root, store, err);
	if (found)
		return found;
	if (open_nearest(context, store, err) > 0) {
		if (knows_name(store, name))
			return 1;
		store_close(store);
	}

	strings roots = roots_knowing(context, name);
	if (roots.len > 1)
		return fail(err, 0, "runs named %s have changed both %s and %s; cd to one of them",
			    name, roots.items[0], roots.items[1]);
	found = roots.len ? open_for_root(context, roots.items[0], store, err) : 0;
	return found ? found : fail_unknown(context, name, err);
}

/* `path` by way of the first directory on it that is one of the `trees`, or NULL. */
static const char *enter_tree(struct arena *arena, const strings *trees, const char *path)
{
	vec_each(tree, trees)
		if (path_below(*tree, path))
			return path;
	/* The shell's $PWD may lead to the project through links of the user's. */
	for (const char *end = path; *end;) {
		end = strchrnul(end + 1, '/');

		const char *dir =
			path_resolve_partly(arena, arena_copy(arena, path, (size_t)(end - path)));
		vec_each(tree, trees)
			if (path_below(*tree, dir))
				return arena_printf(arena, "%s%s", dir, end);
	}
	return NULL;
}

/* The reverse of project_name(), for a git directory that lies elsewhere. */
static const char *follow_git_name(struct arena *arena, const struct project *project,
				   const char *path)
{
	const char *within = path_below(path_join(arena, project->root, ".git"), path);

	if (!within || !*within || !project->common_dir ||
	    path_below(project->root, project->common_dir))
		return path;
	return path_join(arena, project->common_dir, within);
}

static int place_paths(const struct store *store, strings *paths, struct err *err)
{
	struct arena *arena = store->arena;
	const struct project *project = &store->project;
	strings trees = project_trees(arena, project), placed = { 0 };

	vec_each(given, paths) {
		const char *path = enter_tree(arena, &trees, *given);

		if (!path)
			return fail(
				err, 0,
				"%s is outside the workspace %s; a PATH starts from the current "
				"directory",
				*given, project->root);
		vec_push(arena, &placed, follow_git_name(arena, project, path));
		/* In a linked worktree, .git stands for its own file and for what that leads to. */
		if (project->common_dir && !path_below(project->root, project->common_dir) &&
		    path_below(path, path_join(arena, project->root, ".git")))
			vec_push(arena, &placed, project->common_dir);
	}
	*paths = placed;
	return 0;
}

int changes_open_store(const struct context *context, struct changes_request *request,
		       struct store *store, struct err *err)
{
	if (state_check(&context->host, err) < 0)
		return -1;

	int found = request->name ? open_named(context, request->name, store, err)
				  : open_nearest(context, store, err);
	if (found > 0 && place_paths(store, &request->paths, err) < 0) {
		store_close(store);
		return -1;
	}
	return found;
}
