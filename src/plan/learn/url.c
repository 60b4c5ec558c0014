/* Takes URLs apart and puts them together. The text may be anything. */
#include "plan/learn/url.h"

#include <ctype.h>

#include "base/buf.h"
#include "base/text.h"

static const char *percent_decode(struct arena *arena, const char *text, const char *end)
{
	char *decoded = arena_alloc(arena, (size_t)(end - text) + 1), *out = decoded;

	while (text < end) {
		int byte = end - text > 2 ? text_percent_byte(text) : -1;

		*out++ = (char)(byte < 0 ? *text : byte);
		text += byte < 0 ? 1 : 3;
	}
	return decoded;
}

static void percent_encode(struct buf *out, const char *text)
{
	for (; *text; text++)
		if (isalnum((unsigned char)*text) || strchr("-._~", *text))
			buf_add_char(out, *text);
		else
			buf_printf(out, "%%%02X", (unsigned char)*text);
}

static struct login parse_login(struct arena *arena, const char *text, const char *end)
{
	const char *colon = memchr(text, ':', (size_t)(end - text));

	return (struct login){ percent_decode(arena, text, colon ? colon : end),
			       colon ? percent_decode(arena, colon + 1, end) : "" };
}

bool url_parse(struct arena *arena, const char *text, struct url *url)
{
	const char *mark = strstr(text, "://");

	for (const char *at = text; *at; at++)
		if (!isgraph((unsigned char)*at) || strchr("\"\\", *at))
			return false;
	if (!mark)
		return false;

	char *scheme = arena_copy(arena, text, (size_t)(mark - text));
	for (char *at = scheme; *at; at++) {
		if (!isalnum((unsigned char)*at) && *at != '+')
			return false;
		*at = (char)tolower((unsigned char)*at);
	}

	const char *start = mark + strlen("://"), *end = start + strcspn(start, "/?#");
	const char *sign = memrchr(start, '@', (size_t)(end - start));
	const char *host = sign ? sign + 1 : start;
	*url = (struct url){ .scheme = scheme,
			     .authority = arena_copy(arena, host, (size_t)(end - host)),
			     .rest = end };
	if (sign)
		url->login = parse_login(arena, start, sign);
	return true;
}

const char *url_text(struct arena *arena, const struct url *url)
{
	autobuf struct buf login = { 0 };

	if (url->login.user) {
		percent_encode(&login, url->login.user);
		buf_add_char(&login, ':');
		percent_encode(&login, url->login.password);
		buf_add_char(&login, '@');
	}
	return arena_printf(arena, "%s://%s%s%s", url->scheme, buf_text(&login), url->authority,
			    url->rest);
}

bool url_goes_by(const struct url *url, const char *transport)
{
	const char *plus = strrchr(url->scheme, '+');

	return text_equal(plus ? plus + 1 : url->scheme, transport);
}

void url_strip_logins(struct buf *out, const char *text)
{
	for (const char *mark; (mark = strstr(text, "://"));) {
		const char *start = mark + strlen("://");
		const char *end = start + strcspn(start, " \t\r\n\"");
		const char *sign = memrchr(start, '@', (size_t)(end - start));
		const char *host = sign ? sign + 1 : start;

		buf_add(out, text, (size_t)(start - text));
		buf_add(out, host, (size_t)(end - host));
		text = end;
	}
	buf_add_text(out, text);
}
