/*
 * Messages over a byte stream. A frame is its type, one number and the payload's length, each 32
 * bits, then the payload. On a Unix socket descriptors may travel with a message.
 */
#pragma once

#include <poll.h>
#include <stdbool.h>
#include <stdint.h>

#include "base/buf.h"
#include "base/err.h"

#define CHANNEL_FD 3 /* where hutch-init finds it */
#define CHANNEL_PAYLOAD_MAX ((size_t)16 << 20)
#define CHANNEL_UNREAD_MAX (4 * CHANNEL_PAYLOAD_MAX) /* beyond which the peer counts as gone */
#define CHANNEL_FDS_MAX 8
/*
 * As a fourth argument, which they do not have, this keeps sendmsg(), recvmsg() and prctl() from
 * the mediator, whose listener travels on a channel. It gains a command nothing.
 */
#define CHANNEL_UNMEDIATED 0x68757463UL

enum message_type {
	/* Inward. */
	MESSAGE_PLAN = 1, /* a sandbox_spec; the link, the probe file, any cgroup */
	MESSAGE_COMMAND,  /* a command_spec; each standard descriptor that is passed */
	MESSAGE_GO,       /* run it; a descriptor to hold until the sandbox is empty */
	MESSAGE_SIGNAL,   /* number: the signal */
	MESSAGE_RESIZE,   /* number: rows << 16 | columns */
	MESSAGE_SESSION,  /* a command_spec; the channel to its client, and any passed descriptor */
	MESSAGE_CONFIG,   /* a stream with the agent's configuration; outward, how that went */
	MESSAGE_SURVEY,   /* a survey_request; outward, the findings, and from afar then a site */
	MESSAGE_ANSWER,   /* number: the agent's question; the payload is a line */
	/* Outward. */
	MESSAGE_QUESTION,     /* number: the same; the payload is a line from the agent's socket */
	MESSAGE_READY,        /* confined; the payload is the probe's marker */
	MESSAGE_FAILED,       /* number: an enum failure; the payload says why */
	MESSAGE_NOT_EXECUTED, /* number: errno */
	MESSAGE_STOPPED,      /* the command on the terminal was suspended */
	MESSAGE_WANTS_TERMINAL, /* it began to read the terminal or to set its modes */
	MESSAGE_RESTORED,       /* number: the mount that had been dropped */
	MESSAGE_VANISHED, /* number: the mount that was dropped, with nothing left to put it on */
	MESSAGE_CHANGED,  /* from the watcher; number: the kind of change */
	MESSAGE_TIMED_OUT,
	MESSAGE_UNARMED,  /* number: errno; the firewall could not be set up */
	MESSAGE_UNROUTED, /* a connection was refused before it was */
	MESSAGE_UNAIDED,  /* number: errno; calls on staged trees cannot be trapped */
	MESSAGE_EXITED,   /* number: the wait status; no process is left, but output may be */
	/* Either way. The number is the stream's. */
	MESSAGE_DATA,
	MESSAGE_CREDIT, /* the payload counts the bytes that were written out */
	MESSAGE_END,    /* no more data */
	MESSAGE_REFUSE, /* nobody reads any more */
	/*
	 * With the gate. It also takes a PLAN (a gate_setup and the rules; the link), STOPPED and
	 * GO to pause, and END (number: milliseconds of grace). It says READY (with any
	 * certificate), FAILED and END.
	 */
	MESSAGE_RULES, /* number: whether they hold at once, with the supervisor unasked */
	MESSAGE_LISTENER,
	MESSAGE_EVENT,
	MESSAGE_DONE,
	MESSAGE_CATCH_UP, /* report all that has happened, and answer the same; also for the watcher
			   */
	/* What the gate may ask of the supervisor, which answers DONE, or FAILED with an errno. */
	MESSAGE_FIND_HOLDERS, /* a holders_query */
	MESSAGE_CONNECT_IPV4, /* number: a port on the sandbox's loopback; DONE brings the socket */
	MESSAGE_CONNECT_IPV6,
	MESSAGE_LISTEN, /* number: the same; LISTENERs come first */
	MESSAGE_REDIRECT_ALL,
};

enum failure {
	FAILURE_RULE, /* a part of the policy cannot be carried out */
	FAILURE_HOST, /* this host cannot give this kind of launch */
	/* The same, where the cause is known. */
	FAILURE_NO_CAPABILITIES,
	FAILURE_NO_PROC,
	FAILURE_NO_NFTABLES,
	FAILURE_NO_TRANSITION, /* from hutch-userns's AppArmor profile to hutch-init's */
};

struct message {
	uint32_t type, number;
	const char *payload; /* lasts until the channel is next read */
	size_t len;
};

struct channel {
	int fd;
	struct buf in, out;
	size_t taken; /* of `in`, already handed out */
	bool closed;  /* the peer is gone or sent nonsense */
	bool takes_fds;
	int fds[CHANNEL_FDS_MAX];
	size_t fd_count;
};

/* Queues a message. A peer that has gone shows when reading, so sending does not fail. */
void channel_send(struct channel *channel, enum message_type type, uint32_t number,
		  const void *payload, size_t len);
/* Sends at once, waiting for room. The message's number is the count of its descriptors. */
void channel_send_fds(struct channel *channel, enum message_type type, const void *payload,
		      size_t len, const int *fds, size_t fd_count);
/* An empty message with one descriptor, for a peer that must not be waited for. Sets errno. */
int channel_offer_fd(struct channel *channel, enum message_type type, int fd);
void channel_send_failure(struct channel *channel, enum failure failure, const struct err *err);
/* Writes out all that is queued, waiting for room. */
void channel_flush(struct channel *channel);

/* For an event loop: what to poll for, one round of reading and writing, the messages so far. */
short channel_events(const struct channel *channel);
struct pollfd channel_poll(const struct channel *channel);
void channel_transfer(struct channel *channel, short revents);
bool channel_next(struct channel *channel, struct message *message);

/* Waits for one message. False when the peer is gone (`closed`) or the deadline has passed. */
bool channel_wait(struct channel *channel, uint64_t deadline_ms, struct message *message);
/* Waits for the payload of a message of that type, and leaves the others for channel_next(). */
bool channel_wait_for(struct channel *channel, enum message_type type, uint64_t deadline_ms,
		      struct buf *payload);

/* The oldest descriptor received, or -1. */
int channel_take_fd(struct channel *channel);
void channel_close(struct channel *channel);

#define autochannel __attribute__((cleanup(channel_close)))
