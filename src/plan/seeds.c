/*
 * Walks the user's settings on the host. Links in them are the user's and are followed, unless a
 * sandbox could have made them, as in a repository of dotfiles that an agent has worked on.
 */
#include "plan/seeds.h"

#include <errno.h>
#include <fnmatch.h>

#include "base/clock.h"
#include "base/text.h"
#include "plan/places.h"
#include "plan/written.h"

#define DEPTH_MAX 32

/* Left out of directories. */
static const char *const unwanted_names[] = {
	".git",
	".env",
	".env.*",
	"*.env",
	".envrc",
	".netrc",
	".npmrc",
	"*.key",
	"*.pem",
	"*.p12",
	"*credentials.json",
	"*creds.json",
	"id_rsa",
	"id_ed25519",
	"id_ecdsa",
	"auth.json",
	"token.json",
};

/* A file or directory on the way, and those above it. */
struct visit {
	const char *path; /* below the home */
	struct resolved found;
	const struct visit *parent;
	unsigned depth;
	bool by_keys; /* only some top-level keys are taken */
};

static void leave_out(struct seed_search *search, const char *path, const char *reason)
{
	struct arena *arena = search->view->arena;

	vec_push(arena, &search->view->plan->notices,
		 arena_printf(arena, "~/%s is not brought in: %s", path, reason));
}

static bool is_unwanted(const char *name)
{
	array_each(pattern, unwanted_names)
		if (fnmatch(*pattern, name, 0) == 0)
			return true;
	return false;
}

static bool is_masked(const struct view *view, const char *path, bool by_user)
{
	vec_each(guard, &view->guards)
		if (guard->kind == MOUNT_MASK && (guard->origin != NULL) == by_user &&
		    path_below(guard->path, path))
			return true;
	return false;
}

/* A file of credentials can give the keys that the policy names, and nothing else. */
static bool is_secret(const struct seed_search *search, const struct visit *visit)
{
	bool picked = false;

	for (size_t i = 0; home_secrets[i]; i++) {
		if (visit->by_keys && text_equal(home_secrets[i], visit->path))
			picked = true;
		else if (path_below(search->secrets.items[i], visit->found.path))
			return true;
	}
	return !picked && is_masked(search->view, visit->found.path, false);
}

static bool is_login(const struct seed_search *search, const struct visit *visit)
{
	const char *in_home = path_below(search->view->host->real_home, visit->found.path);

	vec_each(login, &search->state->logins)
		if (text_equal(login->path, visit->path) ||
		    (in_home && text_equal(login->path, in_home)))
			return true;
	return false;
}

static const char *objection(const struct seed_search *search, const struct visit *visit)
{
	const struct view *view = search->view;
	const struct host *host = view->host;
	const char *path = visit->found.path, *doubt = written_link_doubt(view, &visit->found);

	if (doubt)
		return doubt;
	if (is_secret(search, visit) || path_below(host->state_dir, path) ||
	    path_below(path, host->real_home) || place_is_system(path))
		return "it leads to keys, or to more than settings";
	if (visit->depth > DEPTH_MAX)
		return "it is nested too deep";
	for (const struct visit *above = visit->parent; above; above = above->parent)
		if (text_equal(above->found.path, path))
			return "it leads to a directory that holds it";
	if (S_ISREG(visit->found.stat.st_mode) && visit->found.stat.st_size > SEED_FILE_BYTES_MAX)
		return arena_printf(view->arena, "it is over %d MiB", SEED_FILE_BYTES_MAX >> 20);
	return NULL;
}

static bool is_full(const struct seed_search *search)
{
	return search->visited > SEED_FILES_MAX || search->bytes > SEED_BYTES_MAX;
}

static void add_file(struct seed_search *search, const struct visit *visit)
{
	struct arena *arena = search->view->arena;
	const struct stat *st = &visit->found.stat;

	search->bytes += (uint64_t)st->st_size;
	vec_push(arena, &search->state->seeds,
		 (struct seed){ .path = visit->path,
				.source = visit->found.path,
				.stamp = arena_printf(arena, "%jx-%jx-%jx", (uintmax_t)st->st_ino,
						      (uintmax_t)st->st_size,
						      (uintmax_t)clock_ns_of(st->st_ctim)),
				.mode = st->st_mode & S_IXUSR ? 0700 : 0600 });
}

/* Only a link needs the whole of its path walked again. */
static int look_at(struct arena *arena, const char *path, bool parent_is_real,
		   struct resolved *found)
{
	*found = (struct resolved){ .path = path };
	if (parent_is_real && lstat(path, &found->stat) == 0 && !S_ISLNK(found->stat.st_mode))
		return 0;
	return path_resolve(arena, path, found);
}

static void walk(struct seed_search *search, struct visit *visit, const char *source);

static void walk_directory(struct seed_search *search, const struct visit *visit)
{
	struct arena *arena = search->view->arena;
	strings names;

	if (dir_list(arena, AT_FDCWD, visit->found.path, SEED_FILES_MAX, &names) < 0) {
		leave_out(search, visit->path,
			  errno == E2BIG ? "it has too many files" : strerror(errno));
		return;
	}
	vec_each(name, &names) {
		struct visit child = { .path = path_join(arena, visit->path, *name),
				       .parent = visit,
				       .depth = visit->depth + 1 };

		if (!is_unwanted(*name) && !is_full(search))
			walk(search, &child, path_join(arena, visit->found.path, *name));
	}
}

static void walk(struct seed_search *search, struct visit *visit, const char *source)
{
	const struct view *view = search->view;

	search->visited++;
	if (look_at(view->arena, source, visit->parent, &visit->found) < 0) {
		if (errno != ENOENT && errno != ENOTDIR)
			leave_out(search, visit->path, strerror(errno));
		return;
	}
	if (is_masked(view, visit->found.path, true) || is_login(search, visit) ||
	    (visit->parent && visit->found.links.len && is_unwanted(path_name(visit->found.path))))
		return;

	const char *reason = objection(search, visit);
	if (reason)
		leave_out(search, visit->path, reason);
	else if (S_ISDIR(visit->found.stat.st_mode) && !visit->by_keys)
		walk_directory(search, visit);
	else if (S_ISREG(visit->found.stat.st_mode))
		add_file(search, visit);
}

struct seed_search seeds_begin(struct view *view, struct agent_state *state)
{
	struct arena *arena = view->arena;
	struct seed_search search = { .view = view, .state = state };

	for (const char *const *secret = home_secrets; *secret; secret++)
		vec_push(arena, &search.secrets,
			 path_resolve_partly(arena,
					     path_join(arena, view->host->real_home, *secret)));
	return search;
}

void seeds_find(struct seed_search *search, const char *path, strings keys)
{
	const struct view *view = search->view;
	struct agent_state *state = search->state;
	struct seed_search before = *search;
	size_t first = state->seeds.len;
	struct visit visit = { .path = path, .by_keys = keys.len > 0 };

	if (!strings_add(view->arena, &state->roots, path))
		return;
	walk(search, &visit, path_join(view->arena, view->host->real_home, path));
	/* Half a directory would be a puzzle, and smaller ones after it may still fit. */
	if (is_full(search)) {
		*search = before;
		state->seeds.len = first;
		leave_out(search, path,
			  arena_printf(view->arena, "the limit is %d files and %d MiB in all",
				       SEED_FILES_MAX, SEED_BYTES_MAX >> 20));
	} else if (state->seeds.len > first && text_equal(state->seeds.items[first].path, path)) {
		state->seeds.items[first].named = true;
		state->seeds.items[first].keys = keys;
	}
}

static int compare_seeds(const void *left_seed, const void *right_seed)
{
	const struct seed *left = left_seed, *right = right_seed;
	int order = path_compare(left->path, right->path);

	return order ? order : (int)right->named - (int)left->named;
}

void seeds_settle(struct seed_search *search)
{
	struct seed *seeds = search->state->seeds.items;
	size_t len = search->state->seeds.len, kept = 0;

	if (len)
		qsort(seeds, len, sizeof(*seeds), compare_seeds);
	for (size_t i = 0; i < len; i++)
		if (!kept || !text_equal(seeds[kept - 1].path, seeds[i].path))
			seeds[kept++] = seeds[i];
	search->state->seeds.len = kept;
}
