/* Builds the words of `podman run`. Paths may be an image's choice, so each is quoted. */
#include "driver/podman/arguments.h"

#include <inttypes.h>

#include "base/buf.h"
#include "base/text.h"

#define CPU_PERIOD_US 100000

/* containers.conf or the image could say otherwise on each of these. */
static const char *const fixed[] = {
	"--detach",
	"--pull=never",
	"--user=0:0",
	"--workdir=/",
	"--umask=0022",
	"--network=none",
	"--pid=private",
	"--ipc=private",
	"--uts=private",
	"--cgroupns=private",
	"--privileged=false",
	"--cap-drop=all",
	"--security-opt=no-new-privileges",
	/* The alternative is to relabel the user's files. */
	"--security-opt=label=disable",
	"--init=false",
	"--systemd=false",
	"--sdnotify=ignore",
	"--restart=no",
	"--no-healthcheck",
	"--stop-signal=SIGKILL",
	"--log-driver=none",
	"--image-volume=ignore",
	/* mounts.conf is there to hand out credentials, such as the host's subscription. */
	"--default-mounts-file=/dev/null",
	"--read-only-tmpfs=false",
	"--passwd=false",
	"--no-hosts",
	"--env-host=false",
	"--http-proxy=false",
	"--unsetenv-all",
};

/* The value of --mount is one record of CSV, and Podman then stores it as JSON. */
static int add_path(struct arena *arena, struct buf *word, const char *key, const char *path,
		    struct err *err)
{
	if (strstr(path, "\r\n") || !text_equal(text_to_utf8(arena, path), path))
		return fail(
			err, 0,
			"Podman cannot mount %s: a path must be UTF-8, without a carriage return "
			"before a newline",
			path);
	buf_printf(word, ",\"%s=", key);
	for (; *path; path++) {
		if (*path == '"')
			buf_add_char(word, '"');
		buf_add_char(word, *path);
	}
	buf_add_char(word, '"');
	return 0;
}

static int add_mount(struct arena *arena, const struct container_mount *mount, strings *words,
		     struct err *err)
{
	static const char *const openings[] = {
		[CONTAINER_BIND] = "type=bind",
		[CONTAINER_DEVICE] = "type=bind,dev",
		[CONTAINER_TMPFS] = "type=tmpfs,notmpcopyup,exec",
		[CONTAINER_VOLUME] = "type=volume",
	};
	autobuf struct buf word = { 0 };

	buf_printf(&word, "--mount=%s", openings[mount->kind]);
	if ((mount->source && add_path(arena, &word, "src", mount->source, err) < 0) ||
	    add_path(arena, &word, "dst", mount->path, err) < 0)
		return -1;
	if (mount->kind == CONTAINER_TMPFS)
		buf_printf(&word, ",tmpfs-mode=%o", mount->mode);
	if (mount->read_only)
		buf_add_text(&word, ",ro");
	vec_push(arena, words, arena_strdup(arena, buf_text(&word)));
	return 0;
}

static void add_capabilities(struct arena *arena, const strings *names, strings *words)
{
	const char *list = text_join(arena, names, ",");

	if (!*list)
		return;
	vec_push(arena, words, arena_printf(arena, "--cap-add=%s", list));
	/* An image's own label of this name would narrow them. */
	vec_push(arena, words, arena_printf(arena, "--label=io.containers.capabilities=%s", list));
}

static void add_number(struct arena *arena, const char *option, uint64_t number, strings *words)
{
	if (number)
		vec_push(arena, words, arena_printf(arena, "%s=%" PRIu64, option, number));
}

static void add_limits(struct arena *arena, const struct limits *limits, strings *words)
{
	add_number(arena, "--memory", limits->memory_bytes, words);
	/* This counts memory and swap together. */
	add_number(arena, "--memory-swap", limits->memory_bytes, words);
	add_number(arena, "--cpu-period", limits->cpu_millis ? CPU_PERIOD_US : 0, words);
	add_number(arena, "--cpu-quota", limits->cpu_millis * (CPU_PERIOD_US / 1000), words);
	add_number(arena, "--pids-limit", limits->pids, words);
}

/* For rootless Podman, "host" is its own user namespace, where root is the caller. */
static const char *user_namespace(struct arena *arena, const struct identity *identity)
{
	if (!identity)
		return "--userns=host";
	return arena_printf(arena, "--userns=keep-id:uid=%" PRIu32 ",gid=%" PRIu32, identity->uid,
			    identity->gid);
}

int podman_run_arguments(struct arena *arena, const struct container *container, strings *words,
			 struct err *err)
{
	vec_push(arena, words, "run");
	array_each(word, fixed)
		vec_push(arena, words, *word);
	vec_push(arena, words, arena_printf(arena, "--name=%s", container->name));
	vec_push(arena, words,
		 arena_printf(arena, "--label=" CONTAINER_LABEL "=%s", container->name));
	if (container->hostname)
		vec_push(arena, words, arena_printf(arena, "--hostname=%s", container->hostname));
	vec_push(arena, words, user_namespace(arena, container->identity));
	vec_push(arena, words, container->removes_itself ? "--rm" : "--replace");
	vec_push(arena, words, container->read_only ? "--read-only=true" : "--read-only=false");
	add_capabilities(arena, &container->capabilities, words);
	add_limits(arena, &container->limits, words);
	vec_each(setting, &container->sysctls)
		vec_push(arena, words, arena_printf(arena, "--sysctl=%s", *setting));
	vec_each(mount, &container->mounts)
		if (add_mount(arena, mount, words, err) < 0)
			return -1;

	/* With an entrypoint of ours, Podman drops the image's command too. */
	vec_push(arena, words, arena_printf(arena, "--entrypoint=%s", container->argv.items[0]));
	vec_push(arena, words, "--");
	vec_push(arena, words, container->image_id);
	for (size_t i = 1; i < container->argv.len; i++)
		vec_push(arena, words, container->argv.items[i]);
	return 0;
}
