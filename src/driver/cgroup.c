/* Finds where the caller may make a cgroup, by trying, and writes the limits into it. */
#include "driver/cgroup.h"

#include <linux/magic.h>
#include <sys/vfs.h>

#include "base/file.h"
#include "base/path.h"
#include "base/scope.h"
#include "base/text.h"

#define CPU_PERIOD_US 100000
#define CONTROL_FILE_MAX_BYTES 65536

static strings read_words(struct arena *arena, const char *dir, const char *name,
			  const char *separators)
{
	struct bytes text;

	if (file_read(arena, AT_FDCWD, path_join(arena, dir, name), CONTROL_FILE_MAX_BYTES, &text) <
	    0)
		return (strings){ 0 };
	return text_split(arena, text.data, separators);
}

static const char *find_mount(void)
{
	static const char *const places[] = { "/sys/fs/cgroup", "/sys/fs/cgroup/unified" };
	struct statfs fs;

	array_each(place, places)
		if (statfs(*place, &fs) == 0 && fs.f_type == CGROUP2_SUPER_MAGIC)
			return *place;
	return NULL;
}

static const char *find_own(struct arena *arena, const char *mount)
{
	strings lines = read_words(arena, "/proc/self", "cgroup", "\n");

	vec_each(line, &lines)
		if (text_after(*line, "0::/"))
			return path_normalise(arena,
					      path_join(arena, mount, text_after(*line, "0::/")));
	return NULL;
}

/*
 * A cgroup with processes of its own cannot hand controllers down. The kernel lets it for "pids"
 * and "cpu" by making it a thread root, which would spoil it for its owner.
 */
static bool hands_down(struct arena *arena, const char *dir, const char *controller)
{
	strings enabled = read_words(arena, dir, "cgroup.subtree_control", " \n");
	bool is_root = access(path_join(arena, dir, "cgroup.type"), F_OK) < 0;

	if (strings_contain(&enabled, controller))
		return true;
	return (is_root || !read_words(arena, dir, "cgroup.procs", "\n").len) &&
	       file_write_text(AT_FDCWD, path_join(arena, dir, "cgroup.subtree_control"),
			       arena_printf(arena, "+%s", controller)) == 0;
}

static int write_limit(struct arena *arena, const struct cgroup *cgroup, const char *name,
		       const char *value, struct err *err)
{
	const char *path = path_join(arena, cgroup->path, name);

	return file_write_text(AT_FDCWD, path, value) < 0
		       ? fail(err, errno, "write %s to %s", value, path)
		       : 0;
}

static int write_limits(struct arena *arena, const struct cgroup *cgroup,
			const struct limits *limits, struct err *err)
{
	uintmax_t quota_us = limits->cpu_millis * (CPU_PERIOD_US / 1000);
	/* The kernel's least quota is 1 ms, so small shares need a longer period. */
	const char *cpu = quota_us < 1000
				  ? arena_printf(arena, "%ju %d", quota_us * 10, CPU_PERIOD_US * 10)
				  : arena_printf(arena, "%ju %d", quota_us, CPU_PERIOD_US);

	if (cgroup->memory) {
		if (write_limit(arena, cgroup, "memory.max",
				arena_printf(arena, "%ju", (uintmax_t)limits->memory_bytes),
				err) < 0)
			return -1;
		if (write_limit(arena, cgroup, "memory.swap.max", "0", err) < 0 &&
		    err->code != ENOENT)
			return -1;
	}
	if (cgroup->cpu && write_limit(arena, cgroup, "cpu.max", cpu, err) < 0)
		return -1;
	return cgroup->pids ? write_limit(arena, cgroup, "pids.max",
					  arena_printf(arena, "%ju", (uintmax_t)limits->pids), err)
			    : 0;
}

int cgroup_create(struct arena *arena, const char *name, const struct limits *limits,
		  struct cgroup *cgroup, struct err *err)
{
	const char *mount = find_mount(), *dir = mount ? find_own(arena, mount) : NULL;

	*cgroup = (struct cgroup){ 0 };
	/* Moving a process takes the right to write cgroup.procs of the common ancestor. */
	for (; dir && path_below(mount, dir); dir = path_parent(arena, dir)) {
		if (access(path_join(arena, dir, "cgroup.procs"), W_OK) < 0)
			continue;

		struct cgroup made = {
			.path = arena_printf(arena, "%s/hutch-%s-%s", dir, name, random_hex(arena)),
			.memory = limits->memory_bytes && hands_down(arena, dir, "memory"),
			.cpu = limits->cpu_millis && hands_down(arena, dir, "cpu"),
			.pids = limits->pids && hands_down(arena, dir, "pids"),
		};
		if ((made.memory || made.cpu || made.pids) && mkdir(made.path, 0755) == 0) {
			*cgroup = made;
			return write_limits(arena, cgroup, limits, err);
		}
	}
	return 0;
}

bool cgroup_ran_out_of_memory(const struct cgroup *cgroup)
{
	autoarena struct arena arena = { 0 };
	strings events = cgroup->memory ? read_words(&arena, cgroup->path, "memory.events", "\n")
					: (strings){ 0 };

	vec_each(event, &events)
		if (text_after(*event, "oom_kill "))
			return !text_equal(*event, "oom_kill 0");
	return false;
}

void cgroup_remove(const char *path)
{
	if (path && *path)
		rmdir(path);
}
