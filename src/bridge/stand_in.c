/* Stand-ins lie on the user's own machine, where no other process may get between their ends. */
#include "bridge/stand_in.h"

#include <netinet/in.h>
#include <poll.h>
#include <stdio.h>
#include <sys/socket.h>
#include <sys/stat.h>

#include "base/clock.h"
#include "base/file.h"
#include "base/scope.h"
#include "base/unix.h"
#include "wire/link.h"

#define LOOPBACK_WAIT_MS 3000

static int option_of(int fd, int name)
{
	int value;

	return getsockopt(fd, SOL_SOCKET, name, &value, &(socklen_t){ sizeof(value) }) < 0 ? -1
											   : value;
}

static enum strand_kind kind_of_socket(int fd)
{
	int type = option_of(fd, SO_TYPE), family = option_of(fd, SO_DOMAIN);

	if (option_of(fd, SO_ACCEPTCONN))
		return family == AF_UNIX && type == SOCK_STREAM ? STRAND_LISTENER : STRAND_NONE;
	if (family == AF_UNIX && type == SOCK_SEQPACKET)
		return STRAND_PACKETS;
	if (type != SOCK_STREAM)
		return STRAND_NONE;
	if (family == AF_UNIX)
		return STRAND_UNIX;
	return family == AF_INET || family == AF_INET6 ? STRAND_TCP : STRAND_NONE;
}

enum strand_kind stand_in_kind_of(int fd)
{
	int flags = fcntl(fd, F_GETFL);
	struct stat st;

	if (flags < 0 || flags & O_PATH || fstat(fd, &st) < 0)
		return STRAND_NONE;
	if (S_ISSOCK(st.st_mode))
		return kind_of_socket(fd);
	return (S_ISFIFO(st.st_mode) || S_ISREG(st.st_mode)) && (flags & O_ACCMODE) != O_WRONLY
		       ? STRAND_INPUT
		       : STRAND_NONE;
}

static struct stand_in make_pair(int type)
{
	int ends[2];

	return socketpair(AF_UNIX, type | SOCK_CLOEXEC, 0, ends) < 0
		       ? NO_STAND_IN
		       : (struct stand_in){ ends[0], ends[1] };
}

/* With one slot the pipe turns writable just when all in it has been read. */
static struct stand_in make_pipe(void)
{
	int ends[2];

	if (pipe2(ends, O_CLOEXEC) < 0)
		return NO_STAND_IN;
	fcntl(ends[1], F_SETFL, O_NONBLOCK);
	fcntl(ends[1], F_SETPIPE_SZ, 1);
	return (struct stand_in){ ends[1], ends[0] };
}

/* Anyone on this machine can connect to the listener, but not from the address that `own` holds. */
static int accept_from(int listener, const struct sockaddr_in *own)
{
	uint64_t deadline_ms = clock_now_ms() + LOOPBACK_WAIT_MS;

	while (clock_wait_ms(deadline_ms)) {
		struct sockaddr_in peer = { 0 };
		autoclose int fd =
			accept4(listener, (struct sockaddr *)&peer, &(socklen_t){ sizeof(peer) },
				SOCK_CLOEXEC | SOCK_NONBLOCK);

		if (fd >= 0 && peer.sin_port == own->sin_port &&
		    peer.sin_addr.s_addr == own->sin_addr.s_addr && !option_of(fd, SO_ERROR))
			return move_fd(&fd);
		if (fd < 0 && errno == EAGAIN)
			poll(&(struct pollfd){ listener, POLLIN, 0 }, 1,
			     clock_wait_ms(deadline_ms));
		else if (fd < 0 && errno != ECONNABORTED)
			break;
	}
	return -1;
}

static bool name_of(int fd, struct sockaddr_in *name)
{
	return getsockname(fd, (struct sockaddr *)name, &(socklen_t){ sizeof(*name) }) == 0;
}

/* Real TCP, as the gate resets it, and drops bytes from it with MSG_TRUNC. */
static struct stand_in make_tcp(struct stand_ins *stand_ins)
{
	struct sockaddr_in name = { 0 };

	if (stand_ins->tcp_listener < 0)
		stand_ins->tcp_listener = loopback_listen(AF_INET, 0);
	if (!name_of(stand_ins->tcp_listener, &name))
		return NO_STAND_IN;

	autoclose int ours = loopback_connect(AF_INET, ntohs(name.sin_port));
	int theirs = name_of(ours, &name) ? accept_from(stand_ins->tcp_listener, &name) : -1;
	if (theirs >= 0)
		return (struct stand_in){ move_fd(&ours), theirs };
	/* Strangers may have filled its queue. */
	close_fd(&stand_ins->tcp_listener);
	return NO_STAND_IN;
}

/* It leads to the user's SSH agent, so it keeps no name. We hold its file, which is the only way.
 */
static struct stand_in make_listener(int dir)
{
	autoarena struct arena arena = { 0 };
	const char *name = arena_printf(&arena, "bridge-%s", random_hex(&arena));
	autoclose int theirs = unix_listen(dir, name);
	int ours = theirs < 0 ? -1 : file_open(dir, name, O_PATH);

	unlinkat(dir, name, 0);
	return ours < 0 ? NO_STAND_IN : (struct stand_in){ ours, move_fd(&theirs) };
}

int stand_in_connect(struct stand_in_maker *maker, int ours)
{
	autoclose int fds = open("/proc/self/fd", O_PATH | O_DIRECTORY | O_CLOEXEC);
	char number[16];

	(void)maker;
	snprintf(number, sizeof(number), "%d", ours);
	return fds < 0 ? -1 : unix_connect(fds, number, SOCK_NONBLOCK);
}

struct stand_in stand_in_make(struct stand_in_maker *maker, enum strand_kind kind)
{
	struct stand_ins *stand_ins = (struct stand_ins *)maker;

	if (kind == STRAND_TCP)
		return make_tcp(stand_ins);
	if (kind == STRAND_LISTENER)
		return make_listener(stand_ins->private_dir);
	if (kind == STRAND_INPUT)
		return make_pipe();

	struct stand_in pair =
		make_pair(kind == STRAND_PACKETS ? SOCK_SEQPACKET | SOCK_NONBLOCK : SOCK_STREAM);
	if (kind == STRAND_NONE)
		close_fd(&pair.ours);
	return pair;
}
