/*
 * It has the keeper's memory and rights, so it leaves the stream from afar to the ferry, and does
 * not trust that either: no errand names a path, an address or a program.
 */
#include "driver/remote/dialler.h"

#include <string.h>
#include <sys/prctl.h>
#include <sys/resource.h>

#include "base/scope.h"
#include "base/self.h"
#include "bridge/stand_in.h"
#include "driver/remote/ferry.h"
#include "ferry/errand.h"
#include "plan/program.h"
#include "wire/anchor.h"

#define BACKLOG_MAX_BYTES 65536
#define EXIT_WAIT_MS 2000

struct dialler {
	struct remote *remote;
	int channel; /* until the ferry has it */
	struct channel news;
	struct stand_ins stand_ins;
	bool has_dialled;
};

static void bring(struct errand *answer, int fd)
{
	if (fd >= 0)
		answer->fds[answer->fd_count++] = fd;
}

static void begin(struct dialler *self, struct errand *answer)
{
	const struct remote *remote = self->remote;
	struct ferry_terms *terms = &answer->words.terms;

	memcpy(terms->key, remote->key, sizeof(terms->key));
	anchor_build(terms->build);
	terms->answer_ms = remote->kind->answer_wait_s * 1000;
	terms->redials = remote->kind->outlives_keeper;
	bring(answer, move_fd(&self->channel));
}

static void dial(struct dialler *self, struct errand *answer)
{
	struct remote_stream stream;
	struct err err;

	self->has_dialled = true;
	answer->words.number = self->remote->kind->connect(self->remote, &stream, &err);
	if (answer->words.number <= 0) {
		errand_set_cause(answer, err.code, err.text);
		return;
	}
	bring(answer, stream.in);
	bring(answer, stream.out);
}

static void make(struct dialler *self, enum strand_kind kind, struct errand *answer)
{
	struct stand_in made = stand_in_make(&self->stand_ins.maker, kind);

	bring(answer, made.theirs);
	bring(answer, made.ours);
}

/* The ferry can open nothing, so the only sockets' files that it has are those made here. */
static void connect_to(struct dialler *self, const struct errand *errand, struct errand *answer)
{
	errno = EMFILE;
	bring(answer,
	      errand->fd_count ? stand_in_connect(&self->stand_ins.maker, errand->fds[0]) : -1);
	answer->words.cause.code = errno;
}

static void tell(struct dialler *self, const struct errand *errand)
{
	const char *trouble = errand->words.cause.text;

	if (self->news.out.len < BACKLOG_MAX_BYTES)
		channel_send(&self->news, MESSAGE_EVENT, errand->words.number != 0, trouble,
			     strlen(trouble));
	channel_transfer(&self->news, 0);
}

/* A failure is the ferry's end. */
static int run_errand(struct dialler *self, const struct errand *errand, struct errand *answer,
		      struct err *err)
{
	int32_t number = errand->words.number;

	switch (errand->words.type) {
	case ERRAND_BEGIN:
		begin(self, answer);
		return 0;
	case ERRAND_DIAL:
		if (self->has_dialled && !self->remote->kind->outlives_keeper)
			break;
		dial(self, answer);
		return 0;
	case ERRAND_MAKE:
		if (number < 0 || number >= STRAND_KINDS)
			break;
		make(self, (enum strand_kind)number, answer);
		return 0;
	case ERRAND_CONNECT:
		connect_to(self, errand, answer);
		return 0;
	case ERRAND_TELL:
		tell(self, errand);
		return 0;
	case ERRAND_GIVE_UP:
		*err = errand->words.cause;
		return -1;
	default:
		break;
	}
	return fail(err, 0, "hutch-ferry asks for what it may not");
}

static int run_errands(struct dialler *self, int socket, struct err *err)
{
	for (;;) {
		autoerrand struct errand errand = { 0 }, answer = { 0 };

		if (!errand_receive(socket, &errand))
			return 0;
		if (run_errand(self, &errand, &answer, err) < 0)
			return -1;
		if (!errand_send(socket, &answer))
			return 0;
	}
}

/* The ferry gets no variable, and no descriptor but its socket. */
static int attend(struct dialler *self, struct err *err)
{
	const struct remote *remote = self->remote;
	const char *argv[] = { self_helper(remote->arena, "hutch-ferry"), "serve", NULL };
	struct program ferry;
	struct err unused;

	self->stand_ins = STAND_INS(file_open(AT_FDCWD, remote->dir, O_PATH | O_DIRECTORY));
	if (self->stand_ins.private_dir < 0 || chdir("/") < 0)
		return fail(err, errno, "open %s", remote->dir);
	if (!argv[0])
		return fail(err, 0, SELF_MISSING, "hutch-ferry");

	autoclose int socket = program_converse(
		&(struct program_call){ argv, .env.items = (const char *[]){ NULL } }, &ferry, err);
	if (socket < 0)
		return -1;
	if (run_errands(self, socket, err) == 0)
		return program_dismiss(&ferry, EXIT_WAIT_MS, err) == 0 ? 0 : -1;
	program_dismiss(&ferry, 0, &unused);
	return -1;
}

/* In a session of its own, or Ctrl-C would reach it. */
void dialler_become(struct remote *remote, int channel, int news)
{
	struct dialler self = { remote, channel, .news.fd = news };
	int null = open("/dev/null", O_RDWR | O_CLOEXEC);
	struct rlimit files;
	struct err err;

	setsid();
	prctl(PR_SET_NAME, "hutch-dialler");
	for (int fd = 0; fd < 3; fd++)
		dup2(null, fd);
	/* For the ferry, which holds one for each connection. */
	if (getrlimit(RLIMIT_NOFILE, &files) == 0)
		setrlimit(RLIMIT_NOFILE, &(struct rlimit){ files.rlim_max, files.rlim_max });
	if (attend(&self, &err) == 0)
		_exit(0);
	channel_send_failure(&self.news, err.code == EBUSY ? FERRY_SUPERSEDED : FAILURE_HOST, &err);
	_exit(1);
}
