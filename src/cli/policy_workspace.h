/* The workspace's hutch.yaml, and whether the user trusts it. */
#pragma once

#include "base/file.h"
#include "cli/commands.h"
#include "policy/entry.h"

#define WORKSPACE_POLICY_NAME "hutch.yaml"

enum workspace_trust {
	WORKSPACE_POLICY_ABSENT,
	WORKSPACE_POLICY_IGNORED,
	WORKSPACE_POLICY_REMOVED, /* absent, though one was trusted */
	WORKSPACE_POLICY_UNTRUSTED,
	WORKSPACE_POLICY_TRUSTED,
};

struct workspace_policy {
	enum workspace_trust state;
	const char *path;   /* NULL without a workspace */
	struct bytes bytes; /* read once: what is hashed is what is shown and parsed */
	const char *hash;
};

int workspace_policy_read(const struct context *context, struct workspace_policy *file,
			  struct err *err);
/* Records the file's hash, unless the file is broken. */
int workspace_policy_trust(const struct context *context, struct workspace_policy *file,
			   struct err *err);
/* Shows the file on the terminal and trusts it on a yes. Fails on a no, or without a terminal. */
int workspace_policy_ask(const struct context *context, struct workspace_policy *file,
			 struct err *err);
