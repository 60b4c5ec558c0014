/* The keeper's part in a sandbox that runs in a pod or a virtual machine. */
#pragma once

#include "driver/remote/ferry.h"

struct attendant;
struct keeper;

struct outpost {
	struct remote remote; /* its kind is NULL on the other drivers */
	struct ferry ferry;
	const char *failure; /* why that gave up, once it has said so */
	bool is_cut;         /* it has no stream just now */
	bool owes_config;    /* a delivery was given up on, and has yet to be answered */
	bool is_left;        /* running, for another keeper */
	/* For the plan. The request has only what can be known from here. */
	struct guest guest;
	struct image image;
	struct host host; /* with the Landlock ABI of the kernel there */
};

/* Before the plan. Starts the place, opens the channel to it, and surveys it. */
int outpost_begin(struct keeper *keeper, struct err *err);
/* After the specs. Returns once the sandbox is confined and waits for the word. */
int outpost_await(struct keeper *keeper, struct err *err);

/* For the keeper's loop, on any driver. */
struct pollfd outpost_prepare(const struct outpost *outpost);
void outpost_pump(struct keeper *keeper, short revents);

/* Says why the channel has closed: in `err`, in the trail and to each command. Gives -1. */
int outpost_report_loss(struct keeper *keeper, struct err *err);
/* Whether the keeper is to end at once: 1 to leave the sandbox running, or -1 for want of a stream.
 */
int outpost_lets_go(struct keeper *keeper, const struct attendant *attendant, struct err *err);
/* Stops the place, and removes its files too unless a stored sandbox has them. */
void outpost_finish(struct keeper *keeper);
