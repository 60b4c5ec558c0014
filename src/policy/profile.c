/* Finds and loads profiles. Their files are trusted; their names were checked to hold no '/'. */
#include "policy/profile.h"

#include "base/buf.h"
#include "base/path.h"
#include "base/self.h"
#include "base/text.h"
#include "policy/load.h"

#define LISTED_MAX 4096

/* A list, and not a mark in the files, so that other commands start without looking for one. */
static const char *const agents[] = { "aider", "claude", "codex", "gemini", "opencode" };

struct expansion {
	struct arena *arena;
	const char *config_dir;
	strings loaded;
	strings open; /* the chain of includes that leads to the current profile */
	entries *out;
	struct err *err;
};

const char *profile_of_program(const char *program)
{
	array_each(agent, agents)
		if (text_equal(path_name(program), *agent))
			return *agent;
	return NULL;
}

static strings profile_dirs(struct arena *arena, const char *config_dir)
{
	const char *bundled = self_data(arena, "profiles");
	strings dirs = { 0 };

	vec_push(arena, &dirs, path_join(arena, config_dir, "profiles"));
	if (bundled)
		vec_push(arena, &dirs, bundled);
	return dirs;
}

static void list_profiles(struct arena *arena, const char *dir, strings *names)
{
	struct resolved real;
	strings files;

	if (path_resolve(arena, dir, &real) < 0 ||
	    dir_list(arena, AT_FDCWD, real.path, LISTED_MAX, &files) < 0)
		return;
	vec_each(file, &files)
		if (text_ends_with(*file, ".yaml"))
			strings_add(arena, names,
				    arena_copy(arena, *file, strlen(*file) - strlen(".yaml")));
}

strings profile_names(struct arena *arena, const char *config_dir)
{
	strings dirs = profile_dirs(arena, config_dir), names = { 0 };

	vec_each(dir, &dirs)
		list_profiles(arena, *dir, &names);
	return names;
}

static int fail_unknown(const struct expansion *expansion, const strings *dirs,
			const struct policy_text *name)
{
	strings names = profile_names(expansion->arena, expansion->config_dir);
	vec_push(expansion->arena, &names, "none");

	autobuf struct buf all = { 0 };
	vec_each(known, &names)
		buf_printf(&all, " %s", *known);
	return fail(
		expansion->err, 0,
		"%s: unknown profile '%s'; the nearest is %s, your own go in %s, and all are:%s",
		name->origin, name->text, text_nearest(name->text, &names), dirs->items[0],
		buf_text(&all));
}

static int load_profile(const struct expansion *expansion, const struct policy_text *name,
			entries *content)
{
	strings dirs = profile_dirs(expansion->arena, expansion->config_dir);

	vec_each(dir, &dirs) {
		const char *path = arena_printf(expansion->arena, "%s/%s.yaml", *dir, name->text);

		if (load_file(expansion->arena, path, LAYER_PROFILE, content, expansion->err) == 0)
			return 0;
		if (!load_found_nothing(expansion->err))
			return -1;
	}
	return fail_unknown(expansion, &dirs, name);
}

static int check_chain(const struct expansion *expansion, const struct policy_text *name)
{
	autobuf struct buf chain = { 0 };

	vec_each(outer, &expansion->open)
		buf_printf(&chain, "%s > ", *outer);
	buf_add_text(&chain, name->text);
	if (strings_contain(&expansion->open, name->text))
		return fail(expansion->err, 0, "%s: profiles include each other in a cycle: %s",
			    name->origin, chain.data);
	if (expansion->open.len == PROFILE_DEPTH_MAX)
		return fail(expansion->err, 0, "%s: profiles are nested more than %d deep: %s",
			    name->origin, PROFILE_DEPTH_MAX, chain.data);
	return 0;
}

static int expand_named(struct expansion *expansion, const entries *list);

static int expand_one(struct expansion *expansion, const struct policy_text *name)
{
	entries content = { 0 };

	if (check_chain(expansion, name) < 0)
		return -1;
	if (!strings_add(expansion->arena, &expansion->loaded, name->text))
		return 0;
	vec_push(expansion->arena, &expansion->open, name->text);
	if (load_profile(expansion, name, &content) < 0 || expand_named(expansion, &content) < 0)
		return -1;
	expansion->open.items[--expansion->open.len] = NULL;
	entries_append(expansion->arena, expansion->out, &content);
	return 0;
}

static int expand_named(struct expansion *expansion, const entries *list)
{
	policy_list names = { 0 };

	vec_each(entry, list) {
		if (!entry_is(entry, "profile"))
			continue;
		if (text_equal(entry->value.text, "none"))
			names.len = 0;
		else
			vec_push(expansion->arena, &names, entry->value);
	}
	vec_each(name, &names)
		if (expand_one(expansion, name) < 0)
			return -1;
	return 0;
}

int profile_expand(struct arena *arena, const char *config_dir, const entries *list, entries *out,
		   struct err *err)
{
	struct expansion expansion = { arena, config_dir, .out = out, .err = err };

	return expand_named(&expansion, list);
}
