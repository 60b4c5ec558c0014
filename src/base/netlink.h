/* Requests to the kernel over netlink. It answers within the send, so nothing here waits. */
#pragma once

#include <linux/netlink.h>
#include <stdint.h>
#include <sys/types.h>

#include "base/buf.h"

/* One or more messages; zeroed, it has none. */
struct netlink {
	struct buf bytes;
	size_t last; /* where the newest message starts */
};

int netlink_open(int protocol);
/* Starts a message with its family's fixed header. The attributes that follow join it. */
void netlink_begin(struct netlink *request, unsigned type, unsigned flags, const void *header,
		   size_t len);
void netlink_put(struct netlink *request, unsigned type, const void *value, size_t len);
void netlink_put_text(struct netlink *request, unsigned type, const char *text);
void netlink_put_be32(struct netlink *request, unsigned type, uint32_t value);
/* Attributes between the two go inside one of `type`. */
size_t netlink_nest(struct netlink *request, unsigned type);
void netlink_unnest(struct netlink *request, size_t nest);

/* Sends and empties the request. The kernel's first complaint becomes errno. */
int netlink_tell(int fd, struct netlink *request);
/* The same for a question, giving the fixed header of the answer. */
int netlink_ask(int fd, struct netlink *request, void *header, size_t len);
