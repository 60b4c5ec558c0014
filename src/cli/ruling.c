/* Joins the policy, the rules and the launch decision. Whatever fails here blocks the command. */
#include "cli/ruling.h"

#include <unistd.h>

#include "base/path.h"
#include "base/self.h"
#include "base/text.h"
#include "cli/settings.h"

static struct guard_verdict refusal(struct arena *arena, const char *reason)
{
	return (struct guard_verdict){ .action = GUARD_BLOCK,
				       .reason = arena_strdup(arena, reason) };
}

struct ruling ruling_refusal(const struct context *context, const char *reason)
{
	return (struct ruling){ .verdict = refusal(context->arena, reason), .there = *context };
}

strings ruling_anchor(struct arena *arena, const strings *run, const char *dir)
{
	const char *first[] = { run->items[0], "hook", "from", dir };
	strings words = { 0 };

	array_each(word, first)
		vec_push(arena, &words, *word);
	vec_each(word, run)
		vec_push(arena, &words, *word);
	return words;
}

/*
 * A sandbox can make any directory a workspace with `git init`, and what the session's protects or
 * hides in there would be open. So below the session's directory, its workspace holds.
 */
static bool return_to_session(struct context *there, const char *session)
{
	struct context outer = *there;

	if (!session || *session != '/')
		return false;
	outer.host.cwd = path_resolve_partly(there->arena, session);

	const char *below = path_below(outer.host.cwd, there->host.cwd);
	if (!below || !*below)
		return false;
	workspace_find(there->arena, &outer.host, &outer.workspace);
	if (!outer.workspace.root ||
	    (there->workspace.root && text_equal(outer.workspace.root, there->workspace.root)))
		return false;
	*there = outer;
	return true;
}

struct ruling ruling_judge(const struct context *context, const char *command, const char *cwd,
			   const char *session)
{
	struct arena *arena = context->arena;
	struct context there = *context;
	const struct guard_rules *rules;
	struct settings settings;
	struct err err;
	bool exists = true;

	if (!text_equal(cwd, context->host.cwd)) {
		there.host.cwd = cwd = path_resolve_partly(arena, cwd);
		workspace_find(arena, &there.host, &there.workspace);
		exists = access(path_join(arena, there.host.cwd, "."), X_OK) == 0;
	}

	bool is_nested = return_to_session(&there, session);
	if (settings_load(&there, (char *[]){ NULL }, &settings, &err) < 0 ||
	    guard_rules_load(arena, &settings.policy, &rules, &err) < 0)
		return ruling_refusal(context, err.text);

	struct guard_request request = { .command = command,
					 .cwd = cwd,
					 .home = there.host.home,
					 .workspace = there.workspace.root,
					 .config_dir = there.host.config_dir,
					 .state_dir = there.host.state_dir };
	return (struct ruling){ .verdict = guard_judge(arena, rules, &request),
				.there = exists || is_nested ? there : *context,
				.is_nested = is_nested,
				.policy = settings.policy };
}

void ruling_choose_launch(struct ruling *ruling, struct launch_memory *memory)
{
	struct arena *arena = ruling->there.arena;
	const char *program = self_program(arena);
	struct err err;
	int degraded = program ? launch_is_degraded(memory, &ruling->there, &ruling->policy, &err)
			       : fail(&err, 0, "hutch cannot find its own program; mount /proc");
	int sockets = degraded > 0 ? launch_has_sockets(&ruling->there, &err) : 1;

	ruling->degraded = degraded != 0;
	if ((degraded < 0 || sockets < 0) && ruling->verdict.action == GUARD_MODIFY)
		ruling->verdict =
			refusal(arena, arena_printf(arena, "no sandbox can start: %s", err.text));

	/* A sandbox without sockets refuses a profile that needs them. */
	const char *words[] = { program, "run", "--reuse", "--profile", sockets ? "dev" : "none",
				"--" };
	array_each(word, words)
		vec_push(arena, &ruling->run, *word);
	if (ruling->is_nested)
		ruling->run = ruling_anchor(arena, &ruling->run, ruling->there.host.cwd);
}
