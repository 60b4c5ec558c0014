/* Dials, greets and dials again. Nothing that the far end says is trusted. */
#include "bridge/near.h"

#include <string.h>
#include <sys/random.h>

#include "base/clock.h"
#include "bridge/bridge.h"

#define PAUSE_FIRST_MS 100
#define PAUSE_MAX_MS 3000
#define STEADY_MS 5000 /* a carrier that has lasted so long is replaced without a pause */
#define LAST_WORDS_MS 1000
#define STALL_MS 5000
#define DRAIN_MAX_MS 10000

enum {
	POLL_HAIL = BRIDGE_POLLS,
	POLLS
};

/* A carrier that has yet to be admitted. */
struct hail {
	struct carrier carrier;
	struct welcome welcome;
	size_t written, read;
};

struct near {
	const struct near_terms *terms;
	struct bridge *bridge;
	struct line *line;
	struct greeting greeting;
	struct hail hail;
	bool admitted; /* on the carrier that the line has, or has just lost */
	bool troubled; /* and the owner has been told */
	unsigned pause_ms;
	uint64_t dial_ms, answer_ms, admitted_ms;
	uint64_t closed_ms, leave_ms; /* 0 until the channel is closed */
};

static void tell(struct near *near, const char *trouble)
{
	if (near->terms->tell && near->troubled != (trouble != NULL))
		near->terms->tell(near->terms->owner, trouble);
	near->troubled = trouble != NULL;
}

/* `err` has the cause, and stays a failure unless there is to be another try. */
static int try_later(struct near *near, struct err *err)
{
	carrier_close(&near->hail.carrier);
	carrier_close(&near->line->carrier);
	near->admitted = false;
	if (!near->terms->redials ||
	    (!near->greeting.resumes && clock_wait_ms(near->answer_ms) == 0))
		return -1;
	if (near->greeting.resumes)
		tell(near, err->text);
	near->dial_ms = clock_now_ms() + near->pause_ms;
	near->pause_ms = near->pause_ms ? 2 * near->pause_ms : PAUSE_FIRST_MS;
	if (near->pause_ms > PAUSE_MAX_MS)
		near->pause_ms = PAUSE_MAX_MS;
	return 0;
}

static int fall_silent(struct near *near, unsigned for_ms, struct err *err)
{
	err_set(err, 0, "the sandbox has not answered for %u seconds", (for_ms + 999) / 1000);
	err->code = ETIMEDOUT;
	return try_later(near, err);
}

static int lose_carrier(struct near *near, struct err *err)
{
	err_set(err, 0, "the connection to the sandbox has ended");
	return try_later(near, err);
}

static int dial(struct near *near, struct err *err)
{
	struct carrier carrier = NO_CARRIER;
	int result = near->terms->dial(near->terms->owner, &carrier, err);

	near->dial_ms = 0;
	if (result <= 0)
		return result < 0 ? -1 : try_later(near, err);
	carrier_unblock(carrier);
	near->hail = (struct hail){ .carrier = carrier };
	if (near->greeting.resumes)
		near->answer_ms = clock_now_ms() + near->terms->answer_ms;
	return 0;
}

static int take_welcome(struct near *near, struct err *err)
{
	const struct welcome *welcome = &near->hail.welcome;

	if (memcmp(welcome->magic, WELCOME_MAGIC, sizeof(welcome->magic)) != 0)
		return fail(err, 0, "what answers for the sandbox is not hutch-init");
	if (welcome->admission == ADMISSION_WRONG_KEY)
		return fail(err, 0,
			    "the sandbox was started with another key than the one kept here; stop "
			    "it and start it again");
	if (welcome->admission == ADMISSION_WRONG_BUILD)
		return fail(
			err, 0,
			"another build of hutch started the sandbox; stop it and start it again");
	if (welcome->admission != ADMISSION_GRANTED) {
		err_set(err, 0,
			"the sandbox has been started again, or another keeper has taken it over");
		err->code = EBUSY;
		return -1;
	}
	line_attach(near->line, carrier_move(&near->hail.carrier));
	near->greeting.resumes = near->admitted = true;
	near->admitted_ms = clock_now_ms();
	tell(near, NULL);
	return 0;
}

static int greet(struct near *near, struct err *err)
{
	struct hail *hail = &near->hail;
	int result = carrier_utter(hail->carrier, &near->greeting, &hail->written,
				   sizeof(near->greeting));

	if (result > 0)
		result = carrier_gather(hail->carrier, &hail->welcome, &hail->read,
					sizeof(hail->welcome));
	if (result != 0)
		return result > 0 ? take_welcome(near, err) : lose_carrier(near, err);
	return clock_wait_ms(near->answer_ms) ? 0 : fall_silent(near, near->terms->answer_ms, err);
}

static uint64_t silence_deadline_ms(const struct near *near)
{
	return near->line->heard_ms + near->terms->silence_ms;
}

static int keep_carrier(struct near *near, struct err *err)
{
	if (near->hail.carrier.in >= 0)
		return greet(near, err);
	if (!near->admitted)
		return clock_wait_ms(near->dial_ms) == 0 ? dial(near, err) : 0;
	if (clock_now_ms() - near->admitted_ms >= STEADY_MS)
		near->pause_ms = 0;
	if (!line_is_up(near->line))
		return lose_carrier(near, err);
	/* We may have been stopped ourselves, just after we last looked. */
	if (clock_wait_ms(silence_deadline_ms(near)) ||
	    poll(&(struct pollfd){ near->line->carrier.in, POLLIN, 0 }, 1, 0))
		return 0;
	return fall_silent(near, near->terms->silence_ms, err);
}

/* What the sandbox's last processes wrote goes out, as long as it moves. */
static bool is_finished(struct near *near)
{
	uint64_t moved_ms;

	if (!bridge_is_deserted(near->bridge) && !bridge_is_dismissed(near->bridge))
		return false;
	near->closed_ms = near->closed_ms ?: clock_now_ms();

	unsigned patience_ms =
		bridge_expects_tcp(near->bridge, &moved_ms) ? STALL_MS : LAST_WORDS_MS;
	near->leave_ms = clock_earlier((moved_ms > near->closed_ms ? moved_ms : near->closed_ms) +
					       patience_ms,
				       near->closed_ms + DRAIN_MAX_MS);
	return bridge_is_over(near->bridge) || !line_is_up(near->line) ||
	       clock_wait_ms(near->leave_ms) == 0;
}

static int wait_for_events(struct near *near, struct err *err)
{
	const struct hail *hail = &near->hail;
	struct pollfd polls[POLLS];
	uint64_t deadline_ms = bridge_prepare(near->bridge, polls);

	polls[POLL_HAIL] = hail->written < sizeof(near->greeting)
				   ? (struct pollfd){ hail->carrier.out, POLLOUT, 0 }
				   : (struct pollfd){ hail->carrier.in, POLLIN, 0 };
	if (near->admitted)
		deadline_ms = clock_earlier(deadline_ms, silence_deadline_ms(near));
	else
		deadline_ms =
			clock_earlier(deadline_ms, near->dial_ms ? near->dial_ms : near->answer_ms);
	deadline_ms = clock_earlier(deadline_ms, near->leave_ms);
	if (poll(polls, POLLS, clock_wait_ms(deadline_ms)) < 0 && errno != EINTR)
		return fail(err, errno, "wait for the sandbox");
	if (bridge_pump(near->bridge, polls, err) < 0)
		return fail_context(err, "the sandbox broke the protocol");
	return 0;
}

static int carry(struct near *near, struct err *err)
{
	struct greeting *greeting = &near->greeting;

	memcpy(greeting->magic, GREETING_MAGIC, sizeof(greeting->magic));
	memcpy(greeting->key, near->terms->key, sizeof(greeting->key));
	memcpy(greeting->build, near->terms->build, sizeof(greeting->build));
	if (getrandom(greeting->session, sizeof(greeting->session), 0) < 0)
		return fail(err, errno, "name the session");
	while (!is_finished(near))
		if (keep_carrier(near, err) < 0 || wait_for_events(near, err) < 0)
			return -1;
	return 0;
}

int near_carry(int channel, const struct near_terms *terms, struct err *err)
{
	struct near near = { .terms = terms,
			     .bridge = bridge_new(BRIDGE_NEAR, channel, terms->maker, err),
			     .hail.carrier = NO_CARRIER,
			     .dial_ms = clock_now_ms(),
			     .answer_ms = clock_now_ms() + terms->answer_ms };

	if (!near.bridge)
		return -1;
	near.line = bridge_line(near.bridge);

	int result = carry(&near, err);
	carrier_close(&near.hail.carrier);
	bridge_free(near.bridge);
	return result;
}
