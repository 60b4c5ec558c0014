/* The caller's subordinate ids, for --isolate-user. */
#pragma once

#include <stdint.h>

#include "plan/host.h"

struct subids {
	uint32_t uid, gid;
};

/* In the text of /etc/subuid or /etc/subgid, the first id of the user, by name or by number. */
bool subid_parse(const char *text, const char *user, uid_t uid, uint32_t *first);
int subids_find(const struct host *host, struct subids *subids, struct err *err);
/* The caller becomes 0, for the supervisor to reach the caller's paths, and `subids` 65534. */
int subids_map(const struct host *host, const struct subids *subids, pid_t pid, struct err *err);
