/* Looks a login up in Podman's and Docker's files, which are the user's and never quoted. */
#include "image/registry/credentials.h"

#include <errno.h>
#include <jansson.h>

#include "base/base64.h"
#include "base/path.h"
#include "base/text.h"
#include "image/registry/helper.h"

#define FILE_MAX_BYTES ((size_t)4 << 20)
/* Docker files its Hub under this key, in `auths` and with helpers. */
#define HUB_LEGACY_KEY "https://index.docker.io/v1/"

struct lookup {
	struct arena *arena;
	const struct host *host;
	const struct reference *reference;
	const char *file;
	struct credentials *found;
};

static const char *variable(const char *name)
{
	const char *value = getenv(name);

	return value && *value ? value : NULL;
}

/* In the order of containers-auth.json(5), but that a variable set for the purpose goes first. */
static strings list_files(struct arena *arena, const struct host *host)
{
	const char *docker = variable("DOCKER_CONFIG"), *runtime = variable("XDG_RUNTIME_DIR");
	const char *const candidates[] = {
		variable("REGISTRY_AUTH_FILE"),
		docker ? path_join(arena, docker, "config.json") : NULL,
		runtime ? path_join(arena, runtime, "containers/auth.json")
			: arena_printf(arena, "/run/containers/%u/auth.json", host->uid),
		path_join(arena, path_parent(arena, host->config_dir), "containers/auth.json"),
		docker ? NULL : path_join(arena, host->home, ".docker/config.json"),
	};
	strings files = { 0 };

	array_each(path, candidates)
		if (*path)
			strings_add(arena, &files, path_join(arena, host->cwd, *path));
	return files;
}

/* How much of "REGISTRY/REPOSITORY" a key names; 0 for a key of something else. */
static size_t key_reach(const struct lookup *lookup, const char *key)
{
	const char *url = text_after(key, "https://") ?: text_after(key, "http://");
	const char *name = url ?: key;
	size_t host_len = strcspn(name, "/");
	const char *host = arena_copy(lookup->arena, name, host_len);
	/* The path of a URL is that of the API, not a namespace. */
	const char *space = url || !name[host_len] ? "" : name + host_len + 1;
	const char *rest = text_after(lookup->reference->repository, space);

	if (!text_equal(reference_registry(lookup->arena, host), lookup->reference->registry) ||
	    !rest || (*space && *rest && *rest != '/'))
		return 0;
	return (url ? 1 : 2) + strlen(space);
}

static const json_t *closest_entry(const struct lookup *lookup, json_t *table)
{
	const json_t *closest = NULL;
	size_t longest = 0;

	for (void *at = json_object_iter(table); at; at = json_object_iter_next(table, at)) {
		size_t reach = key_reach(lookup, json_object_iter_key(at));

		if (reach > longest) {
			longest = reach;
			closest = json_object_iter_value(at);
		}
	}
	return closest;
}

static const char *text_of(struct arena *arena, const json_t *value)
{
	return json_string_length(value) ? arena_strdup(arena, json_string_value(value)) : NULL;
}

static int read_entry(const struct lookup *lookup, const json_t *entry, struct err *err)
{
	struct arena *arena = lookup->arena;
	const char *auth = text_of(arena, json_object_get(entry, "auth"));
	struct credentials login = {
		.user = text_of(arena, json_object_get(entry, "username")),
		.password = text_of(arena, json_object_get(entry, "password")),
		.identity_token = text_of(arena, json_object_get(entry, "identitytoken")),
		.source = lookup->file,
	};

	if (auth) {
		struct bytes pair;
		const char *colon =
			base64_decode(arena, auth, &pair) ? strchr(pair.data, ':') : NULL;

		if (!colon)
			return fail(err, 0, "its \"auth\" for %s is not USER:PASSWORD in base64",
				    lookup->reference->registry);
		login.user = arena_copy(arena, pair.data, (size_t)(colon - pair.data));
		login.password = colon + 1;
	}
	if (!login.identity_token && !(login.user && login.password))
		return 0;
	*lookup->found = login;
	return 1;
}

static int ask_helper(const struct lookup *lookup, const char *name, struct err *err)
{
	const char *registry = lookup->reference->registry;
	struct helper_question question = {
		.helper = name,
		.named_in = lookup->file,
		.server = text_equal(registry, REFERENCE_HUB) ? HUB_LEGACY_KEY : registry,
	};

	return helper_ask(lookup->arena, lookup->host, &question, lookup->found, err);
}

/* As for Docker, a registry's own helper beats the general one. Entries serve where those fail. */
static int search_settings(const struct lookup *lookup, const json_t *root, struct err *err)
{
	const json_t *own = closest_entry(lookup, json_object_get(root, "credHelpers"));
	const char *helper = text_of(lookup->arena, own ?: json_object_get(root, "credsStore"));
	int helped = helper ? ask_helper(lookup, helper, err) : 0;

	if (helped > 0)
		return helped;
	return read_entry(lookup, closest_entry(lookup, json_object_get(root, "auths")), err)
		       ?: helped;
}

/* Gives 1, or 0 where the file has no login for the reference. */
static int search_file(const struct lookup *lookup, struct err *err)
{
	json_error_t problem;
	struct bytes text;

	if (file_read(lookup->arena, AT_FDCWD, lookup->file, FILE_MAX_BYTES, &text) < 0)
		return errno == ENOENT || errno == ENOTDIR ? 0 : fail(err, errno, "cannot read it");
	if (!*text_trim_end(text.data))
		return 0;

	json_auto_t *root = json_loads(text.data, 0, &problem);
	if (!root)
		return fail(err, 0, "it is not JSON at line %d, column %d", problem.line,
			    problem.column);
	return search_settings(lookup, root, err);
}

struct credentials credentials_find(struct arena *arena, const struct host *host,
				    const struct reference *reference)
{
	strings files = list_files(arena, host);
	struct credentials found = { 0 };
	struct err err;

	vec_each(file, &files) {
		int result = search_file(&(struct lookup){ arena, host, reference, *file, &found },
					 &err);

		if (result > 0)
			break;
		if (result < 0)
			found.problem = arena_printf(arena, "%s: %s", *file, err.text);
	}
	return found;
}
