/* The gate's end of the link to the supervisor. */
#pragma once

#include "gate/gate.h"
#include "wire/link.h"

struct link_answer {
	int error; /* an errno value, or 0 */
	const char *payload;
	size_t len;
	int fd; /* or -1; closed afterwards unless it is moved out */
};

struct link_request {
	enum message_type type;
	uint32_t number;
	struct holders_query query;
	bool urgent; /* goes before those that are waiting */
	void (*done)(void *owner, struct link_answer *answer);
	void *owner;
	struct link_request *next;
};

/* Takes over `fd`, and passes each listener that arrives on it to listeners_add(). */
void link_start(struct gate *gate, int fd);
/* The answer comes later, never within this call. The owner keeps it until then. */
void link_ask(struct gate *gate, struct link_request *request);
/* For one that may or may not be waiting. */
void link_cancel(struct gate *gate, struct link_request *request);
/* What to poll outside the event loop; -1 once the supervisor has gone. */
int link_fd(const struct gate *gate);
/* Reads all that has arrived. */
void link_catch_up(struct gate *gate);
