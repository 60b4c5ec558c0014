/* The table of agents. No reply here approves a command in the user's stead. */
#include "hook/agent.h"

#include <stdlib.h>

#include "base/path.h"
#include "base/text.h"

static json_t *claude_block(const char *reason)
{
	return json_pack("{s:{s:s, s:s, s:s}}", "hookSpecificOutput", "hookEventName", "PreToolUse",
			 "permissionDecision", "deny", "permissionDecisionReason", reason);
}

/* With "allow" it would skip the prompt. */
static json_t *claude_rewrite(json_t *input)
{
	return json_pack("{s:{s:s, s:O}}", "hookSpecificOutput", "hookEventName", "PreToolUse",
			 "updatedInput", input);
}

/* It ignores a rewrite without "allow", and still applies its own approvals after one. */
static json_t *codex_rewrite(json_t *input)
{
	return json_pack("{s:{s:s, s:s, s:O}}", "hookSpecificOutput", "hookEventName", "PreToolUse",
			 "permissionDecision", "allow", "updatedInput", input);
}

static json_t *gemini_block(const char *reason)
{
	return json_pack("{s:s, s:s}", "decision", "deny", "reason", reason);
}

static json_t *gemini_rewrite(json_t *input)
{
	return json_pack("{s:{s:s, s:O}}", "hookSpecificOutput", "hookEventName", "BeforeTool",
			 "tool_input", input);
}

static json_t *cursor_block(const char *reason)
{
	return json_pack("{s:s, s:s, s:s}", "permission", "deny", "user_message", reason,
			 "agent_message", reason);
}

static json_t *cursor_rewrite(json_t *input)
{
	return json_pack("{s:s, s:O}", "permission", "allow", "updated_input", input);
}

static json_t *hermes_block(const char *reason)
{
	return json_pack("{s:s, s:s}", "action", "block", "message", reason);
}

static json_t *hermes_rewrite(json_t *input)
{
	return json_pack("{s:s, s:O}", "action", "modify", "args", input);
}

#define GROUP(tool, more)                                                                        \
	"{\"matcher\": \"" tool "\", \"hooks\": [{\"type\": \"command\", \"command\": null" more \
	"}]}"
/* Without it, a hook that is missing, crashes or hangs lets the command run. */
#define FAILURE_BLOCKS ", \"onFailure\": \"block\""
/*
 * Releases without onFailure block only on this status, and Codex only with a message. A sandbox
 * is seeded with these settings and may lack hutch at that path, so there a failure passes, once
 * the call has been read: Claude Code takes a broken pipe for one. The variable alone may come from
 * a project's .env, which a sandbox can write. The outer shell may be fish.
 */
#define OR_BLOCK                                                                                \
	" || sh -c 'test -n \"$HUTCH_SANDBOX\" && grep -qs NoNewPrivs:.1 /proc/self/status && " \
	"exec cat >/dev/null; echo hutch failed >&2; false' || exit 2"
#define RULES_UNSEEN "its own rules and prompts see the rewritten command, and may no longer match"

static const struct hook_agent agents[] = {
	{ .name = "claude",
	  .event = "PreToolUse",
	  .tool = "Bash",
	  .variable = "CLAUDE_CONFIG_DIR",
	  .below = "",
	  .dir = ".claude",
	  .file = "settings.json",
	  .entry = GROUP("Bash", FAILURE_BLOCKS),
	  .suffix = OR_BLOCK,
	  .has_prefix = true,
	  .next = "restart Claude Code",
	  .caution =
		  "hutch cannot start inside Claude Code's own sandbox; if you use that, install "
		  "with --block-only",
	  .block = claude_block,
	  .rewrite = claude_rewrite,
	  .pass = "" },
	{ .name = "codex",
	  .event = "PreToolUse",
	  .tool = "Bash",
	  .variable = "CODEX_HOME",
	  .below = "",
	  .dir = ".codex",
	  .file = "hooks.json",
	  .entry = GROUP("Bash", FAILURE_BLOCKS),
	  .suffix = OR_BLOCK,
	  .next = "start Codex and trust the hook under /hooks; until then it is skipped",
	  .caution = "while Codex's own sandbox is on the hook only blocks, as hutch cannot start "
		     "in there; with `codex --sandbox danger-full-access` hutch's takes its place",
	  .has_transcript = true,
	  .hides_workdir = true,
	  .block = claude_block,
	  .rewrite = codex_rewrite,
	  .pass = "" },
	{ .name = "gemini",
	  .event = "BeforeTool",
	  .tool = "run_shell_command",
	  .dir_keys = { "dir_path" },
	  .variable = "GEMINI_CLI_HOME",
	  .below = ".gemini",
	  .dir = ".gemini",
	  .file = "settings.json",
	  .entry = GROUP("run_shell_command", ""),
	  .has_patterns = true,
	  .next = "restart Gemini CLI",
	  .caution = "Gemini CLI also asks about the wrapper, until you allow that",
	  .block = gemini_block,
	  .rewrite = gemini_rewrite,
	  .pass = "{}\n" },
	{ .name = "cursor",
	  .event = "preToolUse",
	  .tool = "Shell",
	  .dir_keys = { "working_directory", "cwd" },
	  .dir = ".cursor",
	  .file = "hooks.json",
	  .entry = "{\"command\": null, \"matcher\": \"Shell\", \"failClosed\": true}",
	  .needs_version = true,
	  .keeps_shell = true,
	  .next = "restart Cursor",
	  .caution = RULES_UNSEEN,
	  .block = cursor_block,
	  .rewrite = cursor_rewrite,
	  /* With failClosed, a reply without a permission is a denial. */
	  .pass = "{\"permission\":\"allow\"}\n" },
	{ .name = "hermes",
	  .event = "pre_tool_call",
	  .tool = "terminal",
	  .dir_keys = { "workdir" },
	  .variable = "HERMES_HOME",
	  .below = "",
	  .dir = ".hermes",
	  .file = "config.yaml",
	  .entry = "{\"command\": null, \"matcher\": \"terminal\", \"fail_closed\": true}",
	  .is_yaml = true,
	  .keeps_shell = true,
	  .next = "start Hermes on a terminal and approve the hook; until then it is skipped",
	  .caution = RULES_UNSEEN,
	  .block = hermes_block,
	  .rewrite = hermes_rewrite,
	  .pass = "{}\n" },
};

const struct hook_agent *hook_agent_find(const char *name)
{
	array_each(agent, agents)
		if (text_equal(agent->name, name))
			return agent;
	return NULL;
}

strings hook_agent_names(struct arena *arena)
{
	strings names = { 0 };

	array_each(agent, agents)
		vec_push(arena, &names, agent->name);
	return names;
}

const char *hook_agent_dir(struct arena *arena, const struct hook_agent *agent, const char *home)
{
	const char *chosen = agent->variable ? getenv(agent->variable) : NULL;

	if (!chosen || !*chosen)
		return path_join(arena, home, agent->dir);
	return path_join(arena, chosen, agent->below);
}
