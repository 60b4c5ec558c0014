/*
 * A pull parses what the internet sends, so with Landlock it writes only the store, executes only
 * its own code, and reads only what resolving names and verifying certificates take: not the home.
 */
#include "image/registry/confine.h"

#include <fcntl.h>
#include <link.h>
#include <sys/prctl.h>

#include "base/landlock.h"
#include "base/scope.h"

#define READ (LANDLOCK_READ_FILE | LANDLOCK_READ_DIR)

/* Links are followed, so these also reach a resolv.conf or a hosts file that lies elsewhere. */
static const char *const readable[] = {
	"/dev/null", "/etc",       "/etc/hosts", "/etc/resolv.conf", "/gnu/store", "/lib",
	"/lib64",    "/nix/store", "/usr",
#ifdef __SANITIZE_ADDRESS__
	"/proc",
#endif
};

/* The unpacker is this program again, wherever its loader and its libraries lie. */
static int allow_own_code(struct dl_phdr_info *object, size_t size, void *ruleset)
{
	(void)size;
	return landlock_add_path(*(int *)ruleset,
				 *object->dlpi_name ? object->dlpi_name : "/proc/self/exe",
				 LANDLOCK_READ_FILE | LANDLOCK_EXECUTE);
}

static int confine_files(int store, const strings *ca_dirs, unsigned abi)
{
	struct landlock_handled handled = landlock_known(abi);

	/* Name services have sockets in many places. */
	handled.fs &= ~(uint64_t)LANDLOCK_RESOLVE_UNIX;
	handled.net = 0;

	autoclose int ruleset = landlock_create(&handled);
	int result = ruleset < 0 ? -1
				 : landlock_add(ruleset, store,
						handled.fs & ~(uint64_t)LANDLOCK_EXECUTE);

	result |= dl_iterate_phdr(allow_own_code, &ruleset);
	/* For the unpacker's uid_map. Landlock keeps it from the memory of other processes. */
	result |= landlock_add_path(ruleset, "/proc", LANDLOCK_WRITE_FILE);
	array_each(path, readable)
		result |= landlock_add_path(ruleset, *path, READ);
	vec_each(path, ca_dirs)
		result |= landlock_add_path(ruleset, *path, READ);
	return result < 0 ? -1 : landlock_enter(ruleset);
}

int pull_confine(int store, const strings *ca_dirs, struct err *err)
{
	unsigned abi = landlock_abi();

	/* The first ABI forbids every rename between directories, as into the store. */
	if (prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) < 0 ||
	    (abi >= LANDLOCK_ABI_REFER && confine_files(store, ca_dirs, abi) < 0))
		return fail(err, errno, "confine the pull with Landlock");
	return 0;
}
