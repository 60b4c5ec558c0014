/* Reads the user's proxy variables as curl does. */
#include "gate/proxy.h"

#include "base/base64.h"
#include "base/scope.h"
#include "base/text.h"

#define DEFAULT_PORT 1080

static const char *basic_authorization(struct arena *arena, const char *user_info)
{
	autobuf struct buf plain = { 0 };

	for (const char *at = user_info; *at;) {
		int byte = text_percent_byte(at);

		buf_add_char(&plain, (char)(byte < 0 ? *at : byte));
		at += byte < 0 ? 1 : 3;
	}
	if (!strchr(user_info, ':'))
		buf_add_char(&plain, ':');
	return arena_printf(arena, "Basic %s", base64_encode(arena, plain.data, plain.len));
}

/* Cuts HOST, HOST:PORT or [V6]:PORT in place. A bare IPv6 address has no port. */
static bool split_port(char **host, uint32_t *port)
{
	char *colon = strrchr(*host, ':'), *bracket = strchr(*host, ']');
	bool has_port = colon && (bracket ? colon > bracket : colon == strchr(*host, ':'));
	struct err unused;

	if (has_port)
		*colon = '\0';
	if (bracket && **host == '[') {
		*bracket = '\0';
		++*host;
	}
	return !has_port || port_parse(colon + 1, port, &unused) == 0;
}

const struct proxy *proxy_parse(struct arena *arena, const char *variable, const char *url)
{
	if (!*url)
		return NULL;

	struct proxy *proxy = arena_alloc(arena, sizeof(*proxy));
	const char *after_scheme = strstr(url, "://");
	char *rest = arena_strdup(arena, after_scheme ? after_scheme + strlen("://") : url);
	char *at = strrchr(rest, '@'), *host = at ? at + 1 : rest;

	*proxy = (struct proxy){ .variable = variable, .port = DEFAULT_PORT };
	if (at) {
		*at = '\0';
		proxy->authorization = basic_authorization(arena, rest);
	}
	host[strcspn(host, "/")] = '\0';
	if (after_scheme && strncasecmp(url, "http://", strlen("http://")) != 0)
		proxy->problem = "only an http:// proxy is supported";
	else if (!split_port(&host, &proxy->port) ||
		 (!address_parse(host, &proxy->address) &&
		  !(proxy->name = host_name_canonical(arena, host, strlen(host)))))
		proxy->problem = "expected http://[USER:PASSWORD@]HOST:PORT";
	return proxy;
}

static bool entry_matches(struct arena *arena, char *entry, const struct flow *flow)
{
	uint32_t port = flow->port;
	struct network network;

	if (!split_port(&entry, &port) || port != flow->port)
		return false;
	if (text_equal(entry, "*"))
		return true;
	if (!flow->name)
		return network_parse(entry, &network) && network_contains(&network, &flow->address);

	entry += strspn(entry, "*.");

	const char *domain = host_name_canonical(arena, entry, strlen(entry));
	return domain && (text_equal(flow->name, domain) ||
			  text_ends_with(flow->name, arena_printf(arena, ".%s", domain)));
}

bool proxy_is_bypassed(const char *no_proxy, const struct flow *flow)
{
	autoarena struct arena arena = { 0 };
	strings entries = text_split(&arena, no_proxy, ", \t");

	vec_each(entry, &entries)
		if (entry_matches(&arena, arena_strdup(&arena, *entry), flow))
			return true;
	return false;
}
