/* The keeper: a sandbox's one owner on the host. */
#pragma once

#include "driver/cgroup.h"
#include "driver/native.h"
#include "sandbox/console.h"
#include "sandbox/gateway.h"
#include "sandbox/record.h"
#include "sandbox/run.h"

struct keeper {
	struct arena *arena;
	const struct run_request *request;
	struct run_result *result;

	struct record record;
	struct cgroup cgroup;
	struct plan plan;
	struct command_spec command;
	struct console console;
	struct native sandbox;
	struct gateway gateway;
	size_t changes_said;
};

/* Blocks the signals that go to the command, and gives a descriptor to read them from. */
int keeper_take_signals(struct err *err);
/* Leaves a sandbox that is confined and waits for the word. */
int keeper_launch(struct keeper *keeper, struct err *err);
/* Settles how the limits are held. `own_user_namespace`: process counts start at the sandbox. */
int keeper_limit(struct keeper *keeper, bool own_user_namespace, struct err *err);
/* Gives the word, and serves the sandbox until it is empty. */
int keeper_serve(struct keeper *keeper, int signals, struct err *err);

static inline void keeper_say(const struct keeper *keeper, enum voice voice, const char *text)
{
	keeper->request->say(keeper->request->policy, voice, text);
}
