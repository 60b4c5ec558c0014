/*
 * What hutch-ferry asks of the dialler, its unconfined parent, on the socket that is its standard
 * input. Each errand gets one answer before the next is sent.
 */
#pragma once

#include "bridge/greeting.h"
#include "wire/channel.h"

enum errand_type {
	ERRAND_BEGIN,   /* the answer has the terms, and brings the keeper's channel */
	ERRAND_DIAL,    /* the answer's number is dial()'s; it brings a carrier, or has the cause */
	ERRAND_MAKE,    /* number: a strand_kind; the answer brings `theirs`, and then any `ours` */
	ERRAND_CONNECT, /* with our end of a listener; the answer brings a socket, or has a code */
	ERRAND_TELL,    /* number: whether the stream is lost, and then the cause */
	ERRAND_GIVE_UP, /* with the cause */
};

struct ferry_terms {
	uint8_t key[GREETING_KEY_BYTES];
	uint8_t build[SHA256_BYTES];
	uint32_t answer_ms, redials;
};

/* An answer has this shape too. The descriptors are the holder's to close. */
struct errand {
	struct {
		uint32_t type;
		int32_t number;
		struct ferry_terms terms;
		struct err cause;
	} words;
	int fds[CHANNEL_FDS_MAX];
	size_t fd_count;
};

/* Copies no byte past the text's end, where anything of this process's may lie. */
void errand_set_cause(struct errand *errand, int code, const char *text);
/* Both wait, and give false if the peer is gone. Descriptors may be lost to a shortage. */
bool errand_send(int socket, const struct errand *errand);
bool errand_receive(int socket, struct errand *errand);
/* Closes those that have not been moved out. */
void errand_close(struct errand *errand);

#define autoerrand __attribute__((cleanup(errand_close)))
