/* The Docker engine: containers and volumes, through the API of a daemon on this machine. */
#include <poll.h>
#include <string.h>
#include <sys/utsname.h>

#include "base/clock.h"
#include "driver/docker/api.h"
#include "driver/docker/create.h"
#include "driver/docker/describe.h"
#include "driver/docker/pull.h"
#include "driver/docker/settings.h"

#define RETRY_MS 20
/* For a removal that is under way. */
#define CONTAINER_PATIENCE_MS 300000
/* For a container that is gone to let go of it. Any other holder is the user's to see to. */
#define VOLUME_PATIENCE_MS 3000

static int greet(struct arena *arena, struct engine found, struct engine *engine, struct err *err)
{
	json_auto_t *version = NULL;
	json_auto_t *info = NULL;
	struct utsname machine;

	uname(&machine);
	if ((!found.address && docker_find_socket(arena, found.host, &found.address, err) < 0) ||
	    docker_get(&found, "/version", &version, err) < 0 ||
	    docker_read_version(arena, version, machine.release, &found, err) < 0 ||
	    docker_get(&found, "/info", &info, err) <= 0 || docker_read_info(info, &found, err) < 0)
		return -1;
	*engine = found;
	return 0;
}

static int open_daemon(struct arena *arena, const struct host *host, const char *address,
		       struct engine *engine, struct err *err)
{
	struct engine sought = { .kind = &engine_docker, .host = host, .address = address };

	return greet(arena, sought, engine, err);
}

static int probe(struct arena *arena, const struct host *host, unsigned patience_s,
		 struct engine *engine, struct err *err)
{
	struct engine sought = { .kind = &engine_docker, .host = host, .patience_s = patience_s };

	return greet(arena, sought, engine, err);
}

static int inspect(struct arena *arena, const struct engine *engine, const char *reference,
		   struct engine_image *found, struct err *err)
{
	const char *target = arena_printf(arena, "/images/%s/json", docker_quote(arena, reference));
	json_auto_t *description = NULL;

	/* The daemon would tidy the path, and answer with a redirection. */
	if (strchr("./", reference[0]) || strstr(reference, "/.") || strstr(reference, "//"))
		return fail(err, 0, "'%s' is no name of an image; `docker load` takes a file",
			    reference);

	int result = docker_get(engine, target, &description, err);
	if (result <= 0)
		return result;
	return docker_read_image(arena, description, reference, found, err) < 0 ? -1 : 1;
}

static int limits(const struct engine *engine, struct engine_limits *held, struct err *err)
{
	json_auto_t *info = NULL;

	if (docker_get(engine, "/info", &info, err) <= 0)
		return -1;
	*held = docker_read_limits(info);
	return 0;
}

static const char *volume_target(struct arena *arena, const char *name)
{
	return arena_printf(arena, "/volumes/%s", docker_quote(arena, name));
}

static int has_volume(const struct engine *engine, const char *name, struct err *err)
{
	autoarena struct arena arena = { 0 };
	json_auto_t *volume = NULL;

	return docker_get(engine, volume_target(&arena, name), &volume, err);
}

static int delete_target(const struct engine *engine, const char *target, uint64_t patience_ms,
			 struct err *err)
{
	struct docker_call call = { .method = "DELETE", .target = target };
	uint64_t deadline_ms = clock_now_ms() + patience_ms;

	for (;;) {
		autoreply struct docker_reply reply = { 0 };

		if (docker_call(engine, &call, &reply, err) < 0)
			return -1;
		if (docker_succeeded(&reply) || reply.status == DOCKER_NOT_FOUND)
			return 0;
		if (reply.status != DOCKER_CONFLICT || clock_now_ms() > deadline_ms)
			return docker_reply_fail(&reply, err);
		poll(NULL, 0, RETRY_MS);
	}
}

static int remove_volumes(struct arena *arena, const struct engine *engine, const char *name,
			  struct err *err)
{
	const char *filter = arena_printf(arena, "{\"label\":[\"" CONTAINER_LABEL "=%s\"]}", name);
	const char *target =
		arena_printf(arena, "/volumes?filters=%s", docker_quote(arena, filter));
	json_auto_t *listing = NULL;

	if (docker_get(engine, target, &listing, err) <= 0)
		return -1;

	const json_t *volumes = json_object_get(listing, "Volumes");
	for (size_t i = 0; i < json_array_size(volumes); i++) {
		const char *volume = docker_text(json_array_get(volumes, i), "Name");

		if (delete_target(engine, volume_target(arena, volume), VOLUME_PATIENCE_MS, err) <
		    0)
			return -1;
	}
	return 0;
}

static int remove_container(const struct engine *engine, const char *name, bool with_volumes,
			    struct err *err)
{
	autoarena struct arena arena = { 0 };
	/* "v" takes the volumes that have no name, those of the image among them. */
	const char *target =
		arena_printf(&arena, "/containers/%s?force=1&v=1", docker_quote(&arena, name));

	if (delete_target(engine, target, CONTAINER_PATIENCE_MS, err) < 0)
		return -1;
	return with_volumes ? remove_volumes(&arena, engine, name, err) : 0;
}

static int post(const struct engine *engine, const char *target, const json_t *body,
		struct err *err)
{
	struct docker_call call = { .method = "POST", .target = target, .body = body };
	autoreply struct docker_reply reply = { 0 };

	if (docker_call(engine, &call, &reply, err) < 0)
		return -1;
	return docker_succeeded(&reply) ? 0 : docker_reply_fail(&reply, err);
}

static int find_old_volumes(struct arena *arena, const struct engine *engine,
			    const struct container *container, strings *names, struct err *err)
{
	vec_each(mount, &container->mounts) {
		if (mount->kind != CONTAINER_VOLUME || !mount->source)
			continue;

		int exists = has_volume(engine, mount->source, err);
		if (exists < 0)
			return -1;
		if (exists)
			vec_push(arena, names, mount->source);
	}
	return 0;
}

static int start(const struct engine *engine, const struct container *container, struct err *err)
{
	autoarena struct arena arena = { 0 };
	const char *name = docker_quote(&arena, container->name);
	json_auto_t *request = NULL;
	strings old_volumes = { 0 };

	if (find_old_volumes(&arena, engine, container, &old_volumes, err) < 0 ||
	    docker_create_request(container, &old_volumes, &request, err) < 0)
		return -1;
	if (!container->removes_itself && remove_container(engine, container->name, false, err) < 0)
		return -1;
	if (post(engine, arena_printf(&arena, "/containers/create?name=%s", name), request, err) <
	    0)
		return -1;
	return post(engine, arena_printf(&arena, "/containers/%s/start", name), NULL, err);
}

const struct engine_kind engine_docker = {
	.name = "docker",
	.open = open_daemon,
	.probe = probe,
	.inspect = inspect,
	.pull = docker_pull,
	.limits = limits,
	.start = start,
	.has_volume = has_volume,
	.remove = remove_container,
};
