/* Follows .git files, commondir, modules and .gitmodules. None of them is trusted. */
#include "git/repo.h"

#include <errno.h>
#include <limits.h>

#include "base/text.h"
#include "git/config.h"

#define POINTER_MAX_BYTES ((size_t)1 << 20) /* git's own limit for a .git file */
#define STEPS_MAX (16 * GIT_DIRS_MAX)

struct walk {
	struct arena *arena;
	struct git_survey *survey;
	strings work_trees;
	size_t steps;
	bool overflowed;
};

const char *git_read_pointer(struct arena *arena, const char *dir, const char *name,
			     const char *prefix)
{
	struct resolved found;
	struct bytes text;

	if (file_read(arena, AT_FDCWD, path_join(arena, dir, name), POINTER_MAX_BYTES, &text) < 0)
		return NULL;
	while (text.len && (text.data[text.len - 1] == '\n' || text.data[text.len - 1] == '\r'))
		text.data[--text.len] = '\0';

	const char *target = text_after(text.data, prefix);
	if (!target || path_resolve(arena, path_join(arena, dir, target), &found) < 0)
		return NULL;
	return found.path;
}

const char *git_dir_of(struct arena *arena, const char *dir)
{
	struct resolved found;

	if (path_resolve(arena, path_join(arena, dir, ".git"), &found) < 0)
		return NULL;
	return S_ISDIR(found.stat.st_mode) ? found.path
					   : git_read_pointer(arena, dir, ".git", "gitdir: ");
}

const char *git_common_dir(struct arena *arena, const char *git_dir)
{
	const char *common_dir = git_read_pointer(arena, git_dir, "commondir", "");

	return common_dir ? common_dir : git_dir;
}

const char *git_worktree_owner(struct arena *arena, const char *git_dir)
{
	const char *parent = path_parent(arena, git_dir);

	return text_equal(path_name(parent), "worktrees") ? path_parent(arena, parent) : NULL;
}

bool git_survey_covers(const struct git_survey *survey, const char *path)
{
	vec_each(area, &survey->areas)
		if (path_below(*area, path))
			return true;
	return false;
}

static bool exists(struct arena *arena, const char *dir, const char *name)
{
	struct stat st;

	return lstat(path_join(arena, dir, name), &st) == 0;
}

/* The directories in `dir`, wherever links lead. */
static strings list_dirs(struct walk *walk, const char *dir)
{
	struct resolved found;
	strings names, dirs = { 0 };

	if (path_resolve(walk->arena, dir, &found) < 0 ||
	    !git_survey_covers(walk->survey, found.path) ||
	    strings_contain(&walk->survey->closed, found.path))
		return dirs;
	if (dir_list(walk->arena, AT_FDCWD, found.path, GIT_DIRS_MAX, &names) < 0 && errno == E2BIG)
		walk->overflowed = true;
	vec_each(name, &names) {
		if (++walk->steps > STEPS_MAX)
			walk->overflowed = true;
		else if (path_resolve(walk->arena, path_join(walk->arena, dir, *name), &found) ==
				 0 &&
			 S_ISDIR(found.stat.st_mode))
			vec_push(walk->arena, &dirs, found.path);
	}
	return dirs;
}

static void add_git_dir(struct walk *walk, const char *path, const char *work_tree)
{
	struct git_survey *survey = walk->survey;

	if (!git_survey_covers(survey, path))
		return;
	vec_each(known, &survey->dirs) {
		if (text_equal(known->path, path)) {
			known->work_tree = known->work_tree ? known->work_tree : work_tree;
			return;
		}
	}
	if (survey->dirs.len == GIT_DIRS_MAX)
		walk->overflowed = true;
	else
		vec_push(walk->arena, &survey->dirs, (struct git_dir){ path, work_tree });
}

/* A submodule's name may have slashes, so its git directory may lie at any depth. */
static void add_modules(struct walk *walk, const char *git_dir)
{
	strings pending = list_dirs(walk, path_join(walk->arena, git_dir, "modules"));

	for (size_t i = 0; i < pending.len && !walk->overflowed; i++) {
		const char *dir = pending.items[i];

		if (exists(walk->arena, dir, "HEAD") || exists(walk->arena, dir, "config")) {
			add_git_dir(walk, dir, NULL);
			continue;
		}
		strings below = list_dirs(walk, dir);
		vec_each(child, &below)
			strings_add(walk->arena, &pending, *child);
	}
}

static void add_relatives(struct walk *walk, const char *git_dir)
{
	const char *owner = git_worktree_owner(walk->arena, git_dir);
	strings worktrees = list_dirs(walk, path_join(walk->arena, git_dir, "worktrees"));

	if (owner && exists(walk->arena, git_dir, "commondir"))
		add_git_dir(walk, owner, NULL);
	vec_each(worktree, &worktrees)
		add_git_dir(walk, *worktree, NULL);
	add_modules(walk, git_dir);
}

static void add_work_tree(struct walk *walk, const char *dir)
{
	struct arena *arena = walk->arena;
	const char *git_dir = git_dir_of(arena, dir);

	/* Where .git is missing or broken, git takes the directory itself for a bare repository. */
	if (exists(arena, dir, "HEAD") &&
	    (exists(arena, dir, "refs") || exists(arena, dir, "commondir")))
		add_git_dir(walk, dir, NULL);
	if (!git_dir)
		return;
	add_git_dir(walk, git_dir, dir);

	git_config modules = git_config_load(arena, path_join(arena, dir, ".gitmodules"));
	vec_each(setting, &modules) {
		struct resolved found;

		if (!setting->value || !git_key_matches(setting->key, "submodule.*.path"))
			continue;
		if (++walk->steps > STEPS_MAX)
			walk->overflowed = true;
		else if (path_resolve(arena, path_join(arena, dir, setting->value), &found) == 0 &&
			 path_below(dir, found.path))
			strings_add(arena, &walk->work_trees, found.path);
	}
}

int git_survey_add(struct arena *arena, struct git_survey *survey, const char *dir, struct err *err)
{
	struct walk walk = { .arena = arena, .survey = survey };

	vec_push(arena, &walk.work_trees, dir);
	for (size_t i = 0; i < walk.work_trees.len && !walk.overflowed; i++)
		add_work_tree(&walk, walk.work_trees.items[i]);
	for (; survey->searched < survey->dirs.len && !walk.overflowed; survey->searched++)
		add_relatives(&walk, survey->dirs.items[survey->searched].path);
	if (walk.overflowed)
		return fail(
			err, 0,
			"%s has more than %d submodules and worktrees, which is more than hutch "
			"can guard; remove some, or use --read .",
			dir, GIT_DIRS_MAX);
	return 0;
}
