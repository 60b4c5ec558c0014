/* Reads the daemon's JSON. An image's part of it is chosen by whoever made the image. */
#include "driver/docker/describe.h"

#include "base/path.h"
#include "base/text.h"
#include "driver/docker/api.h"
#include "driver/engine/description.h"

#define API_OLDEST 41 /* Docker 20.10 */
/* Docker 25. From here on, a read-only mount is so all the way down; 29.0 takes nothing older. */
#define API_PREFERRED 44

/* The N of "1.N", or 0. */
static unsigned api_minor(const json_t *version, const char *key)
{
	const char *digits = text_after(docker_text(version, key), "1.");
	uint64_t minor;

	return digits && text_to_u64(digits, &minor) && minor < 1000 ? (unsigned)minor : 0;
}

static bool is_podman(const json_t *version)
{
	const json_t *first = json_array_get(json_object_get(version, "Components"), 0);

	return text_after(docker_text(first, "Name"), "Podman") != NULL;
}

static int refuse_desktop(const struct engine *engine, struct err *err)
{
	return fail(err, 0,
		    "the daemon at %s is Docker Desktop's, which runs in a virtual machine; hutch "
		    "needs Docker Engine on this one (`docker context use default`)",
		    engine->address);
}

int docker_read_version(struct arena *arena, const json_t *version, const char *kernel,
			struct engine *engine, struct err *err)
{
	unsigned newest = api_minor(version, "ApiVersion");
	unsigned oldest = api_minor(version, "MinAPIVersion");
	const char *its_kernel = docker_text(version, "KernelVersion");

	if (is_podman(version))
		return fail(err, 0, "the daemon at %s is Podman; use --driver podman",
			    engine->address);
	if (!newest)
		return fail(err, 0,
			    "what listens at %s is not a Docker daemon; set DOCKER_HOST to the "
			    "socket of one",
			    engine->address);
	if (newest < API_OLDEST)
		return fail(err, 0,
			    "hutch needs Docker 20.10 or later, and the daemon at %s is %s; "
			    "upgrade it, or use --driver native",
			    engine->address, docker_text(version, "Version"));
	if (text_after(docker_text(json_object_get(version, "Platform"), "Name"), "Docker Desktop"))
		return refuse_desktop(engine, err);
	/* A socket can be forwarded. */
	if (*its_kernel && !text_equal(its_kernel, kernel))
		return fail(err, 0,
			    "the daemon at %s is remote or in a virtual machine: its kernel is %s, "
			    "not %s; hutch mounts this machine's files, so it needs a local one",
			    engine->address, its_kernel, kernel);
	engine->version = arena_strdup(arena, docker_text(version, "Version"));
	engine->api = newest < API_PREFERRED ? newest : API_PREFERRED;
	if (engine->api < oldest)
		engine->api = oldest;
	return 0;
}

static bool has_security_option(const json_t *info, const char *wanted)
{
	const json_t *options = json_object_get(info, "SecurityOptions");

	for (size_t i = 0; i < json_array_size(options); i++)
		if (text_after(json_string_value(json_array_get(options, i)) ?: "", wanted))
			return true;
	return false;
}

int docker_read_info(const json_t *info, struct engine *engine, struct err *err)
{
	if (text_after(docker_text(info, "OperatingSystem"), "Docker Desktop"))
		return refuse_desktop(engine, err);
	if (has_security_option(info, "name=userns"))
		return fail(
			err, 0,
			"the Docker daemon at %s runs with userns-remap, under which no user in "
			"a container is you; use a daemon without it, or --driver podman",
			engine->address);
	engine->mapping =
		has_security_option(info, "name=rootless") ? ENGINE_ROOTLESS : ENGINE_ROOTFUL;
	return 0;
}

struct engine_limits docker_read_limits(const json_t *info)
{
	/* A rootless daemon without systemd lists the controllers that it cannot use. */
	if (text_equal(docker_text(info, "CgroupDriver"), "none"))
		return (struct engine_limits){ 0 };
	return (struct engine_limits){
		.memory = json_is_true(json_object_get(info, "MemoryLimit")),
		.cpus = json_is_true(json_object_get(info, "CpuCfsQuota")),
		.pids = json_is_true(json_object_get(info, "PidsLimit")),
	};
}

int docker_read_image(struct arena *arena, json_t *description, const char *reference,
		      struct engine_image *found, struct err *err)
{
	json_t *volumes = json_object_get(json_object_get(description, "Config"), "Volumes");
	struct engine_image result = { 0 };

	if (engine_read_image(arena, docker_text(description, "Id"), reference, description,
			      &result.image, err) < 0)
		return -1;
	for (void *at = json_object_iter(volumes); at; at = json_object_iter_next(volumes, at))
		strings_add(arena, &result.volumes,
			    path_normalise(arena, path_join(arena, "/", json_object_iter_key(at))));
	*found = result;
	return 0;
}
