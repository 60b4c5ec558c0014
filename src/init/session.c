/*
 * Leads the session on the sandbox's terminal, as a shell would. The command cannot lead it itself:
 * its process group would be an orphan, and the kernel ignores Ctrl-Z for those. This code shares
 * the command's confinement and is trusted no further.
 */
#include <errno.h>
#include <poll.h>
#include <sys/ioctl.h>
#include <sys/prctl.h>
#include <sys/signalfd.h>
#include <sys/wait.h>
#include <unistd.h>

#include "init/spawner.h"

struct session {
	struct channel *supervisor;
	int terminal;
	pid_t command;
	bool foreground;
};

/* Being non-dumpable, this leaves no core file of its own. */
static _Noreturn void end_like(int status)
{
	sigset_t fatal;

	if (WIFSIGNALED(status)) {
		signal(WTERMSIG(status), SIG_DFL);
		sigemptyset(&fatal);
		sigaddset(&fatal, WTERMSIG(status));
		sigprocmask(SIG_UNBLOCK, &fatal, NULL);
		kill(getpid(), WTERMSIG(status));
	}
	_exit(WIFEXITED(status) ? WEXITSTATUS(status) : 125);
}

/* A command in a pipeline starts in the background, and its first use of the terminal stops it. */
static void on_stop(struct session *session, int signal)
{
	if (session->foreground || (signal != SIGTTIN && signal != SIGTTOU)) {
		channel_send(session->supervisor, MESSAGE_STOPPED, 0, NULL, 0);
		return;
	}
	session->foreground = true;
	tcsetpgrp(session->terminal, session->command);
	/* First, or a password prompt could show while the caller's terminal still echoes. */
	channel_send(session->supervisor, MESSAGE_WANTS_TERMINAL, 0, NULL, 0);
	channel_flush(session->supervisor);
	signal_command(session->command, SIGCONT);
}

static _Noreturn void serve(struct session *session, int signals)
{
	struct channel *supervisor = session->supervisor;

	while (!supervisor->closed) {
		struct signalfd_siginfo info;
		struct message message;
		int status;

		while (channel_next(supervisor, &message))
			if (message.type == MESSAGE_SIGNAL)
				signal_command(session->command, (int)message.number);
		/* A resize comes here for as long as the command is in the background. */
		while (read(signals, &info, sizeof(info)) > 0)
			if (info.ssi_signo == SIGWINCH)
				signal_command(session->command, SIGWINCH);
		while (waitpid(session->command, &status, WNOHANG | WUNTRACED) > 0) {
			if (!WIFSTOPPED(status))
				end_like(status);
			on_stop(session, WSTOPSIG(status));
		}

		struct pollfd polls[] = { { supervisor->fd, channel_events(supervisor), 0 },
					  { signals, POLLIN, 0 } };
		poll(polls, ARRAY_LEN(polls), -1);
		channel_transfer(supervisor, polls[0].revents);
	}
	_exit(125);
}

static int start(struct session *session, const struct command_spec *command)
{
	while (command->stdio[session->terminal] != STDIO_TERMINAL)
		session->terminal++;
	if (setsid() < 0 || ioctl(session->terminal, TIOCSCTTY, 0) < 0)
		return -1;
	session->command = fork();
	if (session->command < 0)
		return -1;
	setpgid(session->command, 0); /* both do, as either may run first */
	if (session->command > 0)
		return 0;
	prctl(PR_SET_PDEATHSIG, SIGKILL);
	if (command->foreground)
		tcsetpgrp(session->terminal, getpid());
	spawner_exec(command, session->supervisor);
}

void session_lead(const struct command_spec *command, struct channel *supervisor)
{
	struct session session = { .supervisor = supervisor, .foreground = command->foreground };
	struct err err;
	sigset_t wanted;

	sigemptyset(&wanted);
	sigaddset(&wanted, SIGCHLD);
	sigaddset(&wanted, SIGWINCH);
	int signals = signalfd(-1, &wanted, SFD_CLOEXEC | SFD_NONBLOCK);
	if (signals >= 0 && start(&session, command) == 0)
		serve(&session, signals);
	err_set(&err, errno, "start the command on its terminal");
	channel_send_failure(supervisor, FAILURE_RULE, &err);
	_exit(125);
}
