/*
 * The gate parses what the sandbox and the internet send, so it gives up all but the network: it
 * reads only what resolving names and verifying certificates take, writes no file, starts no
 * program, and signals or traces nobody. Each Landlock ABI adds what it can.
 */
#include "gate/confine.h"

#include <sys/prctl.h>

#include "base/capabilities.h"
#include "base/filter.h"
#include "base/landlock.h"
#include "base/scope.h"

/* Links are followed, so these also reach a resolv.conf or a hosts file that lies elsewhere. */
static const char *const readable[] = {
	"/etc",
	"/etc/hosts",
	"/etc/resolv.conf",
	"/etc/ssl/certs",
	"/gnu/store",
	"/lib",
	"/lib64",
	"/nix/store",
	"/usr",
	"/var/lib/ca-certificates",
	/* Where that file is replaced as the network changes. */
	"/mnt/wsl",
	"/run/NetworkManager",
	"/run/connman",
	"/run/netconfig",
	"/run/resolvconf",
	"/run/systemd/resolve",
#ifdef __SANITIZE_ADDRESS__
	"/proc",
#endif
};

/* The sockets of name services. */
static const char *const connectable[] = {
	"/run/avahi-daemon",    "/run/nscd",          "/run/systemd/machine",
	"/run/systemd/resolve", "/var/lib/sss/pipes",
};

static int confine_files(const struct gate_setup *setup, unsigned abi)
{
	const uint64_t read = LANDLOCK_READ_FILE | LANDLOCK_READ_DIR;
	struct landlock_handled handled = landlock_known(abi);
	uint64_t connect = handled.fs & LANDLOCK_RESOLVE_UNIX;

	handled.net = 0;

	autoclose int ruleset = landlock_create(&handled);
	int result = ruleset < 0 ? -1 : landlock_add_path(ruleset, setup->ssh_agent, connect);

	array_each(path, readable)
		result |= landlock_add_path(ruleset, *path, read);
	vec_each(path, &setup->ca_dirs)
		result |= landlock_add_path(ruleset, *path, read);
	array_each(path, connectable)
		result |= landlock_add_path(ruleset, *path, connect);
	return result < 0 ? -1 : landlock_enter(ruleset);
}

int gate_confine(const struct gate_setup *setup, struct err *err)
{
	unsigned abi = landlock_abi();

	if (prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) < 0 || (abi && confine_files(setup, abi) < 0))
		return fail(err, errno, "confine the gate with Landlock");
	if (capabilities_drop(err) < 0)
		return -1;
	return load_filter(filter_gate, ARRAY_LEN(filter_gate), err);
}
