/* Flattens the user's TOML. It leaves \u escapes as they are, since no URL or token needs one. */
#include "plan/learn/toml_settings.h"

#include "policy/toml.h"

struct flattening {
	struct arena *arena;
	struct source source;
	tool_config *config;
};

static const char *unquote(struct arena *arena, const char *text)
{
	autobuf struct buf plain = { 0 };
	char quote = text[0];
	size_t len = strlen(text), fence = len >= 6 && text[1] == quote && text[2] == quote ? 3 : 1;

	if (quote != '"' && quote != '\'')
		return arena_strdup(arena, text);
	for (size_t i = fence; i + fence < len; i++) {
		i += quote == '"' && text[i] == '\\' && strspn(text + i + 1, "\"\\");
		buf_add_char(&plain, text[i]);
	}
	return arena_strdup(arena, buf_text(&plain));
}

static void flatten(const struct flattening *job, const char *key, json_t *value)
{
	const char *name;
	json_t *item;
	size_t index;

	if (json_is_string(value))
		tool_config_set(
			job->arena, job->config,
			(struct tool_setting){ key, unquote(job->arena, json_string_value(value)),
					       job->source });
	json_array_foreach(value, index, item)
		flatten(job, arena_printf(job->arena, "%s.%zu", key, index), item);
	json_object_foreach(value, name, item)
		flatten(job,
			arena_printf(job->arena, "%s%s%s", key, *key ? "." : "",
				     unquote(job->arena, name)),
			item);
}

bool toml_read(struct lesson *lesson, const char *path, tool_config *config)
{
	struct tool_file file;

	if (!lesson_read(lesson, path, &file))
		return false;

	struct source place = file.source;
	json_auto_t *root =
		toml_parse((struct bytes){ (char *)file.text, strlen(file.text) }, &place.line);
	if (root) {
		flatten(&(struct flattening){ lesson->arena, file.source, config }, "", root);
	} else {
		lesson_notice(lesson, &place, "not valid TOML, and so ignored");
		lesson_conceal(lesson, &file.source);
	}
	return true;
}
