/* The one call of posix_spawn(). The helpers give an errno value, or 0. */
#include "base/process.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <spawn.h>

#include "base/scope.h"
#include "base/text.h"

static int give(posix_spawn_file_actions_t *actions, int fd, int place)
{
	if (fd == PROCESS_OURS)
		return 0;
	if (fd == PROCESS_NULL)
		return posix_spawn_file_actions_addopen(actions, place, "/dev/null", O_RDWR, 0);
	return posix_spawn_file_actions_adddup2(actions, fd, place);
}

/* Those that our own caller left us are not close-on-exec. */
static int close_above(posix_spawn_file_actions_t *actions, unsigned last)
{
	autoclosedir DIR *dir = opendir("/proc/self/fd");
	const struct dirent *entry;
	int code = dir ? 0 : errno;
	uint64_t fd;

	while (dir && !code && (entry = readdir(dir)))
		if (text_to_u64(entry->d_name, &fd) && fd > last)
			code = posix_spawn_file_actions_addclose(actions, (int)fd);
	return code;
}

static int add_actions(posix_spawn_file_actions_t *actions, const struct process_setup *setup)
{
	int code = 0;

	for (int place = 0; !code && place <= STDERR_FILENO; place++)
		code = give(actions, setup->stdio[place], place);
	if (!code && setup->extra)
		code = give(actions, setup->extra, PROCESS_EXTRA_FD);
	if (!code && setup->afresh)
		code = close_above(actions, setup->extra ? PROCESS_EXTRA_FD : STDERR_FILENO);
	if (!code && setup->in_root)
		code = posix_spawn_file_actions_addchdir_np(actions, "/");
	return code;
}

static int set_attributes(posix_spawnattr_t *attributes, const struct process_setup *setup)
{
	int flags = (setup->own_session ? POSIX_SPAWN_SETSID : 0) |
		    (setup->afresh ? POSIX_SPAWN_SETSIGMASK | POSIX_SPAWN_SETSIGDEF : 0);
	sigset_t none, all;

	sigemptyset(&none);
	sigfillset(&all);
	posix_spawnattr_setsigmask(attributes, &none);
	posix_spawnattr_setsigdefault(attributes, &all);
	return posix_spawnattr_setflags(attributes, (short)flags);
}

pid_t process_start(const struct process_setup *setup)
{
	static const char *const no_variables[] = { NULL };
	posix_spawn_file_actions_t actions;
	posix_spawnattr_t attributes;
	pid_t pid = -1;

	posix_spawn_file_actions_init(&actions);
	posix_spawnattr_init(&attributes);

	int code = add_actions(&actions, setup) ?: set_attributes(&attributes, setup);
	if (!code)
		code = posix_spawn(&pid, setup->path ?: setup->argv[0], &actions, &attributes,
				   (char *const *)setup->argv,
				   (char *const *)(setup->env ?: no_variables));
	posix_spawn_file_actions_destroy(&actions);
	posix_spawnattr_destroy(&attributes);
	errno = code;
	return code ? -1 : pid;
}
