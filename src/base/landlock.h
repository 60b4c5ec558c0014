/* The Landlock interface. Distributions' headers lag behind their kernels, so it is spelt out. */
#pragma once

#include <stdint.h>
#include <sys/syscall.h>
#include <unistd.h>

/* The first ABI that governs each thing. */
enum {
	LANDLOCK_ABI_REFER = 2,
	LANDLOCK_ABI_TRUNCATE = 3,
	LANDLOCK_ABI_TCP = 4,
	LANDLOCK_ABI_IOCTL = 5,
	LANDLOCK_ABI_SCOPES = 6,
	LANDLOCK_ABI_UNIX = 9,
	LANDLOCK_ABI_UDP = 10,
};

enum {
	LANDLOCK_EXECUTE = 1 << 0,
	LANDLOCK_WRITE_FILE = 1 << 1,
	LANDLOCK_READ_FILE = 1 << 2,
	LANDLOCK_READ_DIR = 1 << 3,
	LANDLOCK_MAKE_CHAR = 1 << 6,
	LANDLOCK_MAKE_SOCK = 1 << 9,
	LANDLOCK_MAKE_BLOCK = 1 << 11,
	LANDLOCK_FIRST_RIGHTS = (1 << 13) - 1, /* the above, and making and removing the rest */
	LANDLOCK_REFER = 1 << 13,
	LANDLOCK_TRUNCATE = 1 << 14,
	LANDLOCK_IOCTL_DEV = 1 << 15,
	LANDLOCK_RESOLVE_UNIX = 1 << 16,
};

enum {
	LANDLOCK_NET_TCP = 3 << 0,
	LANDLOCK_NET_UDP = 3 << 2
};
enum {
	LANDLOCK_SCOPE_ABSTRACT = 1 << 0,
	LANDLOCK_SCOPE_SIGNALS = 1 << 1
};
enum {
	LANDLOCK_ASK_VERSION = 1,
	LANDLOCK_RULE_PATH = 1
};

struct landlock_handled {
	uint64_t fs, net, scopes;
};

struct landlock_path_rule {
	uint64_t rights;
	int32_t fd;
} __attribute__((packed));

/* 0 where Landlock is missing, switched off or filtered away. */
static inline unsigned landlock_abi(void)
{
	long abi = syscall(SYS_landlock_create_ruleset, NULL, 0, LANDLOCK_ASK_VERSION);

	return abi > 0 ? (unsigned)abi : 0;
}

/* All that an ABI can govern. */
struct landlock_handled landlock_known(unsigned abi);

static inline int landlock_create(const struct landlock_handled *handled)
{
	return (int)syscall(SYS_landlock_create_ruleset, handled, sizeof(*handled), 0);
}

static inline int landlock_add(int ruleset, int fd, uint64_t rights)
{
	struct landlock_path_rule rule = { rights, fd };

	return (int)syscall(SYS_landlock_add_rule, ruleset, LANDLOCK_RULE_PATH, &rule, 0);
}

/* Follows links. What is not there needs no rule, and a file gets no right to be listed. */
int landlock_add_path(int ruleset, const char *path, uint64_t rights);

static inline int landlock_enter(int ruleset)
{
	return (int)syscall(SYS_landlock_restrict_self, ruleset, 0);
}
