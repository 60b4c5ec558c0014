/* Learns from the user's uv.toml and uv's variables, never a project's files. */
#include "plan/learn/netrc.h"
#include "plan/learn/toml_settings.h"

/* Each holds [NAME=]URL, or a list of those. */
static const struct {
	const char *name, *separator;
} variables[] = {
	{ "UV_DEFAULT_INDEX", " " },   { "UV_INDEX", " " },      { "UV_INDEX_URL", " " },
	{ "UV_EXTRA_INDEX_URL", " " }, { "UV_FIND_LINKS", "," },
};

/* The login of a named index may be in variables of its own. */
static const char *learn_index(struct lesson *lesson, const char *name,
			       const struct tool_setting *url, const struct netrc *netrc)
{
	struct arena *arena = lesson->arena;
	const char *stem = arena_printf(arena, "UV_INDEX_%s", tool_variable_name(arena, name));
	const char *user = getenv(arena_printf(arena, "%s_USERNAME", stem));
	struct tool_setting password;
	struct mirror mirror;

	if (!*name || !lesson_variable(lesson, arena_printf(arena, "%s_PASSWORD", stem), &password))
		return mirror_learn(lesson, url->value, &url->source, netrc);
	if (!mirror_parse(lesson, url->value, &url->source, &mirror))
		return NULL;
	mirror.url.login = (struct login){ user ? user : "", password.value };
	return mirror_admit(lesson, &mirror);
}

static void pass_variable(struct lesson *lesson, const struct tool_setting *variable,
			  const char *separator, const struct netrc *netrc)
{
	strings words = text_split(lesson->arena, variable->value, separator);
	autobuf struct buf out = { 0 };

	vec_each(word, &words) {
		struct tool_setting index = { "", *word, variable->source };

		if (strcspn(*word, "=") < strcspn(*word, ":"))
			tool_setting_split(lesson->arena, &index, "=");

		const char *url = learn_index(lesson, index.key, &index, netrc);
		if (url)
			buf_printf(&out, "%s%s%s%s", out.len ? separator : "", index.key,
				   *index.key ? "=" : "", url);
	}
	if (out.len)
		view_setenv(lesson->view, variable->key, buf_text(&out));
}

static const char *index_field(struct arena *arena, const tool_config *config, const char *table,
			       const char *field)
{
	const struct tool_setting *setting =
		tool_config_get(config, arena_printf(arena, "%s%s", table, field));

	return setting && tool_value_is_plain(setting->value) ? setting->value : "";
}

/* `setting` is the `url` of an [[index]], or one of the older keys that stand for such a table. */
static void pass_index(struct lesson *lesson, const tool_config *config,
		       const struct tool_setting *setting, const struct netrc *netrc,
		       struct buf *out)
{
	struct arena *arena = lesson->arena;
	const char *table = arena_copy(arena, setting->key, strlen(setting->key) - strlen("url"));
	const char *name = index_field(arena, config, table, "name");
	const char *url = learn_index(lesson, name, setting, netrc);

	if (!url)
		return;
	buf_printf(out, "[[index]]\nurl = \"%s\"\n", url);
	if (*name)
		buf_printf(out, "name = \"%s\"\n", name);
	if (text_equal(index_field(arena, config, table, "explicit"), "true"))
		buf_add_text(out, "explicit = true\n");
	if (text_equal(index_field(arena, config, table, "default"), "true") ||
	    (text_ends_with(setting->key, "index-url") && !strstr(setting->key, "extra")))
		buf_add_text(out, "default = true\n");
}

static void pass_file(struct lesson *lesson, const char *path, const struct netrc *netrc,
		      struct buf *out)
{
	static const char *const url_keys[] = { "index.*.url",           "index-url",
						"extra-index-url.*",     "pip.index-url",
						"pip.extra-index-url.*", NULL };
	tool_config config = { 0 };

	toml_read(lesson, path, &config);
	vec_each(setting, &config)
		if (tool_key_matches(setting->key, url_keys))
			pass_index(lesson, &config, setting, netrc, out);
}

void learn_uv(struct lesson *lesson, const struct netrc *netrc)
{
	autobuf struct buf out = { 0 };
	struct tool_setting setting;

	array_each(variable, variables)
		if (lesson_variable(lesson, variable->name, &setting))
			pass_variable(lesson, &setting, variable->separator, netrc);
	pass_file(lesson,
		  lesson_path(lesson, "UV_CONFIG_FILE", lesson_config_path(lesson, "uv/uv.toml")),
		  netrc, &out);
	pass_file(lesson, "/etc/uv/uv.toml", netrc, &out);
	if (out.len)
		lesson_add_xdg_file(lesson, "uv/uv.toml", buf_text(&out));
}
