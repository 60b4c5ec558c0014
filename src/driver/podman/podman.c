/* The Podman engine, through its command line. Podman is trusted, and the images in it are not. */
#include <jansson.h>

#include "base/scope.h"
#include "base/text.h"
#include "driver/engine/description.h"
#include "driver/engine/engine.h"
#include "driver/podman/arguments.h"
#include "driver/podman/known.h"
#include "driver/podman/version.h"
#include "plan/program.h"

#define REMOVE_ATTEMPTS 20
#define REMOVE_PAUSE_US 100000
/* It changes nothing, and a Podman that is set to be remote does not know it. */
#define LOCAL_ONLY "--syslog"
#define LOCAL_NEED "the Podman driver needs a Podman that runs its containers on this machine"

#define WORDS(...) ((const char *const[]){ __VA_ARGS__, NULL })

/* Podman's pause process and conmon keep their environment, and ours holds the secrets. */
static strings lasting_environment(struct arena *arena, const struct host *host)
{
	static const char *const prefixes[] = {
		"PATH=",
		"HOME=",
		"USER=",
		"LOGNAME=",
		"TMPDIR=",
		"LANG=",
		"XDG_",
		"CONTAINERS_",
		"_CONTAINERS_",
		"STORAGE_DRIVER=",
		"STORAGE_OPTS=",
		"PODMAN_NO_PAUSE_PROCESS=",
		"DBUS_SESSION_BUS_ADDRESS=",
	};
	strings all = program_environment(arena, host), kept = { 0 };

	vec_each(entry, &all)
		array_each(prefix, prefixes)
			if (text_after(*entry, *prefix))
				vec_push(arena, &kept, *entry);
	return kept;
}

/* The warnings before it are mostly about the same thing, once for each attempt. */
static void keep_cause(struct arena *arena, struct err *err)
{
	const char *all = arena_printf(arena, "\" %s", err->text);
	const char *cause = strstr(all, "\" Error: ");

	err_set(err, 0, "podman: %s",
		cause ? text_after(cause, "\" Error: ") : text_after(all, "\" "));
}

static int run(struct arena *arena, const struct engine *engine, struct program_call call,
	       struct bytes *output, struct err *err)
{
	strings argv = { 0 };

	vec_push(arena, &argv, engine->address);
	vec_push(arena, &argv, LOCAL_ONLY "=false");
	for (const char *const *word = call.argv; *word; word++)
		vec_push(arena, &argv, *word);
	call.argv = argv.items;

	int status = program_run(arena, &call, output, err);
	if (status > 0 && strstr(err->text, "unknown flag: " LOCAL_ONLY))
		return fail(err, 0,
			    LOCAL_NEED ", and %s is a remote client; take `remote = true` out of "
				       "containers.conf, or install the full Podman",
			    engine->address);
	if (status > 0)
		keep_cause(arena, err);
	return status;
}

/* Gives Podman's exit status, or -1. */
static int ask(struct arena *arena, const struct engine *engine, const char *const *words,
	       struct bytes *output, struct err *err)
{
	struct program_call call = { .argv = words,
				     .env = lasting_environment(arena, engine->host) };

	return run(arena, engine, call, output, err);
}

static int refuse_caller(const struct host *host, struct err *err)
{
	static const char *const remotes[] = { "CONTAINER_HOST", "CONTAINER_CONNECTION" };

	if (host->uid == 0)
		return fail(err, 0,
			    "the Podman driver is rootless only, and hutch runs as root; run it as "
			    "an ordinary user, or use --driver native");
	array_each(name, remotes)
		if (getenv(*name))
			return fail(err, 0, LOCAL_NEED ", and %s chooses a remote one; unset it",
				    *name);
	return 0;
}

/* A probe asks anew, to see that Podman works. */
static int find_version(struct arena *arena, struct engine *engine, struct err *err)
{
	const char *file = engine->patience_s ? NULL : podman_fingerprint(arena, engine->address);
	struct bytes version;

	engine->version = file ? podman_recall(arena, engine->host, file) : NULL;
	if (engine->version)
		return podman_version_check(engine->version, err);

	struct program_call call = {
		.argv = WORDS(engine->address, "version", "--format", "{{.Client.Version}}"),
		.env = lasting_environment(arena, engine->host),
		.timeout_ms = (uint64_t)engine->patience_s * 1000,
	};
	if (program_run(arena, &call, &version, err))
		return fail_context(err, "ask Podman for its version, which must be %d.%d or later",
				    PODMAN_FLOOR_MAJOR, PODMAN_FLOOR_MINOR);
	engine->version = text_trim_end(version.data);
	if (podman_version_check(engine->version, err) < 0)
		return -1;
	if (file)
		podman_remember(engine->host, file, engine->version);
	return 0;
}

static int greet(struct arena *arena, struct engine found, struct engine *engine, struct err *err)
{
	const struct host *host = found.host;

	found.kind = &engine_podman;
	found.mapping = ENGINE_MAPS_CALLER;
	if (refuse_caller(host, err) < 0)
		return -1;
	/* The containers are the user's, whichever program is asked about them. */
	if (!found.address || !program_is_trusted(host, found.address))
		found.address = program_find(arena, host, "podman");
	if (!found.address) {
		err_set(err, 0,
			"podman is not on PATH, outside the places that a sandbox can write; "
			"install Podman %d.%d or later, or use --driver native",
			PODMAN_FLOOR_MAJOR, PODMAN_FLOOR_MINOR);
		err->code = ENOENT;
		return -1;
	}
	if (find_version(arena, &found, err) < 0)
		return -1;
	*engine = found;
	return 0;
}

/* Podman waits for its storage, which another command may hold for minutes. */
static int podman_open(struct arena *arena, const struct host *host, const char *address,
		       struct engine *engine, struct err *err)
{
	return greet(arena, (struct engine){ .host = host, .address = address }, engine, err);
}

static int podman_probe(struct arena *arena, const struct host *host, unsigned patience_s,
			struct engine *engine, struct err *err)
{
	return greet(arena, (struct engine){ .host = host, .patience_s = patience_s }, engine, err);
}

static int podman_inspect(struct arena *arena, const struct engine *engine, const char *reference,
			  struct engine_image *found, struct err *err)
{
	struct image image;
	struct bytes text;
	int status = ask(arena, engine, WORDS("image", "inspect", "--", reference), &text, err);

	if (status > 0 && strstr(err->text, "image not known"))
		return 0;
	if (status)
		return -1;

	json_auto_t *list = json_loadb(text.data, text.len, JSON_ALLOW_NUL, NULL);
	const json_t *description = json_array_get(list, 0);
	const char *id = arena_printf(arena, "sha256:%s",
				      json_string_value(json_object_get(description, "Id")) ?: "");
	if (engine_read_image(arena, id, reference, description, &image, err) < 0)
		return -1;
	*found = (struct engine_image){ .image = image };
	return 1;
}

/* It needs the proxy settings, and whatever the credential helpers read. Nothing outlives it. */
static int podman_pull(const struct engine *engine, const char *reference, bool quiet,
		       struct err *err)
{
	autoarena struct arena arena = { 0 };
	struct program_call call = {
		.argv = WORDS("pull", quiet ? "--quiet=true" : "--quiet=false", "--", reference),
		.env = program_environment(&arena, engine->host),
		.shares_signals = true,
		.shares_stderr = !quiet,
	};

	return run(&arena, engine, call, NULL, err) ? -1 : 0;
}

/* Without systemd, rootless Podman gives a container no cgroup of its own. */
static int podman_limits(const struct engine *engine, struct engine_limits *held, struct err *err)
{
	static const char format[] = "--format={{.Host.CgroupsVersion}} {{.Host.CgroupManager}} "
				     "{{.Host.CgroupControllers}}";
	autoarena struct arena arena = { 0 };
	struct bytes text;

	if (ask(&arena, engine, WORDS("info", format), &text, err))
		return -1;

	strings controllers =
		text_split(&arena, text_after(text.data, "v2 systemd ") ?: "", "[ ]\n");
	*held = (struct engine_limits){
		.memory = strings_contain(&controllers, "memory"),
		.cpus = strings_contain(&controllers, "cpu"),
		.pids = strings_contain(&controllers, "pids"),
	};
	return 0;
}

static int podman_has_volume(const struct engine *engine, const char *name, struct err *err)
{
	autoarena struct arena arena = { 0 };
	int status = ask(&arena, engine, WORDS("volume", "exists", "--", name), NULL, err);

	return status == 0 ? 1 : status == 1 ? 0 : -1;
}

/* A removal fails while Podman itself is clearing up after the container's end. */
static int insist(const struct engine *engine, const char *const *words, struct err *err)
{
	for (int attempt = 1;; attempt++) {
		autoarena struct arena arena = { 0 };
		int status = ask(&arena, engine, words, NULL, err);

		if (status <= 0 || attempt == REMOVE_ATTEMPTS)
			return status ? -1 : 0;
		usleep(REMOVE_PAUSE_US);
	}
}

static bool is_volume_of(const char *volume, const char *container)
{
	const char *rest = text_after(volume, container);
	uint64_t number;

	return rest && (!*rest || (*rest == '-' && text_to_u64(rest + 1, &number)));
}

static int podman_remove(const struct engine *engine, const char *name, bool with_volumes,
			 struct err *err)
{
	autoarena struct arena arena = { 0 };
	struct bytes text;

	/* --volumes takes only those without a name. */
	if (insist(engine, WORDS("rm", "--force", "--time=0", "--ignore", "--volumes", "--", name),
		   err) < 0)
		return -1;
	if (!with_volumes)
		return 0;
	if (ask(&arena, engine, WORDS("volume", "ls", "--quiet"), &text, err))
		return -1;

	strings volumes = text_split(&arena, text.data, "\n");
	vec_each(volume, &volumes)
		if (is_volume_of(*volume, name) &&
		    insist(engine, WORDS("volume", "rm", "--force", "--", *volume), err) < 0)
			return -1;
	return 0;
}

static bool has_nameless_volume(const struct container *container)
{
	vec_each(mount, &container->mounts)
		if (mount->kind == CONTAINER_VOLUME && !mount->source)
			return true;
	return false;
}

static int podman_start(const struct engine *engine, const struct container *container,
			struct err *err)
{
	autoarena struct arena arena = { 0 };
	strings words = { 0 };

	if (podman_run_arguments(&arena, container, &words, err) < 0)
		return -1;
	/* --replace would leave the namesake's behind. */
	if (!container->removes_itself && has_nameless_volume(container) &&
	    podman_remove(engine, container->name, false, err) < 0)
		return -1;
	return ask(&arena, engine, words.items, NULL, err) ? -1 : 0;
}

const struct engine_kind engine_podman = {
	.name = "podman",
	.open = podman_open,
	.probe = podman_probe,
	.inspect = podman_inspect,
	.pull = podman_pull,
	.limits = podman_limits,
	.start = podman_start,
	.has_volume = podman_has_volume,
	.remove = podman_remove,
};
