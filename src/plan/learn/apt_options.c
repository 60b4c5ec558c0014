/*
 * Rewrites the host's apt.conf files. A proxy would take the sandbox to any host, so apt inside
 * goes direct, and the gate alone may use one.
 */
#include "plan/learn/apt_options.h"

#include "plan/learn/url.h"

#define SEPARATORS " \t\r\n\"{};"

struct scanner {
	struct lesson *lesson;
	struct source source;
	strings scopes;
	const char *name; /* the last, if it has no value yet */
};

static bool key_has(const struct scanner *scanner, const char *part)
{
	vec_each(scope, &scanner->scopes)
		if (strcasestr(*scope, part))
			return true;
	return strcasestr(scanner->name, part);
}

static const char *pass_value(struct scanner *scanner, const char *value)
{
	struct lesson *lesson = scanner->lesson;
	const struct gate_setup *gate = &lesson->view->plan->gate;

	if (!*value || !key_has(scanner, "acquire"))
		return value;
	if (key_has(scanner, "cainfo")) {
		lesson_trust_ca(lesson, &(struct tool_setting){ "", value, scanner->source });
		return "";
	}
	if (!key_has(scanner, "proxy") || text_equal(value, "DIRECT") || text_equal(value, "false"))
		return value;
	if (!gate->http_proxy || !*gate->http_proxy)
		lesson_notice(lesson, &(struct source){ .name = scanner->source.name },
			      "apt's proxy is not used; if the mirrors need it, set http_proxy and "
			      "https_proxy for hutch");
	return key_has(scanner, "detect") ? "" : "DIRECT";
}

static size_t comment_len(const char *at)
{
	const char *end = text_after(at, "/*") ? strstr(at + 2, "*/") : NULL;

	if (end)
		return (size_t)(end + 2 - at);
	return *at == '#' || text_after(at, "//") ? strcspn(at, "\n") : 0;
}

/* Copies one token, and gives its length in the file. */
static size_t pass_token(struct scanner *scanner, const char *at, struct buf *out)
{
	struct arena *arena = scanner->lesson->arena;
	size_t len = comment_len(at);

	if (len) {
		url_strip_logins(out, arena_copy(arena, at, len));
		return len;
	}
	if (*at == '"' && strchr(at + 1, '"')) {
		len = strcspn(at + 1, "\"");
		buf_printf(out, "\"%s\"", pass_value(scanner, arena_copy(arena, at + 1, len)));
		return len + 2;
	}
	len = strcspn(at, SEPARATORS);
	if (len) {
		const char *word = arena_copy(arena, at, len);

		/* A value needs no quotes. */
		if (*scanner->name) {
			const char *value = pass_value(scanner, word);

			buf_add_text(out, *value ? value : "\"\"");
			return len;
		}
		scanner->name = word;
	}
	if (*at == '{')
		vec_push(arena, &scanner->scopes, scanner->name);
	if (*at == '}' && scanner->scopes.len)
		scanner->scopes.len--;
	if (strchr("{};", *at))
		scanner->name = "";
	len = len ? len : 1;
	buf_add(out, at, len);
	return len;
}

void apt_rewrite_options(struct lesson *lesson, const struct tool_file *file, struct buf *out)
{
	struct scanner scanner = { lesson, file->source, .name = "" };

	for (const char *at = file->text; *at;)
		at += pass_token(&scanner, at, out);
}
