/* From the policy's network options, and the caller's environment, to what the gate goes by. */
#include <errno.h>
#include <sys/un.h>

#include "base/text.h"
#include "egress/http.h"
#include "plan/guest/steps.h"
#include "wire/agent.h"
#include "wire/link.h"

#define A_PROFILE "a profile (--profile none drops them)"
#define GLOB_BYTES "*?[{\\"
#define KNOWN_HOSTS_MAX_BYTES ((size_t)8 << 20)

static void add_endpoint(struct view *view, const struct target *target, const char *origin)
{
	const char *text = target_text(view->arena, target);

	if (strings_add(view->arena, &view->allowed, text))
		vec_push(view->arena, &view->plan->egress.endpoints,
			 (struct endpoint){ .target = *target, .origin = origin });
}

int view_allow_host(struct view *view, const char *target, const char *origin, struct err *err)
{
	struct target parsed;

	if (target_parse(view->arena, target, &parsed, err) < 0 ||
	    host_pattern_check_reachable(&parsed.host, err) < 0)
		return -1;
	add_endpoint(view, &parsed, origin);
	return 0;
}

struct secret *view_secret(const struct view *view, const char *name)
{
	vec_each(secret, &view->plan->egress.secrets)
		if (text_equal(secret->name, name))
			return secret;
	return NULL;
}

const char *view_add_secret(struct view *view, const char *spec, const char *value,
			    const char *origin, struct err *err)
{
	struct secret parsed;

	if (secret_parse(view->arena, spec, &parsed, err) < 0)
		return NULL;
	for (const char *at = value; *at; at++) {
		if ((unsigned char)*at < ' ' || *at == '\x7f') {
			err_set(err, 0,
				"the value of %s has a line break or another control character, "
				"which no HTTP header can carry; export it without that",
				parsed.name);
			return NULL;
		}
	}

	struct secret *known = view_secret(view, parsed.name);
	vec_each(target, &parsed.targets) {
		add_endpoint(view, target, origin);
		if (known)
			vec_push(view->arena, &known->targets, *target);
	}
	parsed.value = value;
	if (!known)
		vec_push(view->arena, &view->plan->egress.secrets, parsed);
	return parsed.placeholder;
}

/* "--allow x.com", or "allow: x.com at FILE:LINE:COLUMN". */
static const char *name_rule(const struct view *view, const char *key,
			     const struct policy_text *value)
{
	if (value->layer == LAYER_FLAGS)
		return arena_printf(view->arena, "--%s %s", key, value->text);
	return arena_printf(view->arena, "%s: %s at %s", key, value->text, value->origin);
}

static int add_hosts(struct view *view, struct err *err)
{
	vec_each(allow, &view->policy->allow)
		if (view_allow_host(view, allow->text, name_rule(view, "allow", allow), err) < 0)
			return fail_context(err, "%s", allow->origin);
	vec_each(deny, &view->policy->deny) {
		struct denial denial = { .origin = name_rule(view, "deny", deny) };

		if (target_parse(view->arena, deny->text, &denial.target, err) < 0)
			return fail_context(err, "%s", deny->origin);
		vec_push(view->arena, &view->plan->egress.denials, denial);
	}
	return 0;
}

static const char *real_path(const struct view *view, const char *path)
{
	const struct guest *guest = view->request->guest;
	struct layer_file file;

	if (!guest)
		return path_resolve_partly(view->arena, path);
	return layers_find(view->arena, guest->image, path, &file) ? file.path : path;
}

const char *plan_plain_start(struct arena *arena, const char *glob)
{
	size_t len = strcspn(glob, GLOB_BYTES);

	while (len && glob[len] && glob[len] != '/')
		len--;
	return glob[0] == '/' && len ? arena_copy(arena, glob, len) : NULL;
}

/* The kernel names a program by its real path, so links are resolved as far as the glob is plain.
 */
static const char *resolve_program(const struct view *view, const char *glob)
{
	const char *plain = plan_plain_start(view->arena, glob);
	autobuf struct buf resolved = { 0 };

	if (!plain)
		return glob;
	for (const char *at = real_path(view, plain); *at; at++)
		buf_printf(&resolved, "%s%c", strchr(GLOB_BYTES, *at) ? "\\" : "", *at);
	return arena_printf(view->arena, "%s%s", buf_text(&resolved), glob + strlen(plain));
}

static void add_openshell_endpoints(struct view *view)
{
	vec_each(written, &view->policy->openshell.endpoints) {
		struct endpoint endpoint = *written;

		endpoint.programs = (strings){ 0 };
		vec_each(glob, &written->programs) {
			strings_add(view->arena, &endpoint.programs, *glob);
			strings_add(view->arena, &endpoint.programs, resolve_program(view, *glob));
		}
		vec_push(view->arena, &view->plan->egress.endpoints, endpoint);
	}
}

static void notice_plain_secret(struct view *view, const struct secret *secret)
{
	vec_each(target, &secret->targets)
		if (target->ports.len != 1 || !target_has_port(target, HTTP_PORT))
			return;
	vec_push(view->arena, &view->plan->notices,
		 arena_printf(view->arena,
			      "the secret %s is only for port 80, and secrets travel only over TLS",
			      secret->name));
}

static int add_secrets(struct view *view, struct err *err)
{
	vec_each(asked, &view->policy->secret) {
		const char *name = arena_copy(view->arena, asked->text, strcspn(asked->text, "@"));
		const char *value = getenv(name);

		if ((!value || !*value) && asked->layer == LAYER_PROFILE)
			continue;
		if (!value || !*value)
			return fail(err, 0, "%s: $%s is %s; export it where hutch is started",
				    asked->origin, name,
				    value ? "empty" : "not set, or not exported");

		const char *placeholder = view_add_secret(view, asked->text, value,
							  name_rule(view, "secret", asked), err);
		if (!placeholder)
			return fail_context(err, "%s", asked->origin);
		view_setenv(view, name, placeholder);
		notice_plain_secret(view, view_secret(view, name));
	}
	vec_each(header, &view->policy->secret_header)
		strings_add(view->arena, &view->plan->egress.secret_headers, header->text);
	return 0;
}

/* Of the two ports, the one that is listened on can have only one meaning; the later one wins. */
static int read_ports(struct view *view, const policy_list *asked, bool listens_inside,
		      port_pairs *pairs, struct err *err)
{
	vec_each(text, asked) {
		struct port_pair pair, *same = NULL;

		if (port_pair_parse(text->text, &pair, err) < 0)
			return fail_context(err, "%s", text->origin);
		vec_each(known, pairs)
			if (listens_inside ? known->inside == pair.inside
					   : pair.host && known->host == pair.host)
				same = known;
		if (same)
			*same = pair;
		else if (pairs->len == LINK_PORTS_MAX)
			return fail(
				err, 0,
				"%s: at most %d ports can be forwarded each way; leave some out",
				text->origin, LINK_PORTS_MAX);
		else
			vec_push(view->arena, pairs, pair);
	}
	return 0;
}

static int add_ports(struct view *view, struct err *err)
{
	struct plan *plan = view->plan;

	if (read_ports(view, &view->policy->publish, false, &plan->published, err) < 0 ||
	    read_ports(view, &view->policy->host_port, true, &plan->egress.host_ports, err) < 0)
		return -1;
	vec_each(pair, &plan->egress.host_ports) {
		vec_each(published, &plan->published)
			if (published->inside == pair->inside)
				return fail(err, 0,
					    "port %u of the sandbox is in both --publish and "
					    "--host-port; give one of them another",
					    pair->inside);
		vec_push(view->arena, &plan->spec.host_ports, pair->inside);
	}
	return 0;
}

static void show_known_hosts(struct view *view)
{
	const char *path = path_join(view->arena, view->host->real_home, ".ssh/known_hosts");
	const struct share *covering = view_covering(view, path);
	struct resolved found;
	struct bytes text;

	if (path_resolve(view->arena, path, &found) < 0 || view_writable_link(view, &found) ||
	    file_read(view->arena, AT_FDCWD, found.path, KNOWN_HOSTS_MAX_BYTES, &text) < 0)
		return;
	view->known_hosts = view_own_file(view, "known_hosts", text.data);
	if (view->request->guest)
		vec_push(view->arena, &view->files,
			 (struct plan_file){ "/etc/ssh/ssh_known_hosts", text.data });
	/* For clients other than OpenSSH's. */
	else if (covering && covering->private)
		vec_push(view->arena, &view->files, (struct plan_file){ path, text.data });
}

static bool fits_address(const char *path)
{
	return strlen(path) < sizeof(((struct sockaddr_un){ 0 }).sun_path);
}

/* See init/doors.c for the degraded launch. */
static const char *place_ssh_agent(struct view *view)
{
	bool degraded = view->request->degraded;
	const char *path = path_join(view->arena, degraded ? view->own_dir : view->runtime_dir,
				     AGENT_SSH_SOCKET_NAME);

	if (!degraded)
		view_allow(view, ACCESS_CONNECT, path);
	return fits_address(path) ? path : AGENT_DIR "/" AGENT_SSH_SOCKET_NAME;
}

static int add_ssh_agent(struct view *view, struct err *err)
{
	const char *path = getenv("SSH_AUTH_SOCK");
	struct resolved found;

	if (!path || !*path)
		return fail(err, 0,
			    "ssh-agent: $SSH_AUTH_SOCK is not set; start an agent with `eval "
			    "$(ssh-agent)` and add a key with `ssh-add`");
	path = path_join(view->arena, view->host->cwd, path);
	if (path_resolve(view->arena, path, &found) < 0)
		return fail(err, errno, "ssh-agent: no agent at $SSH_AUTH_SOCK, %s", path);
	if (!S_ISSOCK(found.stat.st_mode) || !fits_address(found.path))
		return fail(err, 0,
			    "ssh-agent: $SSH_AUTH_SOCK, %s, is no socket that can be reached; "
			    "start an agent with `eval $(ssh-agent)`",
			    path);
	/* It could put a link to any other socket of the user's in its place. */
	if (view_can_write(view, found.path) || view_writable_link(view, &found))
		return fail(err, 0,
			    "ssh-agent: the sandbox could replace %s; keep the agent's socket "
			    "elsewhere",
			    path);

	struct sandbox_spec *spec = &view->plan->spec;
	view->plan->gate.ssh_agent = found.path;
	spec->ssh_agent = place_ssh_agent(view);
	view_setenv(view, "SSH_AUTH_SOCK", spec->ssh_agent);
	show_known_hosts(view);
	return 0;
}

static const char *first_variable(const char *const *names)
{
	for (; *names; names++) {
		const char *value = getenv(*names);

		if (value && *value)
			return value;
	}
	return NULL;
}

static void add_proxies(struct gate_setup *gate)
{
	gate->https_proxy = first_variable(
		(const char *[]){ "https_proxy", "HTTPS_PROXY", "all_proxy", "ALL_PROXY", NULL });
	gate->http_proxy = first_variable(
		(const char *[]){ "http_proxy", "HTTP_PROXY", "all_proxy", "ALL_PROXY", NULL });
	gate->no_proxy = first_variable((const char *[]){ "no_proxy", "NO_PROXY", NULL });
}

/* NO_PROXY may still cover every host, so this stops nothing. */
static void notice_unusable_proxy(struct view *view)
{
	const char *url = view->plan->gate.https_proxy;

	if (view->plan->egress.endpoints.len && url && strstr(url, "://") &&
	    strncasecmp(url, "http://", strlen("http://")) != 0)
		vec_push(view->arena, &view->plan->notices,
			 "HTTPS_PROXY or ALL_PROXY is not an http:// proxy, so only the hosts in "
			 "NO_PROXY can be reached");
}

static const char *first_grant(const struct view *view)
{
	const struct policy *policy = view->policy;
	const policy_list *grants[] = { &policy->allow, &policy->secret, &policy->publish,
					&policy->host_port, &policy->learn };
	const char *origin = policy->ssh_agent ? "--ssh-agent" : NULL;

	if (policy->openshell.endpoints.len)
		origin = policy->openshell.endpoints.items[0].origin;
	array_each(list, grants)
		vec_each(grant, *list)
			if (!origin || text_equal(origin, A_PROFILE))
				origin = grant->layer == LAYER_PROFILE ? A_PROFILE : grant->origin;
	return origin;
}

int plan_network(struct view *view, struct err *err)
{
	view->plan->network_grant = first_grant(view);
	add_proxies(&view->plan->gate);
	add_openshell_endpoints(view);
	if (add_hosts(view, err) < 0 || add_secrets(view, err) < 0 || add_ports(view, err) < 0)
		return -1;
	notice_unusable_proxy(view);
	return view->policy->ssh_agent ? add_ssh_agent(view, err) : 0;
}
