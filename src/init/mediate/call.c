/* Answers calls, and keeps those that wait. */
#include <string.h>

#include "base/clock.h"
#include "base/scope.h"
#include "init/mediate/state.h"

struct waiting_call {
	struct call call;
	struct wait wait;
	struct timer timer;
	struct waiting_call *next;
};

void call_run(struct call *call, call_handler *handler)
{
	long result = handler(call);

	if (result == CALL_CONTINUE && !call->may_continue)
		result = -EACCES;
	if (result == CALL_CONTINUE)
		trap_continue(call->trap.listener, call->trap.call.id);
	else if (result != CALL_TAKEN)
		trap_answer(call->trap.listener, call->trap.call.id, result);
}

int call_answer_fd(struct call *call, int fd, bool close_on_exec)
{
	int number = trap_answer_descriptor(&call->trap, fd, close_on_exec);

	return number < 0 ? -errno : number;
}

static struct waiting_call *unlist(struct waiting_call **place)
{
	struct waiting_call *waiting = *place;

	*place = waiting->next;
	waiting->next = NULL;
	timer_set(&waiting->call.mediator->loop, &waiting->timer, 0);
	return waiting;
}

static void end(struct waiting_call **place, int error)
{
	autofree struct waiting_call *waiting = unlist(place);

	trap_answer(waiting->call.trap.listener, waiting->call.trap.call.id, -error);
}

static void time_out(void *owner)
{
	struct waiting_call *waiting = owner, **place = &waiting->call.mediator->waiting;

	while (*place != waiting)
		place = &(*place)->next;
	end(place, waiting->wait.timeout_error);
}

/*
 * SA_RESTART restarts even a call with a timeout, which the kernel's own sockets would end with
 * EINTR. If its time began anew, a periodic signal would keep it waiting for ever.
 */
static uint64_t deadline_of(const struct call *call, struct wait wait)
{
	const struct seccomp_notif *now = &call->trap.call;

	for (const struct waiting_call *each = call->mediator->waiting; each; each = each->next) {
		const struct seccomp_notif *earlier = &each->call.trap.call;

		if (earlier->pid == now->pid && each->wait.on == wait.on &&
		    each->wait.timeout_ms == wait.timeout_ms &&
		    memcmp(&earlier->data, &now->data, sizeof(now->data)) == 0)
			return each->call.deadline_ms;
	}
	return clock_now_ms() + wait.timeout_ms + 1;
}

long call_wait(struct call *call, struct wait wait)
{
	struct waiting_call *waiting = must_realloc(NULL, sizeof(*waiting));
	struct waiting_call **place = &call->mediator->waiting;

	if (!call->resumed && wait.timeout_ms)
		call->deadline_ms = deadline_of(call, wait);
	*waiting =
		(struct waiting_call){ *call, wait, { .ring = time_out, .owner = waiting }, NULL };
	waiting->call.resumed = true;
	/* A thread makes one call at a time, so its earlier one was interrupted. */
	while (*place) {
		const struct trap *other = &(*place)->call.trap;

		if (other->call.pid == call->trap.call.pid && !trap_is_waiting(other))
			free(unlist(place));
		else
			place = &(*place)->next;
	}
	*place = waiting;
	timer_set(&call->mediator->loop, &waiting->timer, call->deadline_ms);
	return CALL_TAKEN;
}

void calls_wake(struct mediator *mediator, const void *on)
{
	struct waiting_call *woken = NULL, **last = &woken;

	for (struct waiting_call **place = &mediator->waiting; *place;) {
		if ((*place)->wait.on == on) {
			*last = unlist(place);
			last = &(*last)->next;
		} else {
			place = &(*place)->next;
		}
	}
	while (woken) {
		autofree struct waiting_call *waiting = woken;

		woken = waiting->next;
		if (trap_is_waiting(&waiting->call.trap))
			call_run(&waiting->call, waiting->wait.resume);
	}
}

void calls_fail(struct mediator *mediator, const void *on, int error)
{
	for (struct waiting_call **place = &mediator->waiting; *place;) {
		if ((*place)->wait.on == on)
			end(place, error);
		else
			place = &(*place)->next;
	}
}

bool calls_wait_on(struct mediator *mediator, const void *on)
{
	for (const struct waiting_call *each = mediator->waiting; each; each = each->next)
		if (each->wait.on == on && trap_is_waiting(&each->call.trap))
			return true;
	return false;
}

void calls_prune(struct mediator *mediator)
{
	for (struct waiting_call **place = &mediator->waiting; *place;) {
		if (trap_is_waiting(&(*place)->call.trap))
			place = &(*place)->next;
		else
			free(unlist(place));
	}
}
