/*
 * Learns from the user's pip.conf files and variables, never a virtual environment's. The result
 * is pip's global file inside, so the private home's and a project's settings still come first.
 */
#include <ctype.h>

#include "plan/learn/netrc.h"

#define VARIABLE_PREFIX "PIP_"
#define DEFAULT_CONFIG_DIRS "/etc/xdg"

static const char *const sections[] = { "global", "install", "download", "wheel", "index", "list" };
static const char *const index_names[] = { "index-url", "extra-index-url", "find-links", NULL };
static const char *const harmless_names[] = {
	"break-system-packages",
	"default-timeout",
	"disable-pip-version-check",
	"no-binary",
	"no-cache-dir",
	"no-index",
	"only-binary",
	"pre",
	"prefer-binary",
	"require-hashes",
	"require-virtualenv",
	"retries",
	"root-user-action",
	"timeout",
	"trusted-host",
	NULL,
};

struct pip {
	struct lesson *lesson;
	tool_config config; /* keys are SECTION.NAME */
	struct netrc netrc;
};

static const char *make_key(struct arena *arena, const char *section, const char *name)
{
	char *normal = arena_strdup(arena, name + strspn(name, "-"));

	for (char *at = normal; *at; at++)
		*at = (char)(*at == '_' ? '-' : tolower((unsigned char)*at));
	return arena_printf(arena, "%s.%s", section, normal);
}

/* A line that is indented further than the setting before it goes on with that one's value. */
static tool_config parse(struct lesson *lesson, const struct tool_file *file)
{
	struct arena *arena = lesson->arena;
	tool_config lines = tool_file_lines(arena, file), config = { 0 };
	const char *section = NULL;
	size_t last_indent = SIZE_MAX;

	vec_each(line, &lines) {
		size_t indent = strspn(line->value, " \t");
		const char *text = line->value + indent;

		if (strspn(text, "#;"))
			continue;
		if (config.len && indent > last_indent) {
			const char **value = &config.items[config.len - 1].value;

			*value = arena_printf(arena, "%s %s", *value, text);
		} else if (text[0] == '[' && strchr(text, ']')) {
			section = arena_copy(arena, text + 1, strcspn(text + 1, "]"));
			last_indent = SIZE_MAX;
		} else if (section && tool_setting_split(arena, line, "=:")) {
			line->key = make_key(arena, section, line->key);
			vec_push(arena, &config, *line);
			last_indent = indent;
		} else {
			lesson_notice(lesson, &line->source,
				      "ignored, as it is not NAME = VALUE under a [section]");
		}
	}
	return config;
}

/* The file is hidden inside, where it would override ours or show its passwords. */
static void read_file(struct pip *pip, const char *path)
{
	struct tool_file file;

	if (!lesson_read(pip->lesson, path, &file))
		return;
	lesson_conceal(pip->lesson, &file.source);

	tool_config config = parse(pip->lesson, &file);
	vec_each(setting, &config)
		tool_config_set(pip->lesson->arena, &pip->config, *setting);
}

/* From the weakest up. */
static void read_files(struct pip *pip)
{
	struct lesson *lesson = pip->lesson;
	const char *chosen = getenv("PIP_CONFIG_FILE"), *listed = getenv("XDG_CONFIG_DIRS");
	strings dirs =
		text_split(lesson->arena, listed && *listed ? listed : DEFAULT_CONFIG_DIRS, ":");

	if (chosen && text_equal(chosen, "/dev/null"))
		return;
	vec_each(dir, &dirs)
		read_file(pip, path_join(lesson->arena, *dir, "pip/pip.conf"));
	read_file(pip, "/etc/pip.conf");
	if (chosen && access(chosen, F_OK) == 0) {
		read_file(pip, chosen);
		return;
	}
	read_file(pip, "~/.pip/pip.conf");
	read_file(pip, lesson_config_path(lesson, "pip/pip.conf"));
}

/* A variable overrides its setting in every section. */
static void read_variables(struct pip *pip)
{
	struct arena *arena = pip->lesson->arena;
	tool_config variables = lesson_variables(pip->lesson, VARIABLE_PREFIX);

	vec_each(variable, &variables) {
		const char *name = text_after(variable->key, VARIABLE_PREFIX);

		array_each(section, sections) {
			if (!name)
				break;
			variable->key = make_key(arena, *section, name);
			if (section == sections || tool_config_get(&pip->config, variable->key))
				tool_config_set(arena, &pip->config, *variable);
		}
	}
}

/* The words of a setting as the sandbox is to have them, each after a space. */
static const char *pass_words(struct pip *pip, const struct tool_setting *setting, bool indexes)
{
	strings words = text_split(pip->lesson->arena, setting->value, " \t\n");
	autobuf struct buf out = { 0 };

	vec_each(word, &words) {
		const char *passed = tool_value_is_plain(*word) ? *word : NULL;

		if (indexes && strchr(*word, ':'))
			passed = mirror_learn(pip->lesson, *word, &setting->source, &pip->netrc);
		if (passed)
			buf_printf(&out, " %s", passed);
	}
	return arena_strdup(pip->lesson->arena, buf_text(&out));
}

static void pass_section(struct pip *pip, const char *section, struct buf *out)
{
	const char *prefix = arena_printf(pip->lesson->arena, "%s.", section);
	size_t empty_len = out->len;

	vec_each(setting, &pip->config) {
		const char *name = text_after(setting->key, prefix);
		bool indexes = name && tool_key_matches(name, index_names);

		if (name && text_equal(name, "cert"))
			lesson_trust_ca(pip->lesson, setting);
		if (!name || (!indexes && !tool_key_matches(name, harmless_names)))
			continue;

		const char *words = pass_words(pip, setting, indexes);
		if (*words && out->len == empty_len)
			buf_printf(out, "[%s]\n", section);
		if (*words)
			buf_printf(out, "%s =%s\n", name, words);
	}
}

void learn_pip(struct lesson *lesson)
{
	struct pip pip = { .lesson = lesson, .netrc = netrc_of_user(lesson) };
	autobuf struct buf out = { 0 };

	read_files(&pip);
	read_variables(&pip);
	array_each(section, sections)
		pass_section(&pip, *section, &out);
	if (out.len)
		lesson_add_xdg_file(lesson, "pip/pip.conf", buf_text(&out));
	learn_uv(lesson, &pip.netrc);
}
