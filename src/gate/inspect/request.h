/* Decides on one request, and writes the head that the server gets. */
#pragma once

#include "gate/conn.h"
#include "gate/inspect/head.h"
#include "gate/inspect/swap.h"

struct request {
	struct head head;
	const char *authority; /* from an absolute target, or NULL */
	const char *target;    /* in origin form, or "*" */
	bool inspected;
	bool upgrades; /* it asks for another protocol, and may */
	bool last;     /* of its connection */
};

/* Reads a head. What fails here is a bad request, whatever the rules. */
int request_parse(struct arena *arena, const char *text, size_t len, struct request *request,
		  struct err *err);
/* Asks the rules as they are now. An allowed request is then ready to be written. */
struct verdict request_decide(struct arena *arena, const struct conn *conn,
			      struct request *request);
void request_write(const struct conn *conn, const struct request *request, struct swap *swap,
		   struct buf *out);
