/*
 * hutch-ferry: carries the keeper's channel to a pod or a virtual machine, and so parses all that
 * comes from there. It is a program of its own, to have none of the keeper's memory, and gives up
 * all but the use of descriptors that it is handed. Whatever takes more is an errand for its
 * parent.
 */
#include <signal.h>
#include <stdio.h>
#include <string.h>

#include "base/capabilities.h"
#include "base/filter.h"
#include "base/text.h"
#include "bridge/near.h"
#include "ferry/errand.h"

#define SILENCE_MS 30000

static void ask(const struct errand *errand, struct errand *answer)
{
	if (!errand_send(STDIN_FILENO, errand) || !errand_receive(STDIN_FILENO, answer))
		_exit(1);
}

static void report(enum errand_type type, int code, const char *text)
{
	struct errand errand = { .words = { type, .number = text != NULL } };
	autoerrand struct errand answer = { 0 };

	errand_set_cause(&errand, code, text ?: "");
	ask(&errand, &answer);
}

static void tell(void *owner, const char *trouble)
{
	(void)owner;
	report(ERRAND_TELL, 0, trouble);
}

static int dial(void *owner, struct carrier *carrier, struct err *err)
{
	autoerrand struct errand answer = { 0 };

	(void)owner;
	ask(&(struct errand){ .words.type = ERRAND_DIAL }, &answer);
	if (answer.words.number <= 0) {
		*err = answer.words.cause;
		return answer.words.number;
	}
	if (answer.fd_count != 2) {
		err_set(err, EMFILE, "take over the stream");
		return 0;
	}
	*carrier = (struct carrier){ move_fd(&answer.fds[0]), move_fd(&answer.fds[1]) };
	return 1;
}

static struct stand_in make(struct stand_in_maker *maker, enum strand_kind kind)
{
	autoerrand struct errand answer = { 0 };
	bool has_ours = kind != STRAND_NONE;

	(void)maker;
	ask(&(struct errand){ .words = { ERRAND_MAKE, .number = (int32_t)kind } }, &answer);
	if (answer.fd_count != 1U + has_ours)
		return NO_STAND_IN;
	return (struct stand_in){ has_ours ? move_fd(&answer.fds[1]) : -1,
				  move_fd(&answer.fds[0]) };
}

static int connect_to(struct stand_in_maker *maker, int ours)
{
	autoerrand struct errand answer = { 0 };

	(void)maker;
	ask(&(struct errand){ .words.type = ERRAND_CONNECT, .fds = { ours }, .fd_count = 1 },
	    &answer);
	errno = answer.words.cause.code;
	return answer.fd_count ? move_fd(&answer.fds[0]) : -1;
}

static int confine(struct err *err)
{
	if (prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) < 0)
		return fail(err, errno, "confine the ferry");
	if (capabilities_drop(err) < 0)
		return -1;
	return load_filter(filter_ferry, ARRAY_LEN(filter_ferry), err);
}

static int carry(struct err *err)
{
	autoerrand struct errand answer = { 0 };
	const struct ferry_terms *given = &answer.words.terms;

	ask(&(struct errand){ .words.type = ERRAND_BEGIN }, &answer);
	if (!answer.fd_count)
		return fail(err, EMFILE, "hand the channel to the ferry");

	struct near_terms terms = { .maker = &(struct stand_in_maker){ make, connect_to },
				    .answer_ms = given->answer_ms,
				    .silence_ms = SILENCE_MS,
				    .redials = given->redials,
				    .dial = dial,
				    .tell = tell };
	memcpy(terms.key, given->key, sizeof(terms.key));
	memcpy(terms.build, given->build, sizeof(terms.build));
	return near_carry(move_fd(&answer.fds[0]), &terms, err);
}

int main(int argc, char **argv)
{
	struct err err;
	sigset_t all;

	if (argc != 2 || !text_equal(argv[1], "serve")) {
		fputs("hutch-ferry is started by hutch; see hutch(1)\n", stderr);
		return 2;
	}
	/* A shutdown signals every process, and the keeper must not take that for a lost sandbox.
	 */
	sigfillset(&all);
	sigprocmask(SIG_SETMASK, &all, NULL);
	prctl(PR_SET_PDEATHSIG, SIGKILL);
	if (confine(&err) < 0 || carry(&err) < 0)
		report(ERRAND_GIVE_UP, err.code, err.text);
	_exit(0);
}
