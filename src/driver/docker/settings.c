/* Reads the client's variables, which are trusted, and its files, unless a sandbox wrote them. */
#include "driver/docker/settings.h"

#include "base/path.h"
#include "base/scope.h"
#include "base/sha256.h"
#include "base/text.h"
#include "driver/docker/api.h"
#include "plan/program.h"

#define DEFAULT_SOCKET "/var/run/docker.sock"
#define FILE_MAX_BYTES ((size_t)4 << 20)

static const char *variable(const char *name)
{
	const char *value = getenv(name);

	return value && *value ? value : NULL;
}

const char *docker_settings_dir(struct arena *arena, const struct host *host)
{
	const char *dir = variable("DOCKER_CONFIG") ?: path_join(arena, host->home, ".docker");

	return path_join(arena, host->cwd, dir);
}

static const char *settings_file(struct arena *arena, const struct host *host, const char *name)
{
	return path_join(arena, docker_settings_dir(arena, host), name);
}

static int require_users(struct arena *arena, const struct host *host, const char *path,
			 struct err *err)
{
	const char *doubt = program_settings_doubt(arena, host, path);

	if (doubt)
		return fail(err, 0,
			    "%s may not choose the Docker daemon, as %s; or set DOCKER_HOST", path,
			    doubt);
	return 0;
}

/* Leaves `root` alone if there is no such file. The parser's words could quote a login. */
static int read_json(struct arena *arena, const char *path, json_t **root, struct err *err)
{
	json_error_t problem;
	struct bytes text;

	if (file_read(arena, AT_FDCWD, path, FILE_MAX_BYTES, &text) < 0)
		return errno == ENOENT || errno == ENOTDIR ? 0 : fail(err, errno, "read %s", path);
	if (!*text_trim_end(text.data))
		return 0;
	*root = json_loads(text.data, 0, &problem);
	if (!*root)
		return fail(err, 0, "%s is not JSON at line %d; mend it, or set DOCKER_HOST", path,
			    problem.line);
	return 0;
}

static int current_context(struct arena *arena, const struct host *host, const char **name,
			   struct err *err)
{
	const char *path = settings_file(arena, host, "config.json");
	json_auto_t *root = NULL;

	if (read_json(arena, path, &root, err) < 0)
		return -1;
	*name = arena_strdup(arena, docker_text(root, "currentContext"));
	return **name ? require_users(arena, host, path, err) : 0;
}

static int context_address(struct arena *arena, const struct host *host, const char *name,
			   const char **address, struct err *err)
{
	const char *hash = sha256_hex(arena, name, strlen(name));
	const char *path =
		settings_file(arena, host, arena_printf(arena, "contexts/meta/%s/meta.json", hash));
	json_auto_t *root = NULL;

	if (read_json(arena, path, &root, err) < 0 || require_users(arena, host, path, err) < 0)
		return -1;

	const json_t *endpoint = json_object_get(json_object_get(root, "Endpoints"), "docker");
	if (!*docker_text(endpoint, "Host"))
		return fail(err, 0,
			    "there is no Docker context '%s'; choose one of `docker context ls`",
			    name);
	*address = arena_strdup(arena, docker_text(endpoint, "Host"));
	return 0;
}

int docker_find_socket(struct arena *arena, const struct host *host, const char **path,
		       struct err *err)
{
	const char *address = variable("DOCKER_HOST"), *context = variable("DOCKER_CONTEXT");
	const char *origin = "DOCKER_HOST";

	if (!address && !context && current_context(arena, host, &context, err) < 0)
		return -1;
	if (!address && *context && !text_equal(context, "default")) {
		origin = arena_printf(arena, "the Docker context '%s'", context);
		if (context_address(arena, host, context, &address, err) < 0)
			return -1;
	}

	const char *local = address ? text_after(address, "unix://") : "";
	if (!local)
		return fail(err, 0,
			    "%s names the remote daemon %s; hutch mounts this machine's files, so "
			    "it needs a local one at unix://PATH",
			    origin, address);
	*path = *local ? path_join(arena, host->cwd, local) : DEFAULT_SOCKET;
	return 0;
}

const char *docker_config_doubt(struct arena *arena, const struct host *host)
{
	return program_settings_doubt(arena, host, settings_file(arena, host, "config.json"));
}
