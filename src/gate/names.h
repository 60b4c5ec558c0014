/* The stand-in addresses that the sandbox's resolver hands out, and the names behind them. */
#pragma once

#include "egress/address.h"

struct names *names_new(void);
/* The address of a canonical name. True when the name had none until now. */
bool names_assign(struct names *names, const char *name, bool allowed, struct address *address);
/* NULL for an address that stands for no name. It lasts until the next names_assign(). */
const char *names_find(struct names *names, const struct address *address);
