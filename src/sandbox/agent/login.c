/*
 * The process that looks after logins during a run. Tokens rotate, so a refresh must reach the
 * other sandboxes at once, even if the keeper is stopped or killed. It trusts the keeper alone.
 */
#include "sandbox/agent/login.h"

#include <poll.h>
#include <signal.h>
#include <string.h>
#include <sys/file.h>
#include <sys/prctl.h>
#include <sys/signalfd.h>
#include <sys/socket.h>
#include <sys/wait.h>

#include "base/clock.h"
#include "base/notify.h"
#include "base/path.h"
#include "base/scope.h"
#include "sandbox/agent/login_store.h"

struct login_keeper {
	pid_t pid;
	int socket; /* its end means the end of the run; a failure comes back as text */
};

/* All of the descriptors that the process keeps. */
struct lending {
	struct login_sides sides;
	VEC(int) loans; /* for each login, a lock that the runs in one home share */
	int socket;
	const struct agent_state *state;
};

static void lending_close(struct lending *lending)
{
	vec_each(loan, &lending->loans)
		close_fd(loan);
	close_fd(&lending->sides.store);
	close_fd(&lending->socket);
}

static int lock_store(const struct lending *lending, struct err *err)
{
	int lock = lock_take(lending->sides.store, "lock", LOCK_EX);

	return lock < 0 ? fail(err, errno, "lock the stored logins") : lock;
}

static int lend_all(struct arena *arena, struct lending *lending, struct err *err)
{
	autoclose int lock = lock_store(lending, err);

	if (lock < 0)
		return -1;
	vec_each(login, &lending->state->logins) {
		int loan = lock_take(lending->sides.home.outer,
				     arena_printf(arena, "%s.lock", login->id), LOCK_SH);

		if (loan < 0)
			return fail(err, errno, "lock the login ~/%s", login->path);
		vec_push(arena, &lending->loans, loan);
		if (login_lend(&lending->sides, login, err) < 0)
			return -1;
	}
	return 0;
}

static int sync_all(struct lending *lending, bool last, struct err *err)
{
	autoclose int lock = lock_store(lending, err);
	int result = lock < 0 ? -1 : 0;

	for (size_t i = 0; lock >= 0 && i < lending->loans.len; i++) {
		const struct kept_login *login = &lending->state->logins.items[i];
		int *loan = &lending->loans.items[i];

		if (login_sync(&lending->sides, login, err) < 0 ||
		    (last && flock(*loan, LOCK_EX | LOCK_NB) == 0 &&
		     login_take_back(&lending->sides, login, err) < 0))
			result = -1;
		if (last)
			close_fd(loan);
	}
	return result;
}

static void look(struct lending *lending, struct notify *notify)
{
	struct err ignored; /* tried again within a second, and told if it lasts to the end */

	notify_watch(notify, lending->sides.store, ".", false);
	vec_each(login, &lending->state->logins)
		notify_watch(notify, lending->sides.home.dir, login->dir, true);
	sync_all(lending, false, &ignored);
	notify_end(notify);
}

static void serve(struct lending *lending)
{
	struct notify notify = { .due_ms = clock_now_ms() };
	struct signalfd_siginfo info;
	sigset_t wanted;

	sigemptyset(&wanted);
	sigaddset(&wanted, SIGIO);

	struct pollfd polls[] = { { lending->socket, POLLIN, 0 },
				  { signalfd(-1, &wanted, SFD_NONBLOCK), POLLIN, 0 } };
	while (!polls[0].revents) {
		if (notify_begin(&notify))
			look(lending, &notify);
		poll(polls, ARRAY_LEN(polls), clock_wait_ms(notify.due_ms));
		if (polls[1].revents && read(polls[1].fd, &info, sizeof(info)) > 0)
			notify_signalled(&notify);
	}
}

static bool is_kept(const struct lending *lending, int fd)
{
	vec_each(loan, &lending->loans)
		if (*loan == fd)
			return true;
	return fd == lending->socket || fd == lending->sides.store ||
	       fd == lending->sides.home.dir || fd == lending->sides.home.outer;
}

/* The keeper's others would keep the sandbox, the gate and the caller's pipes alive. */
static void close_others(const struct lending *lending)
{
	size_t left = lending->loans.len + 4;
	int fd = 0;

	for (; left; fd++) {
		if (is_kept(lending, fd))
			left--;
		else
			close(fd);
	}
	close_range((unsigned)fd, ~0U, 0);
}

static _Noreturn void login_main(struct lending *lending)
{
	struct err err;

	setsid();
	close_others(lending);
	prctl(PR_SET_NAME, "hutch-login");
	serve(lending);
	if (sync_all(lending, true, &err) < 0)
		file_write_all(lending->socket, err.text, strlen(err.text));
	_exit(0);
}

struct login_keeper *login_start(struct arena *arena, const struct host *host,
				 const struct home *home, const struct agent_state *state,
				 struct err *err)
{
	const char *store = path_join(arena, host->state_dir, "logins");
	__attribute__((cleanup(lending_close))) struct lending lending = {
		.sides = { *home, dir_make(AT_FDCWD, store) }, .socket = -1, .state = state
	};
	struct login_keeper *keeper = arena_alloc(arena, sizeof(*keeper));
	int ends[2];

	if (lending.sides.store < 0 ||
	    socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) < 0) {
		err_set(err, errno, "keep logins in %s", store);
		return NULL;
	}

	autoclose int ours = ends[0];
	lending.socket = ends[1];
	if (lend_all(arena, &lending, err) < 0)
		return NULL;
	keeper->pid = fork();
	if (keeper->pid == 0)
		login_main(&lending);
	if (keeper->pid < 0) {
		err_set(err, errno, "start hutch-login");
		return NULL;
	}
	keeper->socket = move_fd(&ours);
	return keeper;
}

int login_stop(struct login_keeper *keeper, struct err *err)
{
	autoarena struct arena arena = { 0 };
	autoclose int socket = move_fd(&keeper->socket);
	struct bytes failure = { 0 };
	int status = 0;

	shutdown(socket, SHUT_WR);
	file_read_fd(&arena, socket, sizeof(err->text), &failure);
	waitpid(keeper->pid, &status, 0);
	if (failure.len)
		return fail(err, 0, "%s", failure.data);
	return status ? fail(err, 0, "hutch-login was killed; the next run here stores the login")
		      : 0;
}
