/* Reads /etc/subuid and /etc/subgid, and has the system's setuid helpers write the maps. */
#include "driver/subid.h"

#include <sys/mman.h>
#include <sys/wait.h>

#include "base/path.h"
#include "base/process.h"
#include "base/scope.h"
#include "base/text.h"
#include "plan/accounts.h"
#include "wire/spec.h"

bool subid_parse(const char *text, const char *user, uid_t uid, uint32_t *first)
{
	autoarena struct arena arena = { 0 };
	strings lines = text_split(&arena, text, "\r\n");

	vec_each(line, &lines) {
		strings fields = text_split(&arena, *line, ":");
		uint64_t owner, start, count;

		if (fields.len != 3 || !text_to_u64(fields.items[1], &start) ||
		    !text_to_u64(fields.items[2], &count) || !count || !start ||
		    start >= UINT32_MAX || start == uid)
			continue;
		if (text_equal(fields.items[0], user) ||
		    (text_to_u64(fields.items[0], &owner) && owner == uid)) {
			*first = (uint32_t)start;
			return true;
		}
	}
	return false;
}

static int find_one(const struct host *host, const char *path, uint32_t *first, struct err *err)
{
	autoarena struct arena arena = { 0 };

	if (subid_parse(accounts_text(&arena, path), host->user, host->uid, first))
		return 0;
	return fail(err, 0,
		    "--isolate-user: %s has no range for %s; add a line such as %u:100000:65536 to "
		    "/etc/subuid and /etc/subgid, choosing ids that are free",
		    path, host->user, host->uid);
}

int subids_find(const struct host *host, struct subids *subids, struct err *err)
{
	if (find_one(host, "/etc/subuid", &subids->uid, err) < 0)
		return -1;
	return find_one(host, "/etc/subgid", &subids->gid, err);
}

/* Not by PATH, which may lead into the workspace. */
static const char *find_helper(struct arena *arena, const char *name)
{
	static const char *const dirs[] = { "/run/wrappers/bin", "/usr/bin", "/bin",
					    "/usr/local/bin" };

	array_each(dir, dirs)
		if (access(path_join(arena, *dir, name), X_OK) == 0)
			return path_join(arena, *dir, name);
	return NULL;
}

static int run_helper(const char *name, pid_t target, unsigned own, unsigned subordinate,
		      struct err *err)
{
	autoarena struct arena arena = { 0 };
	const char *path = find_helper(&arena, name);
	strings argv = text_split(&arena,
				  arena_printf(&arena, "%s %d 0 %u 1 %d %u 1", name, target, own,
					       ISOLATED_ID, subordinate),
				  " ");
	int status;

	if (!path)
		return fail(err, 0,
			    "--isolate-user needs %s; install the package uidmap or shadow-utils",
			    name);

	autoclose int words = memfd_create("newuidmap", MFD_CLOEXEC);
	pid_t pid = process_start(&(struct process_setup){
		.path = path, .argv = argv.items, .stdio = { PROCESS_OURS, PROCESS_OURS, words } });
	if (pid < 0)
		return fail(err, errno, "run %s", path);
	if (TEMP_FAILURE_RETRY(waitpid(pid, &status, 0)) == pid && status == 0)
		return 0;

	char said[256] = { 0 };
	return fail(err, 0,
		    "--isolate-user: %s; it must be setuid, and the caller needs an account with "
		    "the range at %u",
		    pread(words, said, sizeof(said) - 1, 0) > 0 ? text_trim_end(said) : name,
		    subordinate);
}

int subids_map(const struct host *host, const struct subids *subids, pid_t pid, struct err *err)
{
	if (run_helper("newuidmap", pid, host->uid, subids->uid, err) < 0)
		return -1;
	return run_helper("newgidmap", pid, host->gid, subids->gid, err);
}
