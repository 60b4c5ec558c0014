/* Finds where the caller may make a cgroup, by trying, and writes the limits into it. */
#include "driver/cgroup.h"

#include <linux/magic.h>
#include <poll.h>
#include <sys/vfs.h>

#include "base/clock.h"
#include "base/file.h"
#include "base/path.h"
#include "base/scope.h"
#include "base/text.h"

#define CPU_PERIOD_US 100000
#define CONTROL_FILE_MAX_BYTES 65536
#define DYING_WAIT_MS 3000
#define PID_MAX_LIMIT 4194304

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

static bool can_write(struct arena *arena, const char *dir, const char *name)
{
	return access(path_join(arena, dir, name), W_OK) == 0;
}

static bool lists(struct arena *arena, const char *dir, const char *name, const char *word)
{
	strings words = read_words(arena, dir, name, " \n");

	return strings_contain(&words, word);
}

/*
 * Moving a process takes the right to write cgroup.procs of the common ancestor. And but for the
 * root, a cgroup with processes of its own cannot hand controllers down. The kernel lets it for
 * "pids" and "cpu" by making it a thread root, which would spoil it for its owner.
 */
static bool can_be_parent(struct arena *arena, const char *dir)
{
	bool is_root = access(path_join(arena, dir, "cgroup.type"), F_OK) < 0;

	return can_write(arena, dir, ".") && can_write(arena, dir, "cgroup.procs") &&
	       (is_root || !read_words(arena, dir, "cgroup.procs", "\n").len);
}

static bool offers(struct arena *arena, const char *dir, const char *controller)
{
	return lists(arena, dir,
		     can_write(arena, dir, "cgroup.subtree_control") ? "cgroup.controllers"
								     : "cgroup.subtree_control",
		     controller);
}

/* The nearest of those that offer the most. No rlimit stands in for cpu, so it weighs the most. */
static const char *find_parent(struct arena *arena, const char *mount, const char *own,
			       const struct limits *limits)
{
	const char *best = NULL;
	int best_score = 0;

	for (const char *dir = own; path_below(mount, dir); dir = path_parent(arena, dir)) {
		int score = 4 * (limits->cpu_millis && offers(arena, dir, "cpu")) +
			    2 * (limits->pids && offers(arena, dir, "pids")) +
			    (limits->memory_bytes && offers(arena, dir, "memory"));

		if (score > best_score && can_be_parent(arena, dir)) {
			best = dir;
			best_score = score;
		}
	}
	return best;
}

static bool hand_down(struct arena *arena, const char *dir, const char *controller)
{
	return lists(arena, dir, "cgroup.subtree_control", controller) ||
	       file_write_text(AT_FDCWD, path_join(arena, dir, "cgroup.subtree_control"),
			       arena_printf(arena, "+%s", controller)) == 0;
}

/* 0 for "max", and where there is no such file. */
static uint64_t read_number(struct arena *arena, const char *dir, const char *name, size_t index)
{
	strings words = read_words(arena, dir, name, " \n");
	uint64_t number;

	return index < words.len && text_to_u64(words.items[index], &number) ? number : 0;
}

static void tighten(uint64_t *limit, uint64_t most)
{
	if (most && (!*limit || most < *limit))
		*limit = most;
}

/* The sandbox leaves the cgroups from `own` up to `parent`, and must not gain by that. */
static void inherit_limits(struct arena *arena, const char *own, const char *parent,
			   struct limits *limits)
{
	for (const char *dir = own; !text_equal(dir, parent); dir = path_parent(arena, dir)) {
		uint64_t period_us = read_number(arena, dir, "cpu.max", 1);

		tighten(&limits->memory_bytes, read_number(arena, dir, "memory.max", 0));
		tighten(&limits->pids, read_number(arena, dir, "pids.max", 0));
		if (period_us)
			tighten(&limits->cpu_millis,
				read_number(arena, dir, "cpu.max", 0) * 1000 / period_us);
	}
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

	if (limits->memory_bytes &&
	    write_limit(arena, cgroup, "memory.max",
			arena_printf(arena, "%ju", (uintmax_t)limits->memory_bytes), err) < 0)
		return -1;
	if (cgroup->memory && write_limit(arena, cgroup, "memory.swap.max", "0", err) < 0 &&
	    err->code != ENOENT)
		return -1;
	if (limits->cpu_millis && write_limit(arena, cgroup, "cpu.max", cpu, err) < 0)
		return -1;
	/* The kernel refuses a number that no machine can reach. */
	if (!limits->pids || limits->pids > PID_MAX_LIMIT)
		return 0;
	return write_limit(arena, cgroup, "pids.max",
			   arena_printf(arena, "%ju", (uintmax_t)limits->pids), err);
}

int cgroup_create(struct arena *arena, const char *name, const struct limits *limits,
		  struct cgroup *cgroup, struct err *err)
{
	const char *mount = find_mount(), *own = mount ? find_own(arena, mount) : NULL;
	const char *parent = own ? find_parent(arena, mount, own, limits) : NULL;

	*cgroup = (struct cgroup){ 0 };
	if (!parent)
		return 0;

	struct cgroup made = {
		.path = arena_printf(arena, "%s/hutch-%s-%s", parent, name, random_hex(arena)),
		.memory = limits->memory_bytes && hand_down(arena, parent, "memory"),
		.cpu = limits->cpu_millis && hand_down(arena, parent, "cpu"),
		.pids = limits->pids && hand_down(arena, parent, "pids"),
	};
	if (!(made.memory || made.cpu || made.pids) || mkdir(made.path, 0755) < 0)
		return 0;
	*cgroup = made;

	struct limits held = { .memory_bytes = made.memory ? limits->memory_bytes : 0,
			       .cpu_millis = made.cpu ? limits->cpu_millis : 0,
			       .pids = made.pids ? limits->pids : 0 };
	inherit_limits(arena, own, parent, &held);
	return write_limits(arena, cgroup, &held, err);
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
	uint64_t deadline_ms = clock_now_ms() + DYING_WAIT_MS;

	/* A hutch-init that is killed drops its lock before the kernel has ended its processes. */
	while (path && *path && rmdir(path) < 0 && errno == EBUSY && clock_wait_ms(deadline_ms) > 0)
		poll(NULL, 0, 1);
}
