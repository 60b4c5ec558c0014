/* The state of hutch-init, shared by its start-up and its event loop. */
#pragma once

#include <sys/resource.h>

#include "base/notify.h"
#include "init/agent_socket.h"
#include "init/job.h"
#include "init/launch.h"
#include "init/mounts.h"
#include "init/network.h"
#include "init/servant.h"

struct supervisor {
	struct arena arena;
	enum launch launch;
	struct channel keeper, spawner;
	struct channel anchor; /* of a remote one: it brings the channel of each keeper */
	pid_t spawner_pid;     /* 0 once reaped. In a run it is the command, or leads its session */
	int status;            /* how that ended */
	bool over;             /* nothing is to run any more */
	bool stopping; /* a lasting sandbox takes no more commands, and ends once it is empty */
	struct sandbox_spec spec;
	struct job job; /* in a lasting sandbox its command is never run */
	struct tree tree;
	struct notify notify;
	struct sandbox_network network;
	struct agent_socket agent;
	struct servants servants;
	int unaided;                    /* the errno with which their trap was refused, or 0 */
	int cgroup_procs;               /* for a new spawner; or -1 */
	struct rlimit callers_files;    /* the same */
	uint64_t terminate_ms, kill_ms; /* the two steps of a timeout */
};

/* Runs until the command has ended and its output is sent, or the keeper is gone. */
int supervise(struct supervisor *self, struct err *err);

/* Tells the keeper that the sandbox is confined, with the spawner's marker. */
void supervisor_say_ready(struct supervisor *self, const struct message *marked);

/* Kills and reaps every other process of the sandbox. */
void supervisor_empty(struct supervisor *self);

/* For MESSAGE_SESSION: starts an usher, and has the spawner start a leader for it. */
void supervisor_admit(struct supervisor *self, const struct message *session);

/* Takes the listener that a spawner sends if it is degraded or has staged trees. */
int supervisor_take_listener(struct supervisor *self, struct err *err);
