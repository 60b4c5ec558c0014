/* The pure parts of the Docker driver: the create request, replies, and the daemon's facts. */
#include "unit.h"

#include "base/scope.h"
#include "driver/docker/api.h"
#include "driver/docker/create.h"
#include "driver/docker/describe.h"

#define ID "sha256:0123456789abcdef0123456789abcdef0123456789abcdef0123456789abcdef"
#define KERNEL "6.1.0"

static struct arena arena;
static struct err err;

/* With ' for the double quote. */
static json_t *parse(const char *text)
{
	char *copy = arena_strdup(&arena, text);

	for (char *at = copy; (at = strchr(at, '\''));)
		*at = '"';

	json_t *value = json_loads(copy, JSON_DECODE_ANY | JSON_ALLOW_NUL, NULL);
	assert_non_null(value);
	return value;
}

static const char *dump(const json_t *value)
{
	autofree char *text = json_dumps(value, JSON_SORT_KEYS | JSON_ENCODE_ANY);

	return arena_strdup(&arena, text ?: "nothing"); /* NOLINT(clang-analyzer-unix.Malloc) */
}

static void assert_json(const json_t *value, const char *expected)
{
	json_auto_t *wanted = parse(expected);

	assert_string_equal(dump(value), dump(wanted));
}

static struct container plain(void)
{
	struct container container = { .name = "box", .image_id = ID, .hostname = "here" };

	vec_push(&arena, &container.argv, "/dev/init");
	vec_push(&arena, &container.argv, "a b");
	return container;
}

static void add_mount(struct container *container, enum container_mount_kind kind,
		      const char *source, const char *path, bool read_only)
{
	vec_push(&arena, &container->mounts,
		 (struct container_mount){ kind, source, path, read_only, 0750 });
}

static void assert_host_has(const struct container *container, const char *key,
			    const char *expected)
{
	json_auto_t *request = NULL;
	strings old = { 0 };

	vec_push(&arena, &old, "box-1");
	assert_int_equal(docker_create_request(container, &old, &request, &err), 0);
	assert_json(json_object_get(json_object_get(request, "HostConfig"), key), expected);
}

static void leaves_nothing_to_the_image_or_the_daemon(void **state)
{
	struct container container = plain();
	json_auto_t *request = NULL;

	assert_int_equal(docker_create_request(&container, &(strings){ 0 }, &request, &err), 0);
	assert_json(request,
		    "{'Image': '" ID "', 'Hostname': 'here', 'Labels': {'hutch.sandbox': 'box'},"
		    " 'Entrypoint': ['/dev/init', 'a b'], 'Cmd': [], 'User': '0:0',"
		    " 'Healthcheck': {'Test': ['NONE']}, 'WorkingDir': '/',"
		    " 'NetworkDisabled': true, 'HostConfig': {"
		    "  'NetworkMode': 'none', 'IpcMode': 'private', 'CgroupnsMode': 'private',"
		    "  'Init': false, 'RestartPolicy': {'Name': 'no'},"
		    "  'LogConfig': {'Type': 'none'}, 'AutoRemove': false, 'ReadonlyRootfs': false,"
		    "  'CapDrop': ['ALL'], 'CapAdd': [], 'Sysctls': {},"
		    "  'SecurityOpt': ['no-new-privileges', 'label=disable'],"
		    "  'Mounts': [], 'Devices': [], 'Tmpfs': {'/dev/shm': 'rw,exec,mode=1777'}}}");
}

static void passes_what_is_asked(void **state)
{
	struct container container = plain();

	container.read_only = container.removes_itself = true;
	vec_push(&arena, &container.capabilities, "NET_ADMIN");
	vec_push(&arena, &container.sysctls, "net.ipv4.ping_group_range=0 7");
	assert_host_has(&container, "AutoRemove", "true");
	assert_host_has(&container, "ReadonlyRootfs", "true");
	assert_host_has(&container, "CapAdd", "['NET_ADMIN']");
	assert_host_has(&container, "Sysctls", "{'net.ipv4.ping_group_range': '0 7'}");
}

static void carries_each_kind_of_mount(void **state)
{
	struct container container = plain();

	add_mount(&container, CONTAINER_BIND, "/a:b,c\n\"\xc3\xa9", "/x:ro", true);
	add_mount(&container, CONTAINER_DEVICE, "/dev/kvm", "/dev/vm", false);
	add_mount(&container, CONTAINER_TMPFS, NULL, "/t:a,b", true);
	add_mount(&container, CONTAINER_TMPFS, NULL, "/dev/shm", false);
	assert_host_has(&container, "Mounts",
			"[{'Type': 'bind', 'Source': '/a:b,c\\n\\\"\\u00e9', 'Target': '/x:ro',"
			"  'ReadOnly': true}]");
	assert_host_has(&container, "Devices",
			"[{'PathOnHost': '/dev/kvm', 'PathInContainer': '/dev/vm',"
			"  'CgroupPermissions': 'rw'}]");
	assert_host_has(&container, "Tmpfs",
			"{'/t:a,b': 'ro,exec,mode=750', '/dev/shm': 'rw,exec,mode=750'}");
}

static void fills_only_new_volumes(void **state)
{
	static const char *const cases[][3] = {
		{ "box", "'Source': 'box',", "false" },
		{ "box-1", "'Source': 'box-1',", "true" },
		{ NULL, "", "false" },
	};

	array_each(item, cases) {
		struct container container = plain();

		add_mount(&container, CONTAINER_VOLUME, (*item)[0], "/w", false);
		assert_host_has(&container, "Mounts",
				arena_printf(&arena,
					     "[{'Type': 'volume', %s 'Target': '/w',"
					     " 'ReadOnly': false, 'VolumeOptions': {'NoCopy': %s,"
					     " 'Labels': {'hutch.sandbox': 'box'}}}]",
					     (*item)[1], (*item)[2]));
	}
}

static void names_a_path_that_json_cannot_carry(void **state)
{
	static const char *const cases[][2] = { { "/caf\xe9", "/x" }, { "/x", "/caf\xe9" } };

	array_each(item, cases) {
		struct container container = plain();
		json_auto_t *request = NULL;

		add_mount(&container, CONTAINER_BIND, (*item)[0], (*item)[1], false);
		assert_int_equal(docker_create_request(&container, &(strings){ 0 }, &request, &err),
				 -1);
		assert_contains(err.text, "'/caf\\xe9', which is not UTF-8");
	}
}

static void sets_limits(void **state)
{
	struct container container = plain();

	container.limits =
		(struct limits){ .memory_bytes = 1 << 30, .cpu_millis = 1500, .pids = 9 };
	assert_host_has(&container, "Memory", "1073741824");
	assert_host_has(&container, "MemorySwap", "1073741824");
	assert_host_has(&container, "CpuPeriod", "100000");
	assert_host_has(&container, "CpuQuota", "150000");
	assert_host_has(&container, "PidsLimit", "9");
	container.limits.cpu_millis = 1;
	assert_host_has(&container, "CpuQuota", "1000");
}

static int feed(struct docker_reply *reply, const char *text)
{
	for (; *text; text++)
		if (docker_reply_feed(reply, text, 1, &err) < 0)
			return -1;
	return docker_reply_end(reply, &err);
}

static void quotes_the_daemon(void **state)
{
	static const char *const cases[][2] = {
		{ "HTTP/1.0 409 Conflict\r\ncontent-length: 20\r\n\r\n{\"message\":\"in use\"}",
		  "docker: in use" },
		{ "HTTP/1.1 403 Forbidden\r\n\r\nby a proxy\n", "docker: by a proxy" },
		{ "HTTP/1.0 500\r\n\r\n", "docker: status 500" },
	};

	array_each(item, cases) {
		autoreply struct docker_reply reply = { 0 };

		assert_int_equal(feed(&reply, (*item)[0]), 0);
		assert_false(docker_succeeded(&reply));
		assert_int_equal(docker_reply_fail(&reply, &err), -1);
		assert_string_equal(err.text, (*item)[1]);
	}
}

static void refuses_broken_replies(void **state)
{
	static const char *const cases[][2] = {
		{ "", "hung up" },
		{ "HTTP/1.0 200 OK\r\n", "hung up" },
		{ "HTTP/1.0 200 OK\r\nContent-Length: 3\r\n\r\n{}", "hung up" },
		{ "HTTP/1.0 200 OK\r\nContent-Length: -1\r\n\r\n", "malformed length" },
		{ "HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n", "encoding" },
		{ "SSH-2.0 200\r\n\r\n", "not HTTP" },
		{ "HTTP/1.0 0 OK\r\n\r\n", "not HTTP" },
		{ "\r\n\r\n", "not HTTP" },
	};

	array_each(item, cases) {
		autoreply struct docker_reply reply = { 0 };

		assert_int_equal(feed(&reply, (*item)[0]), -1);
		assert_contains(err.text, (*item)[1]);
	}
}

static void bounds_a_reply(void **state)
{
	const char *zeros = arena_alloc(&arena, REPLY_BODY_MAX_BYTES);
	autoreply struct docker_reply head = { 0 };
	autoreply struct docker_reply body = { 0 };

	assert_int_equal(docker_reply_feed(&head, zeros, REPLY_HEAD_MAX_BYTES - 1, &err), 0);
	assert_int_equal(docker_reply_feed(&head, zeros, 1, &err), -1);
	assert_int_equal(feed(&body, "HTTP/1.0 200 OK\r\n\r\n"), 0);
	assert_int_equal(docker_reply_feed(&body, zeros, REPLY_BODY_MAX_BYTES, &err), 0);
	assert_int_equal(docker_reply_feed(&body, zeros, 1, &err), -1);
	assert_contains(err.text, "32 MiB");
}

static void quotes_a_name(void **state)
{
	assert_string_equal(docker_quote(&arena, "a.b/c:1?x \r\n\xff"),
			    "a.b%2Fc%3A1%3Fx%20%0D%0A%FF");
}

static void agrees_on_a_version(void **state)
{
	static const struct {
		const char *reply;
		unsigned api;
		const char *refusal;
	} cases[] = {
		{ "{'ApiVersion': '1.41', 'MinAPIVersion': '1.12'}", 41, NULL },
		{ "{'ApiVersion': '1.43', 'KernelVersion': '" KERNEL "'}", 43, NULL },
		{ "{'ApiVersion': '1.51', 'MinAPIVersion': '1.24'}", 44, NULL },
		{ "{'ApiVersion': '1.52', 'MinAPIVersion': '1.44'}", 44, NULL },
		{ "{'ApiVersion': '1.60', 'MinAPIVersion': '1.50'}", 50, NULL },
		{ "{'ApiVersion': '1.40', 'Version': '19.03.9'}", 0,
		  "20.10 or later, and the daemon at /s is 19.03.9" },
		{ "{'ApiVersion': 'soon'}", 0, "not a Docker daemon" },
		{ "{'ApiVersion': '1.41', 'Components': [{'Name': 'Podman Engine'}]}", 0,
		  "--driver podman" },
		{ "{'ApiVersion': '1.47', 'Platform': {'Name': 'Docker Desktop 4.37.1'}}", 0,
		  "Docker Desktop" },
		{ "{'ApiVersion': '1.47', 'KernelVersion': '5.15.0'}", 0, "remote" },
	};

	array_each(item, cases) {
		json_auto_t *reply = parse(item->reply);
		struct engine engine = { .address = "/s" };

		assert_int_equal(docker_read_version(&arena, reply, KERNEL, &engine, &err),
				 item->refusal ? -1 : 0);
		assert_int_equal(engine.api, item->api);
		if (item->refusal)
			assert_contains(err.text, item->refusal);
	}
}

static void tells_the_kinds_of_daemon_apart(void **state)
{
	static const struct {
		const char *reply;
		enum engine_mapping mapping;
		const char *refusal;
	} cases[] = {
		{ "{'SecurityOptions': ['name=seccomp,profile=builtin']}", ENGINE_ROOTFUL, NULL },
		{ "{'SecurityOptions': ['name=apparmor', 'name=rootless']}", ENGINE_ROOTLESS,
		  NULL },
		{ "{'SecurityOptions': ['name=userns']}", 0, "userns-remap" },
		{ "{'OperatingSystem': 'Docker Desktop'}", 0, "Docker Desktop" },
	};

	array_each(item, cases) {
		json_auto_t *reply = parse(item->reply);
		struct engine engine = { .address = "/s" };

		assert_int_equal(docker_read_info(reply, &engine, &err), item->refusal ? -1 : 0);
		assert_int_equal(engine.mapping, item->mapping);
		if (item->refusal)
			assert_contains(err.text, item->refusal);
	}
}

static void holds_no_limit_without_cgroups(void **state)
{
	json_auto_t *info = parse("{'MemoryLimit': true, 'CpuCfsQuota': false, 'PidsLimit': true}");
	struct engine_limits held = docker_read_limits(info);

	assert_true(held.memory && !held.cpus && held.pids);
	json_object_set_new(info, "CgroupDriver", json_string("none"));
	held = docker_read_limits(info);
	assert_false(held.memory || held.pids);
}

static void reads_an_image(void **state)
{
	json_auto_t *full =
		parse("{'Id': '" ID "', 'Config': {'User': 'a\\u0000b', 'Env': ['A=1'],"
		      " 'WorkingDir': '/w', 'Volumes': {'data/': {}, '/x/../data': {}}}}");
	json_auto_t *bare = parse("{'Id': '" ID "', 'Config': {'Env': null}}");
	json_auto_t *odd = parse("{'Id': '" ID "', 'Config': {'Env': ['A=\\u0000']}}");
	json_auto_t *nameless = parse("{'Id': 'latest'}");
	struct engine_image found;

	assert_int_equal(docker_read_image(&arena, full, "tag", &found, &err), 0);
	assert_string_equal(found.image.id, ID);
	assert_int_equal(found.image.user.len, 3);
	assert_string_equal(found.image.working_dir.data, "/w");
	assert_string_equal(found.image.env.items[0], "A=1");
	assert_int_equal(found.volumes.len, 1);
	assert_string_equal(found.volumes.items[0], "/data");
	assert_int_equal(docker_read_image(&arena, bare, "tag", &found, &err), 0);
	assert_string_equal(found.image.user.data, "");
	assert_int_equal(docker_read_image(&arena, odd, "tag", &found, &err), -1);
	assert_int_equal(docker_read_image(&arena, nameless, "tag", &found, &err), -1);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(leaves_nothing_to_the_image_or_the_daemon),
		cmocka_unit_test(passes_what_is_asked),
		cmocka_unit_test(carries_each_kind_of_mount),
		cmocka_unit_test(fills_only_new_volumes),
		cmocka_unit_test(names_a_path_that_json_cannot_carry),
		cmocka_unit_test(sets_limits),
		cmocka_unit_test(quotes_the_daemon),
		cmocka_unit_test(refuses_broken_replies),
		cmocka_unit_test(bounds_a_reply),
		cmocka_unit_test(quotes_a_name),
		cmocka_unit_test(agrees_on_a_version),
		cmocka_unit_test(tells_the_kinds_of_daemon_apart),
		cmocka_unit_test(holds_no_limit_without_cgroups),
		cmocka_unit_test(reads_an_image),
	};
	int failed = cmocka_run_group_tests(tests, NULL, NULL);

	arena_free(&arena);
	return failed;
}
