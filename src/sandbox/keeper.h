/* The keeper: a sandbox's one owner on the host. */
#pragma once

#include "driver/cgroup.h"
#include "driver/native.h"
#include "sandbox/console.h"
#include "sandbox/containment.h"
#include "sandbox/gateway.h"
#include "sandbox/outpost.h"
#include "sandbox/record.h"
#include "sandbox/run.h"
#include "sandbox/safeguard.h"
#include "sandbox/watcher.h"

#define KEEPER_SECRET_IN_ARGV                                                                   \
	"the command line held a secret's value, which other users can read; the command gets " \
	"the placeholder. Quote the variable, as in sh -c '... $NAME'"

struct keeper {
	struct arena *arena;
	const struct run_request *request;
	struct run_result *result;

	struct safeguard safeguard;
	struct record record;
	struct cgroup cgroup;
	struct plan plan;
	struct command_spec command;
	struct console console;
	struct native sandbox; /* on the other drivers, only its channel */
	struct containment containment;
	struct outpost outpost;
	struct gateway gateway;
	struct watcher watcher;
	struct residence *residence; /* NULL for a throwaway run */
	size_t changes_said;
	bool unsettled; /* the last repair failed */
};

static inline bool keeper_is_remote(const struct keeper *keeper)
{
	return keeper->outpost.remote.kind;
}

struct keeper keeper_new(struct arena *arena, const struct run_request *request,
			 struct run_result *result);
/* Launches the sandbox, serves it to its end, and makes the last repair. */
int keeper_run(struct keeper *keeper, struct err *err);
/* Ends the sandbox, and waits until it is gone. */
void keeper_stop(struct keeper *keeper);
/* Stops it, and clears up its container, pod or machine. The record is left to the caller. */
void keeper_take_down(struct keeper *keeper);
/* Leaves a sandbox that is confined and waits for the word. */
int keeper_launch(struct keeper *keeper, struct err *err);
/* Settles how the limits are held. `own_user_namespace`: process counts start at the sandbox. */
int keeper_limit(struct keeper *keeper, bool own_user_namespace, struct err *err);
/* Gives the word, and serves the sandbox until it is empty. */
int keeper_serve(struct keeper *keeper, int signals, struct err *err);

void keeper_say(const struct keeper *keeper, enum voice voice, const char *text);
/* Those that it has not said yet. */
void keeper_say_changes(struct keeper *keeper);
/* The caller's shell expands "$TOKEN" before hutch can. False if that happened. */
bool keeper_withhold_secrets(struct arena *arena, const struct keeper *keeper, strings *argv);
