/* Lines and settings of a tool's configuration, which may be malformed in any way. */
#include <ctype.h>
#include <fnmatch.h>

#include "plan/learn/lesson.h"

tool_config tool_file_lines(struct arena *arena, const struct tool_file *file)
{
	struct source source = file->source;
	tool_config lines = { 0 };

	for (const char *at = file->text; *at;) {
		size_t len = strcspn(at, "\n");
		const char *line = text_trim_end(arena_copy(arena, at, len));

		source.line++;
		if (*line)
			vec_push(arena, &lines, (struct tool_setting){ "", line, source });
		at += len + (at[len] == '\n');
	}
	return lines;
}

bool tool_setting_split(struct arena *arena, struct tool_setting *line, const char *separators)
{
	const char *start = line->value + strspn(line->value, " \t");
	const char *separator = strpbrk(start, separators);

	if (!separator)
		return false;
	line->key = text_trim_end(arena_copy(arena, start, (size_t)(separator - start)));
	line->value = separator + 1 + strspn(separator + 1, " \t");
	return true;
}

void tool_config_set(struct arena *arena, tool_config *config, struct tool_setting setting)
{
	vec_each(known, config) {
		if (text_equal(known->key, setting.key)) {
			*known = setting;
			return;
		}
	}
	vec_push(arena, config, setting);
}

const struct tool_setting *tool_config_get(const tool_config *config, const char *key)
{
	vec_each(setting, config)
		if (text_equal(setting->key, key))
			return setting;
	return NULL;
}

bool tool_key_matches(const char *key, const char *const *patterns)
{
	for (; *patterns; patterns++)
		if (fnmatch(*patterns, key, 0) == 0)
			return true;
	return false;
}

bool tool_value_is_plain(const char *value)
{
	for (; *value; value++)
		if (!isalnum((unsigned char)*value) && !strchr("%*+,-./:@^_~", *value))
			return false;
	return true;
}

const char *tool_variable_name(struct arena *arena, const char *text)
{
	char *name = arena_strdup(arena, text);

	for (char *at = name; *at; at++)
		*at = isalnum((unsigned char)*at) ? (char)toupper((unsigned char)*at) : '_';
	return name;
}
