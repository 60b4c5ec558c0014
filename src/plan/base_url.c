/* Allows a gateway, and gives it its provider's secrets. The URL is the caller's, and trusted. */
#include "plan/base_url.h"

#include "base/text.h"

struct gateway {
	const char *variable, *origin;
	const char *target; /* HOST:PORT */
	struct target parsed;
	bool tls;
};

/* The URL is never quoted, since it may hold a password. */
static int parse_url(struct arena *arena, const char *url, struct gateway *gateway, struct err *err)
{
	const char *secure = text_after(url, "https://");
	const char *rest = secure ? secure : text_after(url, "http://");

	if (!rest)
		return fail(err, 0, "expected a URL that starts with https:// or http://");

	const char *authority = arena_copy(arena, rest, strcspn(rest, "/?#"));
	if (strchr(authority, '@'))
		return fail(err, 0, "the sandbox could read the login in this URL; take it out");

	bool has_port = strchr(authority, ':') && !text_ends_with(authority, "]");
	gateway->tls = secure != NULL;
	gateway->target =
		has_port ? authority : arena_printf(arena, "%s:%d", authority, secure ? 443 : 80);
	if (strchr(authority, '*') ||
	    target_parse(arena, gateway->target, &gateway->parsed, err) < 0)
		return fail(err, 0, "expected a URL with one host, and a port from 1 to 65535");
	return 0;
}

/* Servers print the address that they listen on, and clients on the host reach them by it. */
static bool is_unspecified(const struct host_pattern *host)
{
	return text_equal(host->text, "0.0.0.0") || text_equal(host->text, "::");
}

static bool is_loopback(const struct host_pattern *host)
{
	return host->kind == HOST_NETWORK
		       ? text_after(host->text, "127.") || text_equal(host->text, "::1") ||
				 is_unspecified(host)
		       : text_equal(host->text, "localhost");
}

static bool has_host_port(const struct view *view, uint32_t port)
{
	vec_each(pair, &view->plan->egress.host_ports)
		if (pair->inside == port)
			return true;
	return false;
}

static bool serves(const struct secret *secret, const char *host)
{
	vec_each(target, &secret->targets)
		if (text_equal(target->host.text, host))
			return true;
	return false;
}

static int share_secrets(struct view *view, const struct gateway *gateway, const char *provider,
			 struct err *err)
{
	const struct egress_rules *rules = &view->plan->egress;

	for (size_t i = 0; i < rules->secrets.len; i++) {
		const struct secret secret = rules->secrets.items[i];
		const char *spec = arena_printf(view->arena, "%s@%s", secret.name, gateway->target);

		if (!serves(&secret, provider))
			continue;
		if (!gateway->tls || is_loopback(&gateway->parsed.host))
			vec_push(view->arena, &view->plan->notices,
				 arena_printf(
					 view->arena,
					 "%s gets only a placeholder for $%s, as secrets travel "
					 "only over TLS, and never to this machine",
					 gateway->target, secret.name));
		else if (!view_add_secret(view, spec, secret.value, gateway->origin, err))
			return -1;
	}
	return 0;
}

static int admit(struct view *view, const struct gateway *gateway, struct err *err)
{
	uint32_t port = gateway->parsed.ports.items[0];

	if (!is_loopback(&gateway->parsed.host))
		return view_allow_host(view, gateway->target, gateway->origin, err);
	if (is_unspecified(&gateway->parsed.host))
		vec_push(view->arena, &view->plan->notices,
			 arena_printf(view->arena,
				      "$%s names %s; for this machine, write localhost and use "
				      "--host-port %u",
				      gateway->variable, gateway->parsed.host.text, port));
	else if (!has_host_port(view, port))
		vec_push(view->arena, &view->plan->notices,
			 arena_printf(view->arena,
				      "$%s leads to this machine; add --host-port %u to reach it",
				      gateway->variable, port));
	return 0;
}

/* An `env` entry with a value takes the place of the caller's. */
static const char *value_inside(const struct view *view, const char *variable)
{
	const char *prefix = arena_printf(view->arena, "%s=", variable);
	const char *value = getenv(variable);

	vec_each(asked, &view->policy->env)
		if (text_after(asked->text, prefix))
			value = text_after(asked->text, prefix);
	return value;
}

int plan_base_url(struct view *view, const struct policy_text *asked, struct err *err)
{
	size_t len = strcspn(asked->text, "@");
	const char *provider = asked->text + len + 1;
	struct gateway gateway = { .variable = arena_copy(view->arena, asked->text, len) };
	const char *url = value_inside(view, gateway.variable);

	if (!url || !*url)
		return 0;
	gateway.origin = arena_printf(view->arena, "$%s, by %s", gateway.variable, asked->origin);
	provider = host_name_canonical(view->arena, provider, strlen(provider));
	if (parse_url(view->arena, url, &gateway, err) < 0 || admit(view, &gateway, err) < 0 ||
	    share_secrets(view, &gateway, provider, err) < 0)
		return fail_context(err, "$%s", gateway.variable);
	view_setenv(view, gateway.variable, url);
	return 0;
}
