/* Reads the caller's identity and directories. The environment is the caller's, and trusted. */
#include "plan/host.h"

#include <limits.h>

#include "base/file.h"
#include "base/landlock.h"
#include "base/path.h"
#include "base/scope.h"
#include "base/text.h"
#include "plan/accounts.h"
#include "plan/places.h"

/* Accounts from a directory service are not in the file, but $USER knows their name. */
static const char *invent_name(struct arena *arena, const struct host *host)
{
	static const char allowed[] =
		"abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789._@-";
	const char *name = getenv("USER");

	if (name && *name && *name != '-' && !name[strspn(name, allowed)] &&
	    !strstr(arena_printf(arena, "\n%s", host->passwd), arena_printf(arena, "\n%s:", name)))
		return name;
	return arena_printf(arena, "user%u", host->uid);
}

static const char *absolute_variable(const char *name)
{
	const char *value = getenv(name);

	return value && value[0] == '/' ? value : NULL;
}

static void find_home(struct arena *arena, struct host *host)
{
	const char *home =
		absolute_variable("HOME") ?: accounts_home(arena, host->passwd, host->uid);

	host->home = home ? path_normalise(arena, home) : "/";
	host->real_home = path_resolve_partly(arena, host->home);
	/*
	 * Containers and system accounts have homes like "/" and "/bin", which cannot be made
	 * private.
	 */
	bool is_dir =
		access(arena_printf(arena, "%s/", host->real_home), F_OK) == 0 || errno == EACCES;
	bool in_system = text_after(host->real_home, "/usr/") ||
			 text_after(host->real_home, "/etc/") ||
			 text_after(host->real_home, "/opt/");
	if (place_is_system(host->real_home) || (!is_dir && in_system)) {
		host->home = path_join(arena, "/home", host->user);
		host->real_home = path_resolve_partly(arena, host->home);
	}
}

static const char *find_state_dir(struct arena *arena, const struct host *host)
{
	const char *base = absolute_variable("XDG_STATE_HOME");

	if (!base && access(host->real_home, W_OK) < 0)
		return path_resolve_partly(
			arena, arena_printf(arena, "%s/hutch-%u",
					    access("/var/tmp", W_OK) == 0 ? "/var/tmp" : "/tmp",
					    host->uid));
	if (!base)
		base = path_join(arena, host->real_home, ".local/state");
	return path_resolve_partly(arena, path_join(arena, base, "hutch"));
}

void host_inspect_at(struct arena *arena, const char *cwd, struct host *host)
{
	*host = (struct host){ .uid = geteuid(), .gid = getegid(), .landlock_abi = landlock_abi() };
	host->cwd = arena_strdup(arena, cwd);
	host->passwd = accounts_text(arena, "/etc/passwd");
	host->user = accounts_find(arena, host->passwd, NULL, host->uid).name;
	if (!host->user)
		host->user = invent_name(arena, host);
	find_home(arena, host);

	const char *config_home = absolute_variable("XDG_CONFIG_HOME");
	host->config_dir = path_join(
		arena, config_home ? config_home : path_join(arena, host->home, ".config"),
		"hutch");
	host->state_dir = find_state_dir(arena, host);
}

int host_inspect(struct arena *arena, struct host *host, struct err *err)
{
	char cwd[PATH_MAX];

	if (!getcwd(cwd, sizeof(cwd)))
		return fail(err, errno, "find the current directory (cd to one that exists)");
	host_inspect_at(arena, cwd, host);
	return 0;
}

const char *host_deleted_cwd(struct arena *arena)
{
	static const char mark[] = " (deleted)";
	const char *link = file_read_link(arena, AT_FDCWD, "/proc/self/cwd");

	if (!link || link[0] != '/' || !text_ends_with(link, mark))
		return NULL;
	return arena_copy(arena, link, strlen(link) - strlen(mark));
}
