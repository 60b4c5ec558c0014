/* Turns a spec's access rules into a Landlock domain, at the best ABI of the kernel. */
#include "base/landlock.h"

#include <signal.h>
#include <sys/prctl.h>
#include <sys/stat.h>

#include "base/scope.h"
#include "init/confine.h"

#define READ_RIGHTS (LANDLOCK_EXECUTE | LANDLOCK_READ_FILE | LANDLOCK_READ_DIR)
#define FILE_RIGHTS                                                                        \
	(LANDLOCK_EXECUTE | LANDLOCK_READ_FILE | LANDLOCK_WRITE_FILE | LANDLOCK_TRUNCATE | \
	 LANDLOCK_IOCTL_DEV)
/* Sockets made inside the domain need no right, so no share opens the way to the host's. */
#define NEVER_GRANTED (LANDLOCK_MAKE_CHAR | LANDLOCK_MAKE_BLOCK | LANDLOCK_RESOLVE_UNIX)

struct ruleset {
	int fd;
	uint64_t handled;
};

static struct landlock_handled handled_by(const struct sandbox_spec *spec)
{
	struct landlock_handled handled = landlock_known(spec->landlock_abi);

	if (spec->mounts.len)
		handled.net = 0; /* the network namespace holds nothing but the sandbox */
	return handled;
}

static int allow(const struct ruleset *ruleset, int fd, uint64_t rights)
{
	struct stat st;

	if (fstat(fd, &st) < 0)
		return -1;
	rights &= ruleset->handled & (S_ISDIR(st.st_mode) ? ~(uint64_t)NEVER_GRANTED : FILE_RIGHTS);
	return rights ? landlock_add(ruleset->fd, fd, rights) : 0;
}

static int allow_path(const struct ruleset *ruleset, const struct access_rule *rule)
{
	autoclose int fd = file_open(AT_FDCWD, rule->path, O_PATH);

	if (fd < 0)
		return errno == ENOENT || errno == EACCES ? 0 : -1; /* and it is granted nothing */
	if (rule->access == ACCESS_CONNECT)
		return ruleset->handled & LANDLOCK_RESOLVE_UNIX
			       ? landlock_add(ruleset->fd, fd, LANDLOCK_RESOLVE_UNIX)
			       : 0;
	if (rule->access == ACCESS_WRITE)
		return allow(ruleset, fd, UINT64_MAX);
	return allow(ruleset, fd, rule->access == ACCESS_READ ? READ_RIGHTS : LANDLOCK_READ_DIR);
}

static int allow_open_file(const struct ruleset *ruleset, int fd)
{
	int mode = fcntl(fd, F_GETFL) & O_ACCMODE;
	uint64_t rights = LANDLOCK_IOCTL_DEV | (mode == O_WRONLY ? 0 : LANDLOCK_READ_FILE) |
			  (mode == O_RDONLY ? 0 : LANDLOCK_WRITE_FILE | LANDLOCK_TRUNCATE);

	/* Pipes and sockets take no rule and need none. */
	return allow(ruleset, fd, rights) < 0 && errno != EBADFD ? -1 : 0;
}

int landlock_enforce(const struct sandbox_spec *spec, const int stdio[3], struct err *err)
{
	struct landlock_handled handled = handled_by(spec);
	autoclose int fd = landlock_create(&handled);
	struct ruleset ruleset = { fd, handled.fs };

	if (fd < 0)
		return fail(err, errno, "create a Landlock ruleset");
	vec_each(rule, &spec->rules)
		if (allow_path(&ruleset, rule) < 0)
			return fail(err, errno, "grant %s through Landlock", rule->path);
	for (int i = 0; i < 3; i++)
		if (allow_open_file(&ruleset, stdio[i]) < 0)
			return fail(err, errno, "grant descriptor %d through Landlock", i);
	if (landlock_enter(fd) < 0)
		return fail(err, errno, "enter the Landlock domain");
	return 0;
}

int confine_own_signals(struct err *err)
{
	/* Any domain forbids moving files between directories unless it grants that. */
	struct landlock_handled handled = { .fs = LANDLOCK_REFER,
					    .scopes = LANDLOCK_SCOPE_SIGNALS };
	autoclose int fd = landlock_create(&handled);

	if (fd < 0 ||
	    allow_path(&(struct ruleset){ fd, handled.fs },
		       &(struct access_rule){ ACCESS_WRITE, "/" }) < 0 ||
	    prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) < 0 || landlock_enter(fd) < 0)
		return fail(err, errno, "scope signals through Landlock");
	/* All of the user's processes would pay for a mistake here, so try it on the parent. */
	if (kill(getppid(), 0) == 0 || errno != EPERM)
		return fail(err, 0, "Landlock does not scope signals as its ABI promises");
	return 0;
}
