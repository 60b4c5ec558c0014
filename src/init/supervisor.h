/* The state of hutch-init, shared by its start-up and its event loop. */
#pragma once

#include "init/command_io.h"
#include "init/feed.h"
#include "init/mounts.h"
#include "init/network.h"

struct supervisor {
	struct arena arena;
	struct channel keeper, spawner;
	pid_t spawner_pid; /* the command, or the leader of its session; 0 once reaped */
	int status;        /* how that ended */
	struct sandbox_spec spec;
	struct command_spec command;
	struct tree tree;
	struct command_io io;
	struct feed feed;
	struct relay relay;
	struct notify notify;
	struct sandbox_network network;
	uint64_t terminate_ms, kill_ms; /* the two steps of a timeout */
};

/* Runs until the command has ended and its output is sent, or the keeper is gone. */
int supervise(struct supervisor *self, struct err *err);

/* Kills and reaps every other process of the sandbox. */
void supervisor_empty(struct supervisor *self);
