/*
 * Admits carriers. Whoever can run a program in the pod can knock, so a caller holds nothing but a
 * place in a short queue until it has shown the key, and cannot disturb the session before that.
 */
#include "bridge/far.h"

#include <fcntl.h>
#include <string.h>
#include <sys/socket.h>

#include "base/clock.h"
#include "bridge/bridge.h"

#define CALLERS_MAX (FAR_POLLS - BRIDGE_POLLS - 1)
#define ACCEPT_PAUSE_MS 100

enum {
	POLL_LISTENER = BRIDGE_POLLS,
	POLL_CALLERS
};

struct caller {
	struct carrier carrier;
	struct greeting greeting;
	size_t read;
};

struct far {
	struct far_terms terms;
	int listener;
	uint64_t accept_ms; /* after a shortage */
	struct caller callers[CALLERS_MAX];
	size_t arrivals;
	struct bridge *bridge;
	struct stand_ins stand_ins; /* the near side passes neither listeners nor TCP */
	uint8_t session[GREETING_SESSION_BYTES];
	int channel;
	uint64_t heard_ms;
};

/* In the place of the oldest, so that callers who say nothing cannot keep the keeper out. */
static int add_caller(struct far *far, int fd)
{
	autocarrier struct carrier carrier = { fd, fd < 0 ? -1 : fcntl(fd, F_DUPFD_CLOEXEC, 0) };

	if (carrier.out < 0)
		return -1;

	struct caller *caller = &far->callers[far->arrivals++ % CALLERS_MAX];
	carrier_unblock(carrier);
	carrier_close(&caller->carrier);
	*caller = (struct caller){ .carrier = carrier_move(&carrier) };
	return 0;
}

struct far *far_open(int fd, const struct far_terms *terms, struct err *err)
{
	struct far *far = must_realloc(NULL, sizeof(*far));
	int listens = 0;

	*far = (struct far){
		.terms = *terms, .listener = -1, .channel = -1, .heard_ms = clock_now_ms()
	};
	array_each(caller, far->callers)
		caller->carrier = NO_CARRIER;
	bridge_block_sigpipe();
	getsockopt(fd, SOL_SOCKET, SO_ACCEPTCONN, &listens, &(socklen_t){ sizeof(listens) });
	if (listens)
		far->listener = fd;
	if (fcntl(fd, F_SETFD, FD_CLOEXEC) == 0 &&
	    (listens ? fcntl(fd, F_SETFL, O_NONBLOCK) : add_caller(far, fd)) == 0)
		return far;
	err_set(err, errno, "take over the keeper's stream");
	far_close(far);
	return NULL;
}

uint64_t far_prepare(const struct far *far, struct pollfd polls[FAR_POLLS])
{
	for (size_t i = 0; i < BRIDGE_POLLS; i++)
		polls[i] = (struct pollfd){ .fd = -1 };
	polls[POLL_LISTENER] = (struct pollfd){ far->accept_ms ? -1 : far->listener, POLLIN, 0 };
	for (size_t i = 0; i < CALLERS_MAX; i++)
		polls[POLL_CALLERS + i] = (struct pollfd){ far->callers[i].carrier.in, POLLIN, 0 };
	return clock_earlier(far->accept_ms, far->bridge ? bridge_prepare(far->bridge, polls) : 0);
}

static void end_session(struct far *far)
{
	bridge_free(far->bridge);
	far->bridge = NULL;
	close_fd(&far->channel);
}

static int begin_session(struct far *far, const struct greeting *greeting)
{
	struct err err;
	int ends[2];

	end_session(far);
	if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) < 0)
		return -1;

	autoclose int channel = ends[1];
	far->stand_ins = STAND_INS(-1);
	far->bridge = bridge_new(BRIDGE_FAR, ends[0], &far->stand_ins.maker, &err);
	if (!far->bridge)
		return -1;
	far->channel = move_fd(&channel);
	memcpy(far->session, greeting->session, sizeof(far->session));
	return 0;
}

static bool is_current(const struct far *far, const struct greeting *greeting)
{
	return far->bridge && memcmp(greeting->session, far->session, sizeof(far->session)) == 0;
}

/* How long the comparison takes tells of the hash, which is no secret. */
static enum admission judge(const struct far *far, const struct greeting *greeting)
{
	uint8_t hash[SHA256_BYTES];

	sha256(greeting->key, sizeof(greeting->key), hash);
	if (memcmp(hash, far->terms.key_hash, sizeof(hash)) != 0)
		return ADMISSION_WRONG_KEY;
	if (memcmp(greeting->build, far->terms.build, sizeof(greeting->build)) != 0)
		return ADMISSION_WRONG_BUILD;
	return greeting->resumes && !is_current(far, greeting) ? ADMISSION_NO_SESSION
							       : ADMISSION_GRANTED;
}

/* A carrier that has held nothing of ours yet has room for so short an answer. */
static void answer(struct far *far, struct caller *caller)
{
	struct welcome welcome = { .admission = (uint8_t)judge(far, &caller->greeting) };

	memcpy(welcome.magic, WELCOME_MAGIC, sizeof(welcome.magic));
	if (carrier_utter(caller->carrier, &welcome, &(size_t){ 0 }, sizeof(welcome)) > 0 &&
	    welcome.admission == ADMISSION_GRANTED &&
	    (is_current(far, &caller->greeting) || begin_session(far, &caller->greeting) == 0))
		line_attach(bridge_line(far->bridge), carrier_move(&caller->carrier));
}

static void hear(struct far *far, struct caller *caller)
{
	struct greeting *greeting = &caller->greeting;
	int result = carrier_gather(caller->carrier, greeting, &caller->read, sizeof(*greeting));

	if (result == 0)
		return;
	if (result > 0 && memcmp(greeting->magic, GREETING_MAGIC, sizeof(greeting->magic)) == 0)
		answer(far, caller);
	carrier_close(&caller->carrier);
	explicit_bzero(greeting, sizeof(*greeting));
}

static void pump_session(struct far *far, const struct pollfd polls[BRIDGE_POLLS])
{
	struct line *line = bridge_line(far->bridge);
	struct err err;
	bool broken = bridge_pump(far->bridge, polls, &err) < 0;

	far->heard_ms = line->heard_ms;
	if (broken || bridge_is_over(far->bridge) ||
	    (!line_is_up(line) && (far->listener < 0 || bridge_is_dismissed(far->bridge))))
		end_session(far);
}

void far_pump(struct far *far, const struct pollfd polls[FAR_POLLS])
{
	if (far->bridge)
		pump_session(far, polls);
	for (size_t i = 0; i < CALLERS_MAX; i++)
		if (polls[POLL_CALLERS + i].revents)
			hear(far, &far->callers[i]);
	if (clock_wait_ms(far->accept_ms) == 0)
		far->accept_ms = 0;
	if (polls[POLL_LISTENER].revents &&
	    add_caller(far, accept4(far->listener, NULL, NULL, SOCK_CLOEXEC)) < 0 &&
	    errno != EAGAIN)
		far->accept_ms = clock_now_ms() + ACCEPT_PAUSE_MS;
}

int far_take_channel(struct far *far)
{
	return move_fd(&far->channel);
}

bool far_is_busy(const struct far *far)
{
	return far->bridge != NULL;
}

bool far_admits_more(const struct far *far)
{
	return far->listener >= 0 || far->callers[0].carrier.in >= 0;
}

uint64_t far_heard_ms(const struct far *far)
{
	return far->heard_ms;
}

void far_close(struct far *far)
{
	end_session(far);
	array_each(caller, far->callers)
		carrier_close(&caller->carrier);
	close_fd(&far->listener);
	free(far);
}
