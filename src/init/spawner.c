/*
 * Confines itself, proves that it can use the caller's files, and on the keeper's word becomes the
 * command, or in a lasting sandbox forks a leader for each. It trusts the supervisor. From that
 * word on, nobody trusts it.
 */
#include "init/spawner.h"

#include <sched.h>
#include <stdio.h>
#include <sys/prctl.h>
#include <sys/stat.h>

#include "base/scope.h"
#include "base/text.h"
#include "init/chore.h"
#include "init/confine.h"
#include "init/mediate/mediator.h"
#include "init/services.h"
#include "wire/service.h"

struct spawner {
	struct arena arena;
	struct channel supervisor;
	struct sandbox_spec spec;
	struct command_spec command;
	int probe_file, cgroup_procs;
	int stdio[3];
};

static struct message expect(struct spawner *spawner, enum message_type type)
{
	struct message message;

	if (!channel_wait(&spawner->supervisor, 0, &message) || message.type != type)
		_exit(125);
	return message;
}

/* The supervisor has decoded and checked the same bytes. */
static void receive_command(struct spawner *spawner)
{
	struct message message = expect(spawner, MESSAGE_COMMAND);
	struct codec codec = codec_reader(&spawner->arena, message.payload, message.len);

	command_spec_codec(&codec, &spawner->command);
	array_each(fd, spawner->stdio)
		*fd = channel_take_fd(&spawner->supervisor);
}

static void receive_specs(struct spawner *spawner)
{
	struct message message = expect(spawner, MESSAGE_PLAN);
	struct codec codec = codec_reader(&spawner->arena, message.payload, message.len);

	sandbox_spec_codec(&codec, &spawner->spec);
	spawner->probe_file = channel_take_fd(&spawner->supervisor);
	spawner->cgroup_procs = message.number > 1 ? channel_take_fd(&spawner->supervisor) : -1;
	receive_command(spawner);
}

static int enter_directory(const struct spawner *spawner, struct err *err)
{
	const char *cwd = spawner->command.cwd;

	if (chdir(cwd) == 0)
		return 0;
	if (errno == ENOENT && spec_staged_at(&spawner->spec, cwd))
		return fail(err, 0,
			    "the working directory %s does not exist, or the staged changes have "
			    "removed it; start in another, or see `hutch diff`",
			    cwd);
	return fail(err, errno, "enter the working directory %s inside the sandbox", cwd);
}

static int confine(struct spawner *spawner, struct err *err)
{
	/* First, so that a subordinate uid starts even in a directory that is closed to it. */
	if (enter_directory(spawner, err) < 0 ||
	    confine_files(&spawner->spec, spawner->stdio, err) < 0)
		return -1;
	return confine_identity(&spawner->spec, err);
}

/* Opens the file anew, so that the kernel weighs its owner and mode against who we now are. */
static int probe_read(int probe_file)
{
	char path[32], content[sizeof(PROBE_CONTENT)] = { 0 };

	snprintf(path, sizeof(path), "/proc/self/fd/%d", probe_file);
	autoclose int fd = open(path, O_RDONLY | O_CLOEXEC);
	if (fd < 0 || read(fd, content, sizeof(content) - 1) < 0)
		return errno;
	return text_equal(content, PROBE_CONTENT) ? 0 : EIO;
}

static int probe_write(void)
{
	autoclose int fd = open(".", O_TMPFILE | O_WRONLY | O_CLOEXEC, 0600);

	if (fd >= 0)
		return 0;
	/*
	 * These come after the permission check. A filesystem without unnamed files is no reason to
	 * degrade, and neither is a full one, which a sandbox could arrange.
	 */
	if (errno == EOPNOTSUPP || errno == ENOSPC || errno == EDQUOT)
		return access(".", W_OK | X_OK) == 0 ? 0 : errno;
	return errno;
}

static void report_ready(struct spawner *spawner, bool mapped)
{
	autobuf struct buf marker = { 0 };

	if (mapped)
		buf_printf(&marker, "read_rc=%d", probe_read(spawner->probe_file));
	if (mapped && spawner->spec.probe_write)
		buf_printf(&marker, " write_rc=%d", probe_write());
	channel_send(&spawner->supervisor, MESSAGE_READY, 0, marker.data, marker.len);
}

/* Last, as nobody answers yet. Where the trap is refused, the message's number says why. */
static void trap_calls(struct spawner *spawner)
{
	bool foreign = false;

	if (!spawner->spec.staged.len)
		return;
	vec_each(tree, &spawner->spec.staged)
		foreign |= tree->has_foreign;

	autoclose int listener = chore_trap_calls(foreign);
	if (listener < 0)
		channel_send(&spawner->supervisor, MESSAGE_LISTENER, (uint32_t)errno, NULL, 0);
	else
		channel_send_fds(&spawner->supervisor, MESSAGE_LISTENER, NULL, 0, &listener, 1);
	channel_flush(&spawner->supervisor);
}

/* A degraded spawner's first message brings the mediator's listener, if it got one. */
static int filter_calls(struct spawner *spawner, enum launch launch, struct err *err)
{
	autoclose int listener = -1;

	if (confine_system_calls(launch, &listener, err) < 0)
		return -1;
	if (launch_is_degraded(launch))
		channel_send_fds(&spawner->supervisor, MESSAGE_LISTENER, NULL, 0, &listener,
				 listener >= 0);
	return 0;
}

/* Leaves the three standard descriptors, and the supervisor's until exec. */
static int install_stdio(const struct spawner *spawner, struct err *err)
{
	for (int fd = 0; fd < 3; fd++)
		if (dup2(spawner->stdio[fd], fd) < 0)
			return fail(err, errno, "set up descriptor %d", fd);
	if (close_range(CHANNEL_FD + 1, ~0U, 0) < 0)
		return fail(err, errno, "close descriptors");
	return 0;
}

/* The programs to try end at an empty word, and the arguments for any of them follow. */
static void exec_shell(const char **words)
{
	const char **argv = words;

	while (argv[1] && **argv)
		argv++;
	for (; words < argv; words++) {
		*argv = *words;
		execvp(*argv, (char **)argv);
	}
}

void spawner_exec(const struct command_spec *command, struct channel *supervisor)
{
	sigset_t none;

	sigemptyset(&none);
	sigprocmask(SIG_SETMASK, &none, NULL);
	environ = (char **)command->env.items;
	/* It makes sockets, and with no exec would stay closed to the mediator. */
	if (command->is_service && command->is_mediated &&
	    text_equal(command->argv.items[0], SERVICE_CONNECT))
		mediator_set_dumpable(true);
	if (command->is_service)
		service_run(&command->argv, supervisor);
	if (command->is_shell)
		exec_shell(command->argv.items);
	else
		execvp(command->argv.items[0], (char **)command->argv.items);

	int cause = errno;
	channel_send(supervisor, MESSAGE_NOT_EXECUTED, (uint32_t)cause, NULL, 0);
	channel_flush(supervisor);
	_exit(cause == ENOENT || cause == ENOTDIR ? 127 : 126);
}

static _Noreturn void give_up(struct spawner *spawner, enum failure failure, const struct err *err)
{
	channel_send_failure(&spawner->supervisor, failure, err);
	_exit(125);
}

static _Noreturn void lead(struct spawner *spawner, int usher)
{
	struct err err;

	if (dup3(usher, CHANNEL_FD, O_CLOEXEC) < 0)
		_exit(125);
	spawner->supervisor = (struct channel){ .fd = CHANNEL_FD, .takes_fds = true };
	signal(SIGCHLD, SIG_DFL);
	prctl(PR_SET_NAME, "hutch-leader");
	prctl(PR_SET_CHILD_SUBREAPER, 1);
	channel_send(&spawner->supervisor, MESSAGE_READY, (uint32_t)getpid(), NULL, 0);

	const char *own_cwd = spawner->command.cwd;
	spawner->command = (struct command_spec){ 0 };
	receive_command(spawner);
	spawner->command.is_mediated = !spawner->spec.mounts.len;
	umask(spawner->command.umask);
	/* A subordinate uid may be unable to enter it again. */
	bool stays = spawner->spec.isolate_user && text_equal(spawner->command.cwd, own_cwd);
	if ((!stays && enter_directory(spawner, &err) < 0) || install_stdio(spawner, &err) < 0)
		give_up(spawner, FAILURE_RULE, &err);
	session_lead(&spawner->command, &spawner->supervisor);
}

/* The usher of a leader that cannot be forked finds its channel closed. */
static _Noreturn void serve(struct spawner *spawner)
{
	signal(SIGCHLD, SIG_IGN);
	for (;;) {
		expect(spawner, MESSAGE_SESSION);

		autoclose int usher = channel_take_fd(&spawner->supervisor);
		if (fork() == 0)
			lead(spawner, usher);
	}
}

/* Its channel takes the place of the keeper's, which the spawner must not hold. */
static void begin(int supervisor_fd)
{
	if (dup3(supervisor_fd, CHANNEL_FD, O_CLOEXEC) < 0)
		_exit(125);
	prctl(PR_SET_NAME, "hutch-spawner");
	prctl(PR_SET_PDEATHSIG, SIGKILL);
}

/* The slowest namespace to make. Made here, it overlaps with the supervisor's mounts. */
static int create_network(struct err *err)
{
	return unshare(CLONE_NEWNET) < 0 ? fail(err, errno, "create a network namespace") : 0;
}

void spawner_main(int supervisor_fd, enum launch launch)
{
	struct spawner spawner = { .supervisor = { .fd = CHANNEL_FD, .takes_fds = true } };
	bool mapped = !launch_is_degraded(launch);
	struct err err;

	begin(supervisor_fd);
	if (close_range(CHANNEL_FD + 1, ~0U, 0) < 0)
		_exit(125);
	/* Until the word, so that the supervisor can try whether it may read our memory. */
	if (!mapped)
		mediator_set_dumpable(true);
	if ((launch == LAUNCH_MAPPED && create_network(&err) < 0) ||
	    filter_calls(&spawner, launch, &err) < 0)
		give_up(&spawner, FAILURE_HOST, &err);

	/* The network exists. */
	if (launch == LAUNCH_MAPPED)
		channel_send(&spawner.supervisor, MESSAGE_DONE, 0, NULL, 0);
	receive_specs(&spawner);
	if (launch == LAUNCH_CONTAINED || spawner.spec.remote)
		umask(spawner.command.umask);
	if (confine(&spawner, &err) < 0)
		give_up(&spawner, FAILURE_RULE, &err);
	report_ready(&spawner, mapped);
	trap_calls(&spawner);

	expect(&spawner, MESSAGE_GO);
	if (!mapped)
		mediator_set_dumpable(false);
	if (confine_resources(&spawner.spec, spawner.cgroup_procs, &err) < 0 ||
	    install_stdio(&spawner, &err) < 0)
		give_up(&spawner, FAILURE_RULE, &err);
	if (spawner.spec.lasting) {
		channel_send(&spawner.supervisor, MESSAGE_DONE, 0, NULL, 0);
		serve(&spawner);
	}
	if (command_has_terminal(&spawner.command))
		session_lead(&spawner.command, &spawner.supervisor);
	setpgid(0, 0);
	spawner_exec(&spawner.command, &spawner.supervisor);
}

void spawner_succeed(int supervisor_fd, enum launch launch, const struct sandbox_spec *spec,
		     int cgroup_procs)
{
	struct spawner spawner = { .supervisor = { .fd = CHANNEL_FD, .takes_fds = true },
				   .spec = *spec,
				   .command.cwd = "/",
				   .stdio = { STDIN_FILENO, STDIN_FILENO, STDIN_FILENO } };
	struct err err;

	begin(supervisor_fd);

	if (filter_calls(&spawner, launch, &err) < 0 || confine(&spawner, &err) < 0 ||
	    confine_resources(spec, cgroup_procs, &err) < 0 || install_stdio(&spawner, &err) < 0)
		give_up(&spawner, FAILURE_RULE, &err);
	trap_calls(&spawner);
	serve(&spawner);
}
