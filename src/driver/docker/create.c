/*
 * Says what container.h promises in Docker's words. What a request leaves out, the image or the
 * daemon's settings fill in, so it also spells out what looks like a default.
 */
#include "driver/docker/create.h"

#include "base/text.h"

#define CPU_PERIOD_US 100000
#define CPU_QUOTA_MIN_US 1000
#define SHM "/dev/shm"

static int check_text(const char *text, struct err *err)
{
	autoarena struct arena arena = { 0 };
	json_auto_t *string = json_string(text ?: "");

	if (!string)
		return fail(err, 0,
			    "Docker cannot be given '%s', which is not UTF-8; rename it, or use "
			    "another driver",
			    text_to_utf8(&arena, text));
	return 0;
}

static int check_texts(const struct container *container, struct err *err)
{
	vec_each(mount, &container->mounts)
		if (check_text(mount->source, err) < 0 || check_text(mount->path, err) < 0)
			return -1;
	vec_each(word, &container->argv)
		if (check_text(*word, err) < 0)
			return -1;
	return check_text(container->hostname, err);
}

static json_t *list_of(const strings *texts)
{
	json_t *list = json_array();

	vec_each(text, texts)
		json_array_append_new(list, json_string(*text));
	return list;
}

static json_t *labels_of(const struct container *container)
{
	return json_pack("{s:s}", CONTAINER_LABEL, container->name);
}

static json_t *sysctls_of(const struct container *container)
{
	autoarena struct arena arena = { 0 };
	json_t *table = json_object();

	vec_each(setting, &container->sysctls) {
		size_t len = strcspn(*setting, "=");

		json_object_set_new(table, arena_copy(&arena, *setting, len),
				    json_string(*setting + len + ((*setting)[len] == '=')));
	}
	return table;
}

/* Not in "Binds", whose syntax has no room for a colon and which makes a missing source. */
static json_t *bind_of(const struct container_mount *mount)
{
	return json_pack("{s:s, s:s, s:s, s:b}", "Type", "bind", "Source", mount->source, "Target",
			 mount->path, "ReadOnly", mount->read_only);
}

/* Docker would fill an old volume again, and reset its owner, whenever it is empty. */
static json_t *volume_of(const struct container *container, const struct container_mount *mount,
			 const strings *old_volumes)
{
	bool old = mount->source && strings_contain(old_volumes, mount->source);

	return json_pack("{s:s, s:s*, s:s, s:b, s:{s:b, s:o}}", "Type", "volume", "Source",
			 mount->source, "Target", mount->path, "ReadOnly", mount->read_only,
			 "VolumeOptions", "NoCopy", old, "Labels", labels_of(container));
}

static json_t *device_of(const struct container_mount *mount)
{
	return json_pack("{s:s, s:s, s:s}", "PathOnHost", mount->source, "PathInContainer",
			 mount->path, "CgroupPermissions", "rw");
}

/* Not in "Mounts", where a tmpfs is always noexec. */
static void add_tmpfs(json_t *table, const struct container_mount *mount)
{
	json_object_set_new(
		table, mount->path,
		json_sprintf("%s,exec,mode=%o", mount->read_only ? "ro" : "rw", mount->mode));
}

static void add_mounts(json_t *host, const struct container *container, const strings *old_volumes)
{
	json_t *mounts = json_array(), *devices = json_array(), *tmpfs = json_object();
	bool has_shm = false;

	vec_each(mount, &container->mounts) {
		has_shm = has_shm || text_equal(mount->path, SHM);
		switch (mount->kind) {
		case CONTAINER_BIND:
			json_array_append_new(mounts, bind_of(mount));
			break;
		case CONTAINER_VOLUME:
			json_array_append_new(mounts, volume_of(container, mount, old_volumes));
			break;
		case CONTAINER_DEVICE:
			json_array_append_new(devices, device_of(mount));
			break;
		case CONTAINER_TMPFS:
			add_tmpfs(tmpfs, mount);
			break;
		}
	}
	/* Docker's own has 64 MiB, which is too little for a browser. */
	if (!has_shm)
		add_tmpfs(tmpfs, &(struct container_mount){ .path = SHM, .mode = 01777 });
	json_object_set_new(host, "Mounts", mounts);
	json_object_set_new(host, "Devices", devices);
	json_object_set_new(host, "Tmpfs", tmpfs);
}

static void set_number(json_t *object, const char *key, uint64_t value)
{
	json_object_set_new(object, key,
			    json_integer(value > INT64_MAX ? INT64_MAX : (json_int_t)value));
}

static void add_limits(json_t *host, const struct limits *limits)
{
	uint64_t quota_us = limits->cpu_millis * (CPU_PERIOD_US / 1000);

	if (limits->memory_bytes) {
		set_number(host, "Memory", limits->memory_bytes);
		set_number(host, "MemorySwap", limits->memory_bytes); /* the sum of both */
	}
	/* "NanoCpus" is refused above the machine's count. */
	if (quota_us) {
		set_number(host, "CpuPeriod", CPU_PERIOD_US);
		set_number(host, "CpuQuota",
			   quota_us < CPU_QUOTA_MIN_US ? CPU_QUOTA_MIN_US : quota_us);
	}
	if (limits->pids)
		set_number(host, "PidsLimit", limits->pids);
}

static json_t *host_config_of(const struct container *container, const strings *old_volumes)
{
	json_t *host = json_object();

	json_object_set_new(host, "NetworkMode", json_string("none"));
	json_object_set_new(host, "IpcMode", json_string("private"));
	json_object_set_new(host, "CgroupnsMode", json_string("private"));
	json_object_set_new(host, "Init", json_false());
	json_object_set_new(host, "RestartPolicy", json_pack("{s:s}", "Name", "no"));
	json_object_set_new(host, "LogConfig", json_pack("{s:s}", "Type", "none"));
	json_object_set_new(host, "AutoRemove", json_boolean(container->removes_itself));
	json_object_set_new(host, "ReadonlyRootfs", json_boolean(container->read_only));
	json_object_set_new(host, "CapDrop", json_pack("[s]", "ALL"));
	json_object_set_new(host, "CapAdd", list_of(&container->capabilities));
	/* Under a label of its own it could use the user's files only if they were relabelled. */
	json_object_set_new(host, "SecurityOpt",
			    json_pack("[s, s]", "no-new-privileges", "label=disable"));
	json_object_set_new(host, "Sysctls", sysctls_of(container));
	add_mounts(host, container, old_volumes);
	add_limits(host, &container->limits);
	return host;
}

int docker_create_request(const struct container *container, const strings *old_volumes,
			  json_t **request, struct err *err)
{
	if (check_texts(container, err) < 0)
		return -1;

	json_t *root = json_object();
	json_object_set_new(root, "Image", json_string(container->image_id));
	json_object_set_new(root, "Hostname", json_string(container->hostname ?: ""));
	json_object_set_new(root, "Labels", labels_of(container));
	/* With an entry point in the request, the image's command is dropped too. */
	json_object_set_new(root, "Entrypoint", list_of(&container->argv));
	json_object_set_new(root, "Cmd", json_array());
	json_object_set_new(root, "Healthcheck", json_pack("{s:[s]}", "Test", "NONE"));
	json_object_set_new(root, "User", json_string("0:0"));
	json_object_set_new(root, "WorkingDir", json_string("/"));
	/* The mode "none" alone copies in the host's resolv.conf, and may take ::1 away. */
	json_object_set_new(root, "NetworkDisabled", json_true());
	json_object_set_new(root, "HostConfig", host_config_of(container, old_volumes));
	*request = root;
	return 0;
}
