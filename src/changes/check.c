/* Finds the git directories as they are now, has each repaired, and reports the watched files. */
#include "base/clock.h"
#include "base/scope.h"
#include "base/text.h"
#include "changes/repair.h"
#include "git/index.h"

struct check {
	struct arena arena;
	const struct baseline *baseline;
	struct notify *notify;
	struct change_log *log;
	struct git_survey survey;
	size_t repaired; /* of the survey's directories */
	int result;      /* the first failure stands, and the rest is still tried */
	struct err *err;
};

static void note(struct check *check, int result, const struct err *err)
{
	if (result < 0 && check->result == 0) {
		check->result = result;
		*check->err = *err;
	}
}

/* The sandbox can take away our own rights to a directory, hoping that the user gives them back. */
static int open_unlocked(struct check *check, const char *path)
{
	autoclose int dir = file_open(AT_FDCWD, path, O_PATH | O_DIRECTORY);

	if (dir < 0 && errno == EACCES) {
		strings names = text_split(&check->arena, path, "/");
		const char *above = "/";

		vec_each(name, &names) {
			above = path_join(&check->arena, above, *name);
			close_fd(&dir);
			dir = file_open(AT_FDCWD, above, O_PATH | O_DIRECTORY);
			if (dir >= 0 && git_survey_covers(&check->survey, above))
				dir_unlock(dir);
		}
	}
	if (dir >= 0)
		dir_unlock(dir);
	return move_fd(&dir);
}

static void repair_one(struct check *check, const struct git_dir *git_dir, bool spare_old)
{
	static const struct saved_git_dir new_dir;
	const struct saved_git_dir *saved = baseline_find(check->baseline, git_dir->path);
	autoclose int dir = open_unlocked(check, git_dir->path);
	struct repair repair = {
		&check->arena, check->baseline,          &check->survey,      check->log,
		git_dir,       saved ? saved : &new_dir, spare_old && !saved, dir
	};
	struct err err;

	if (dir < 0)
		return;
	if (check->notify) {
		notify_watch(check->notify, dir, ".", true);
		if (!repair.saved->hooks_sealed &&
		    faccessat(dir, "hooks", F_OK, AT_SYMLINK_NOFOLLOW) == 0)
			notify_watch(check->notify, dir, "hooks", true);
	}
	note(check, repair_git_dir(&repair, &err), &err);
}

static void repair_new(struct check *check, bool spare_old)
{
	for (; check->repaired < check->survey.dirs.len; check->repaired++)
		repair_one(check, &check->survey.dirs.items[check->repaired], spare_old);
}

static void survey(struct check *check, const char *dir)
{
	struct err err;

	note(check, git_survey_add(&check->arena, &check->survey, dir, &err), &err);
}

static void repair_all(struct check *check)
{
	const struct baseline *baseline = check->baseline;

	check->survey = (struct git_survey){ .areas = baseline->areas, .closed = baseline->closed };
	/* Those that were there come first, so that no flood of new ones can crowd them out. */
	vec_each(saved, &baseline->git_dirs)
		vec_push(&check->arena, &check->survey.dirs,
			 (struct git_dir){ saved->path,
					   *saved->work_tree ? saved->work_tree : NULL });
	repair_new(check, false);

	vec_each(root, &baseline->roots) {
		if (check->notify && !git_dir_of(&check->arena, *root))
			notify_watch(check->notify, AT_FDCWD, *root, false);
		survey(check, *root);
	}
	vec_each(saved, &baseline->git_dirs)
		if (*saved->work_tree && !strings_contain(&baseline->roots, saved->work_tree))
			survey(check, saved->work_tree);
	repair_new(check, false);
}

int changes_repair(const struct baseline *baseline, struct notify *notify, struct change_log *log,
		   struct err *err)
{
	struct check check = { .baseline = baseline, .notify = notify, .log = log, .err = err };

	repair_all(&check);
	arena_free(&check.arena);
	return check.result;
}

struct links {
	struct check *check;
	const char *work_tree;
};

static void follow_gitlink(void *context, const char *path, bool submodule)
{
	const struct links *links = context;
	struct check *check = links->check;
	struct resolved found;

	if (submodule && check->result == 0 &&
	    path_resolve(&check->arena, path_join(&check->arena, links->work_tree, path), &found) ==
		    0)
		survey(check, found.path);
}

/* `git status` runs git in every repository that the index names, with or without .gitmodules. */
static void repair_gitlinks(struct check *check)
{
	for (size_t i = 0; i < check->survey.dirs.len; i++) {
		struct git_dir git_dir = check->survey.dirs.items[i];
		const char *index = path_join(&check->arena, git_dir.path, "index");
		struct stat st;

		if (!git_dir.work_tree || stat(index, &st) < 0 ||
		    (baseline_find(check->baseline, git_dir.path) &&
		     clock_ns_of(st.st_ctim) < check->baseline->taken_ns))
			continue;
		if (!git_index_visit(git_dir.path, follow_gitlink,
				     &(struct links){ check, git_dir.work_tree }))
			change_log_add(check->log, CHANGE_MODIFIED, index, NULL);
	}
	repair_new(check, true);
}

static void report_files(struct check *check)
{
	const struct baseline *baseline = check->baseline;

	for (size_t i = 0; i < baseline->files.len; i++) {
		const char *before = baseline->fingerprints.items[i];
		const char *now = fingerprint(&check->arena, baseline->files.items[i]);

		if (!text_equal(before, now))
			change_log_add(check->log,
				       !*before ? CHANGE_CREATED
				       : *now   ? CHANGE_MODIFIED
						: CHANGE_REMOVED,
				       baseline->files.items[i], NULL);
	}
}

int changes_settle(const struct baseline *baseline, struct change_log *log, struct err *err)
{
	struct check check = { .baseline = baseline, .log = log, .err = err };

	repair_all(&check);
	repair_gitlinks(&check);
	report_files(&check);
	arena_free(&check.arena);
	return check.result;
}
