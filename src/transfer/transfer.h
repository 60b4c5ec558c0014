/* Copies a tree over a byte stream. Uploads and downloads have the same sender and receiver. */
#pragma once

#include "transfer/place.h"
#include "transfer/tape.h"

enum remark {
	REMARK_SPECIAL,    /* left out: a device, socket or FIFO */
	REMARK_UNREADABLE, /* left out */
	REMARK_LINK,       /* left out: it could lead out of the destination */
	REMARK_GIT_KEPT,   /* left out: the destination has this .git already */
	REMARK_GIT_MADE,
	REMARK_HIDDEN, /* left out */
};

struct transfer {
	struct tape tape;
	/* Optional, and gets the tape's context. */
	void (*remark)(void *context, enum remark remark, const char *path);
	uint64_t files, directories, links;
	uint64_t bytes, file_bytes; /* of all files begun, and of the last */
};

/* Chooses what is sent. It is told of each directory that it has admitted, the top one too. */
struct filter {
	int (*enter)(struct filter *filter, int dir, const char *name, struct err *err);
	void (*leave)(struct filter *filter);
	bool (*admits)(struct filter *filter, const char *name, bool is_directory);
};

/* `filter` may be NULL. The caller ignores SIGPIPE. */
int transfer_send(struct transfer *transfer, const struct source *source, struct filter *filter,
		  struct err *err);

struct order {
	const char *name; /* the top entry that is expected */
	const struct destination *destination;
	bool guards_host; /* no link may lead out, and a .git that is there stays as it is */
};

int transfer_receive(struct transfer *transfer, const struct order *order, struct err *err);

static inline void transfer_remark(struct transfer *transfer, enum remark remark, const char *path)
{
	if (transfer->remark)
		transfer->remark(transfer->tape.context, remark, path);
}
