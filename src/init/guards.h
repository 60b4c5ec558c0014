/* Keeps a tree's guards in place while commands run. */
#pragma once

#include "base/notify.h"
#include "init/mounts.h"

/* Puts back each guard that the host dropped, and tells the keeper. */
int guards_restore(const struct tree *tree, struct notify *notify, struct channel *keeper,
		   struct err *err);
