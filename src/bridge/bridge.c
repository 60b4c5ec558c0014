/*
 * Gives each strand that can do something a turn, in the order in which they became ready, for as
 * long as the line has room. Reading the line never waits for a strand, so none holds up another.
 */
#include <signal.h>
#include <string.h>
#include <sys/epoll.h>

#include "base/clock.h"
#include "bridge/strand.h"

#define EVENTS_MAX 256
#define SPARE_WINDOW ((size_t)64 << 20)
#define UNSENT_MAX_BYTES ((size_t)256 << 10) /* which a key press may have to queue behind */
#define UNCONFIRMED_MAX_BYTES ((size_t)4 << 20)
#define HOARDED_MAX_BYTES (2 * UNCONFIRMED_MAX_BYTES)

void bridge_block_sigpipe(void)
{
	sigset_t blocked;

	sigemptyset(&blocked);
	sigaddset(&blocked, SIGPIPE);
	sigprocmask(SIG_BLOCK, &blocked, NULL);
}

struct bridge *bridge_new(enum bridge_side side, int channel, struct stand_in_maker *maker,
			  struct err *err)
{
	int epoll = epoll_create1(EPOLL_CLOEXEC);

	if (epoll < 0) {
		err_set(err, errno, "set up the bridge");
		close(channel);
		return NULL;
	}
	bridge_block_sigpipe();

	struct bridge *bridge = memset(must_realloc(NULL, sizeof(*bridge)), 0, sizeof(*bridge));
	bridge->side = side;
	bridge->line.carrier = NO_CARRIER;
	bridge->epoll = epoll;
	bridge->scratch[0] = bridge->scratch[1] = -1;
	bridge->maker = maker;
	bridge->spare_window = SPARE_WINDOW;
	TAILQ_INIT(&bridge->due);
	TAILQ_INIT(&bridge->later);
	strand_open(bridge, STRAND_CHANNEL, STRAND_UNIX, channel);
	return bridge;
}

struct line *bridge_line(struct bridge *bridge)
{
	return &bridge->line;
}

static bool can_give_turn(const struct bridge *bridge)
{
	return !TAILQ_EMPTY(&bridge->due) && line_unsent(&bridge->line) < UNSENT_MAX_BYTES &&
	       fifo_len(&bridge->line.out) < UNCONFIRMED_MAX_BYTES;
}

uint64_t bridge_prepare(const struct bridge *bridge, struct pollfd polls[BRIDGE_POLLS])
{
	uint64_t deadline_ms = clock_earlier(line_prepare(&bridge->line, polls), bridge->later_ms);

	polls[LINE_POLLS] = (struct pollfd){ bridge->epoll, POLLIN, 0 };
	return can_give_turn(bridge) ? clock_now_ms() : deadline_ms;
}

static void desert(struct bridge *bridge)
{
	bridge->deserted = true;
	array_each(strand, bridge->strands)
		if (*strand && (*strand)->kind == STRAND_LISTENER)
			strand_wake(*strand, false);
}

static void take_events(struct bridge *bridge)
{
	struct epoll_event events[EVENTS_MAX];
	int count = epoll_wait(bridge->epoll, events, EVENTS_MAX, 0);

	for (int i = 0; i < count; i++) {
		struct strand *strand = bridge->strands[events[i].data.u32];

		strand->hung_up |=
			(events[i].events &
			 (EPOLLHUP | (strand->kind == STRAND_INPUT ? EPOLLERR : 0))) != 0;
		if (events[i].events & EPOLLERR)
			strand_fail(strand);
		if (strand->id == STRAND_CHANNEL && strand->hung_up && !bridge->deserted)
			desert(bridge);
		strand_wake(strand, strand->kind == STRAND_PACKETS);
	}
}

static enum turn take_turn(struct strand *strand)
{
	if (strand->kind == STRAND_LISTENER)
		return listener_turn(strand);
	return strand->kind == STRAND_INPUT ? input_turn(strand) : socket_turn(strand);
}

static void give_turns(struct bridge *bridge)
{
	if (clock_wait_ms(bridge->later_ms) == 0) {
		bridge->later_ms = 0;
		while (!TAILQ_EMPTY(&bridge->later))
			strand_wake(TAILQ_FIRST(&bridge->later), false);
	}
	while (can_give_turn(bridge)) {
		struct strand *strand = TAILQ_FIRST(&bridge->due);

		strand_after_turn(strand, take_turn(strand));
	}
}

int bridge_pump(struct bridge *bridge, const struct pollfd polls[BRIDGE_POLLS], struct err *err)
{
	if (polls[0].revents &&
	    (line_read(&bridge->line, err) < 0 || frames_receive(bridge, err) < 0))
		return -1;
	/* Refusing a descriptor takes a frame, even when there is no room for turns. */
	if (fifo_len(&bridge->line.out) > HOARDED_MAX_BYTES)
		return fail(err, 0, "it keeps sending and confirms nothing");
	if (polls[LINE_POLLS].revents)
		take_events(bridge);
	give_turns(bridge);
	line_write(&bridge->line);
	return 0;
}

bool bridge_is_deserted(const struct bridge *bridge)
{
	return bridge->deserted;
}

bool bridge_is_dismissed(const struct bridge *bridge)
{
	return !bridge->strands[STRAND_CHANNEL];
}

bool bridge_expects_tcp(const struct bridge *bridge, uint64_t *moved_ms)
{
	*moved_ms = bridge->tcp_ms;
	array_each(strand, bridge->strands)
		if (*strand && (*strand)->kind == STRAND_TCP && (*strand)->fd >= 0 &&
		    !(*strand)->passed_end)
			return true;
	return false;
}

bool bridge_is_over(const struct bridge *bridge)
{
	return !bridge->count && !line_unsent(&bridge->line);
}

void bridge_free(struct bridge *bridge)
{
	if (!bridge)
		return;
	array_each(strand, bridge->strands)
		if (*strand)
			strand_free(*strand);
	line_free(&bridge->line);
	close(bridge->epoll);
	array_each(end, bridge->scratch)
		close_fd(end);
	free(bridge);
}
