/*
 * Learns from the user's Go variables and the file of `go env -w`. They come in as variables: a
 * project has no such settings, and GOENV stays free for `go env -w` inside.
 */
#include "plan/learn/netrc.h"

static const char *const harmless_names[] = { "GOINSECURE", "GONOPROXY",   "GONOSUMDB",
					      "GOPRIVATE",  "GOTOOLCHAIN", "GO111MODULE" };
/* Not -ldflags and its kind, which carry any text. */
static const char *const harmless_flags[] = {
	"-buildvcs=*", "-count=*", "-mod=*", "-modcacherw", "-race", "-tags=*", "-trimpath", NULL,
};
/* Anyone can have an account on these, and the user's login there does more than fetch. */
static const char *const forges[] = { "github.com", "gitlab.com", "bitbucket.org", NULL };

struct go {
	struct lesson *lesson;
	tool_config file;
	struct netrc netrc;
};

static void read_file(struct go *go)
{
	struct lesson *lesson = go->lesson;
	struct tool_file file;

	if (!lesson_read(lesson, lesson_path(lesson, "GOENV", lesson_config_path(lesson, "go/env")),
			 &file))
		return;

	tool_config lines = tool_file_lines(lesson->arena, &file);
	vec_each(line, &lines)
		if (tool_setting_split(lesson->arena, line, "="))
			tool_config_set(lesson->arena, &go->file, *line);
}

static bool find_setting(const struct go *go, const char *name, struct tool_setting *found)
{
	const struct tool_setting *written = tool_config_get(&go->file, name);

	if (written)
		*found = *written;
	return lesson_variable(go->lesson, name, found) || (written && *written->value);
}

static const char *with_scheme(struct arena *arena, const char *text)
{
	return strstr(text, ":/") ? text : arena_printf(arena, "https://%s", text);
}

/* One that cannot be used becomes "off", so that what was meant for it is not asked of the next. */
static void pass_proxies(struct go *go, const struct tool_setting *setting)
{
	struct arena *arena = go->lesson->arena;
	autobuf struct buf out = { 0 };

	for (const char *at = setting->value + strspn(setting->value, ",| "); *at;) {
		size_t len = strcspn(at, ",| "), gap = strspn(at + len, ",| ");
		const char *proxy = arena_copy(arena, at, len);

		if (!text_equal(proxy, "direct") && !text_equal(proxy, "off"))
			proxy = mirror_learn(go->lesson, with_scheme(arena, proxy),
					     &setting->source, &go->netrc);
		buf_printf(&out, "%s%.*s", proxy ? proxy : "off", (int)gap, at + len);
		at += len + gap;
	}
	view_setenv(go->lesson->view, setting->key, buf_text(&out));
}

/* "off", or NAME[+KEY] [URL]. */
static void pass_sum_database(struct go *go, const struct tool_setting *setting)
{
	struct arena *arena = go->lesson->arena;
	strings words = text_split(arena, setting->value, " \t");
	const char *value = setting->value;

	if (words.len && !text_equal(value, "off")) {
		const char *name = arena_copy(arena, words.items[0], strcspn(words.items[0], "+"));
		const char *url = mirror_learn(
			go->lesson, with_scheme(arena, words.len > 1 ? words.items[1] : name),
			&setting->source, &go->netrc);

		if (!url)
			return;
		if (words.len > 1 || strchr(url, '@'))
			value = arena_printf(arena, "%s %s", words.items[0], url);
	}
	view_setenv(go->lesson->view, setting->key, value);
}

static void pass_flags(struct go *go, const struct tool_setting *setting)
{
	strings flags = text_split(go->lesson->arena, setting->value, " \t");
	autobuf struct buf out = { 0 };

	vec_each(flag, &flags)
		if (tool_key_matches(*flag, harmless_flags))
			buf_printf(&out, "%s%s", out.len ? " " : "", *flag);
	if (out.len)
		view_setenv(go->lesson->view, setting->key, buf_text(&out));
}

/* Go asks such a host where the code is, and git then fetches it; each needs the login. */
static void pass_direct_logins(struct go *go, const struct host_pattern *hosts, struct buf *netrc)
{
	struct lesson *lesson = go->lesson;

	vec_each(entry, &go->netrc.entries) {
		const char *name =
			host_name_canonical(lesson->arena, entry->machine, strlen(entry->machine));
		struct mirror mirror;

		if (!name || !host_pattern_matches(hosts, name) ||
		    !mirror_parse(lesson, with_scheme(lesson->arena, name), &entry->source,
				  &mirror))
			continue;

		struct login hidden =
			mirror_hide_login(lesson, &mirror, entry->login, &entry->source);
		netrc_write(netrc, name, hidden);
		if (hidden.user)
			mirror_tell_git(lesson, name, hidden);
	}
}

static void pass_direct_host(struct go *go, const char *host, const struct source *source,
			     struct buf *netrc)
{
	struct lesson *lesson = go->lesson;
	struct host_pattern hosts;
	struct err err;

	if (text_equal(host, "github.com") && lesson_is_asked(lesson->view, "github"))
		return;
	if (tool_key_matches(host, forges)) {
		if (lesson->advises)
			lesson_notice(lesson, source, "private modules on %s need %s", host,
				      text_equal(host, "github.com")
					      ? "--profile github"
					      : "--allow or --secret for it");
	} else if (host_pattern_parse(lesson->arena, host, &hosts, &err) < 0) {
		if (lesson->advises)
			lesson_notice(lesson, source,
				      "a pattern does not start with HOST or *.DOMAIN; name its "
				      "hosts with --allow");
	} else {
		mirror_allow_target(lesson, host_port_text(lesson->arena, hosts.text, 443), source);
		pass_direct_logins(go, &hosts, netrc);
	}
}

/* The modules that match these patterns come straight from their hosts. */
static void pass_direct_hosts(struct go *go, const struct tool_setting *setting)
{
	struct arena *arena = go->lesson->arena;
	struct view *view = go->lesson->view;
	strings patterns = text_split(arena, setting->value, ", "), seen = { 0 };
	autobuf struct buf netrc = { 0 };

	vec_each(pattern, &patterns) {
		const char *host = arena_copy(arena, *pattern, strcspn(*pattern, "/"));

		if (!text_equal(host, "none") && strings_add(arena, &seen, host))
			pass_direct_host(go, host, &setting->source, &netrc);
	}
	if (netrc.len)
		view_setenv(view, "NETRC",
			    view_own_file(view, "netrc", arena_strdup(arena, buf_text(&netrc))));
}

void learn_go(struct lesson *lesson)
{
	struct go go = { .lesson = lesson, .netrc = netrc_of_user(lesson) };
	struct tool_setting setting;

	read_file(&go);
	array_each(name, harmless_names)
		if (find_setting(&go, *name, &setting))
			view_setenv(lesson->view, *name, setting.value);
	if (find_setting(&go, "GOPROXY", &setting))
		pass_proxies(&go, &setting);
	if (find_setting(&go, "GOSUMDB", &setting))
		pass_sum_database(&go, &setting);
	if (find_setting(&go, "GOFLAGS", &setting))
		pass_flags(&go, &setting);
	if (find_setting(&go, "GONOPROXY", &setting) || find_setting(&go, "GOPRIVATE", &setting))
		pass_direct_hosts(&go, &setting);
}
