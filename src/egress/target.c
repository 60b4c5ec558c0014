/* A host with its ports, as flags and files write it. All text is untrusted. */
#include "egress/target.h"

#include "base/buf.h"
#include "base/text.h"

#define PORT_MAX 65535
#define PORT_HTTP 80
#define PORT_HTTPS 443

int port_parse(const char *text, uint32_t *port, struct err *err)
{
	uint64_t number;

	if (!text_to_u64(text, &number) || number < 1 || number > PORT_MAX)
		return fail(err, 0, "expected a port from 1 to %d, found '%.20s'", PORT_MAX, text);
	*port = (uint32_t)number;
	return 0;
}

/* A scheme says nothing that the ports do not, so a pasted URL means its host. */
static int strip_url(char **text, struct err *err)
{
	char *mark = strstr(*text, "://");

	if (!mark)
		return 0;
	*mark = '\0';
	if (strcasecmp(*text, "http") != 0 && strcasecmp(*text, "https") != 0)
		return fail(err, 0, "only http and https URLs stand for a host: write HOST:PORT");
	*text = mark + strlen("://");

	char *path = *text + strcspn(*text, "/?#");
	if (*path && !text_equal(path, "/"))
		return fail(err, 0,
			    "the URL has a path: give only its host, or limit requests under "
			    "network_policies");
	*path = '\0';
	return 0;
}

/* Cuts the port off and gives it. An IPv6 address has one only after a bracket or a length. */
static const char *cut_port(char *text)
{
	char *colon = strrchr(text, ':');

	if (!colon || strpbrk(colon, "]/") || strchr(text, '@'))
		return NULL;
	if (colon != strchr(text, ':') && !strpbrk(text, "]/"))
		return NULL;
	*colon = '\0';
	return colon + 1;
}

int target_parse(struct arena *arena, const char *text, struct target *target, struct err *err)
{
	char *host = arena_strdup(arena, text);
	struct target parsed = { 0 };
	uint32_t port;

	if (strip_url(&host, err) < 0)
		return -1;

	const char *ports = cut_port(host);
	if (host_pattern_parse(arena, host, &parsed.host, err) < 0)
		return -1;
	if (!ports) {
		vec_push(arena, &parsed.ports, PORT_HTTP);
		vec_push(arena, &parsed.ports, PORT_HTTPS);
	} else if (!text_equal(ports, "*")) {
		if (port_parse(ports, &port, err) < 0)
			return fail_context(err, "%s", parsed.host.text);
		vec_push(arena, &parsed.ports, port);
	}
	*target = parsed;
	return 0;
}

bool target_has_port(const struct target *target, uint32_t port)
{
	vec_each(each, &target->ports)
		if (*each == port)
			return true;
	return !target->ports.len;
}

static const char *bracket(struct arena *arena, const char *host)
{
	return arena_printf(arena, strchr(host, ':') ? "[%s]" : "%s", host);
}

const char *target_text(struct arena *arena, const struct target *target)
{
	const char *host = bracket(arena, target->host.text);
	autobuf struct buf ports = { 0 };

	if (target->ports.len == 2 && target_has_port(target, PORT_HTTP) &&
	    target_has_port(target, PORT_HTTPS))
		return host;
	vec_each(port, &target->ports)
		buf_printf(&ports, "%s%u", ports.len ? "," : "", *port);
	return arena_printf(arena, "%s:%s", host, ports.len ? ports.data : "*");
}

const char *host_port_text(struct arena *arena, const char *host, uint32_t port)
{
	return arena_printf(arena, "%s:%u", bracket(arena, host), port);
}

int port_pair_parse(const char *text, struct port_pair *pair, struct err *err)
{
	autoarena struct arena arena = { 0 };
	const char *colon = strrchr(text, ':');
	const char *host = colon ? arena_copy(&arena, text, (size_t)(colon - text)) : text;
	struct port_pair parsed = { 0 };

	if (colon && strpbrk(host, ".:"))
		return fail(err, 0,
			    "expected [HOSTPORT:]PORT, found '%.100s': the address is always "
			    "loopback",
			    text);
	if (port_parse(colon ? colon + 1 : text, &parsed.inside, err) < 0 ||
	    (!text_equal(host, "0") && port_parse(host, &parsed.host, err) < 0))
		return -1;
	*pair = parsed;
	return 0;
}
