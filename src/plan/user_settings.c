/*
 * Protects the settings of hutch, and of the agents that the user runs outside any sandbox. They
 * may be links into a repository of dotfiles, which may be the workspace.
 */
#include <errno.h>

#include "base/text.h"
#include "plan/view.h"

#define LINKS_MAX 1024

/* Below the home. The agents start what these say. */
static const struct agent_settings {
	const char *dir, *names;
} agent_settings[] = {
	{ "", ".aider.conf.yml" },
	{ ".claude",
	  "settings.json settings.local.json hooks plugins statusline.sh statusline-command.sh" },
	{ ".codex", "config.toml hooks.json" },
	{ ".config/opencode", "opencode.json opencode.jsonc plugin plugins" },
	{ ".gemini", "settings.json extensions" },
};

static void protect_links_in(struct view *view, const char *dir)
{
	strings names;

	dir_list_links(view->arena, path_resolve_partly(view->arena, dir), LINKS_MAX, &names);
	vec_each(name, &names)
		plan_protect_path(view, path_join(view->arena, dir, *name));
}

static void protect_own_settings(struct view *view)
{
	const char *dir = view->host->config_dir,
		   *profiles = path_join(view->arena, dir, "profiles");

	if (access(dir, F_OK) < 0)
		return;
	plan_protect_path(view, dir);
	plan_protect_path(view, path_join(view->arena, dir, "policy.yaml"));
	plan_protect_path(view, profiles);
	protect_links_in(view, profiles);
}

/* One that is missing cannot be made read-only, so it is watched. */
static void protect_agent(struct view *view, const struct agent_settings *agent)
{
	const char *dir = path_join(view->arena, view->host->real_home, agent->dir);
	struct resolved real = { .path = dir };

	if (*agent->dir && view_resolve(view, dir, &real) < 0) {
		if (errno == EACCES)
			plan_protect_path(view, dir);
		if (errno != ENOENT || !view_can_write(view, dir))
			return;
		real.path = dir;
	}

	strings names = text_split(view->arena, agent->names, " ");
	vec_each(name, &names) {
		const char *path = path_join(view->arena, dir, *name);
		const char *at = path_join(view->arena, real.path, *name);

		if (view_can_write(view, at) && !view_lifts(view, at))
			strings_add(view->arena, &view->plan->watch.files, at);
		plan_protect_path(view, path);
		if (text_equal(*name, "hooks") && access(path, F_OK) == 0 && !view_lifts(view, at))
			protect_links_in(view, path);
	}
}

void plan_user_settings(struct view *view)
{
	protect_own_settings(view);
	array_each(agent, agent_settings)
		protect_agent(view, agent);
}
