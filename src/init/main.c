/*
 * hutch-init: the first process of every sandbox. It builds what the keeper's plan describes, has
 * the spawner confine itself, and then supervises. When the channel to the keeper closes, for any
 * reason, it empties the sandbox and exits.
 */

#include <sched.h>
#include <stdio.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/wait.h>

#include "base/cpu.h"
#include "base/scope.h"
#include "base/text.h"
#include "init/anchor.h"
#include "init/confine.h"
#include "init/contained.h"
#include "init/descendants.h"
#include "init/doors.h"
#include "init/loopback.h"
#include "init/spawner.h"
#include "init/survey.h"
#include "wire/config_install.h"

/* Without a PID namespace: orphans come to us, so that the sandbox is our descendants. */
static int adopt_descendants(enum launch launch, struct err *err)
{
	if (prctl(PR_SET_CHILD_SUBREAPER, 1) < 0)
		return fail(err, errno, "become a subreaper");
	if (launch != LAUNCH_UNSCOPED)
		return confine_own_signals(err);
	if (own_number_in_proc() != getpid())
		return fail(err, 0,
			    "/proc does not show this PID namespace, so the sandbox's processes "
			    "cannot be told from others; mount one that does");
	return 0;
}

/*
 * Returns in a child, which goes on as the supervisor. The parent does what the kernel does for a
 * PID namespace: when the supervisor ends, however it does, so does everything else.
 */
static int stand_behind(enum launch launch, struct err *err)
{
	int status = 0;

	if (adopt_descendants(launch, err) < 0)
		return -1;
	pid_t supervisor = fork();
	if (supervisor <= 0)
		return supervisor < 0 ? fail(err, errno, "start the supervisor")
				      : adopt_descendants(launch, err);
	close_range(0, STDERR_FILENO, 0);
	waitpid(supervisor, &status, 0);
	supervisor_empty(&(struct supervisor){ .launch = launch });
	_exit(WIFSIGNALED(status) ? 128 + WTERMSIG(status) : WEXITSTATUS(status));
}

/* Makes kill(-1) mean "the sandbox" unless it is unscoped, and this process untouchable. */
static int take_charge(enum launch launch, struct err *err)
{
	sigset_t all;

	/* Blocked, not ignored: the command inherits what its caller ignored, and no more. */
	sigfillset(&all);
	sigprocmask(SIG_SETMASK, &all, NULL);
	prctl(PR_SET_NAME, "hutch-init");
	/* An engine has given us a session already. */
	if ((getsid(0) != getpid() && setsid() < 0) || prctl(PR_SET_DUMPABLE, 0) < 0)
		return fail(err, errno, "detach from the caller");
	return getpid() == 1 ? 0 : stand_behind(launch, err);
}

static int start_spawner(struct supervisor *self, enum launch launch, struct err *err)
{
	bool mapped = launch == LAUNCH_MAPPED;
	int ends[2];
	struct rlimit *files = &self->callers_files;

	if (mapped && unshare(CLONE_NEWNS | CLONE_NEWIPC | CLONE_NEWUTS) < 0)
		return fail(err, errno, "create the mount, IPC and UTS namespaces");
	if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) < 0)
		return fail(err, errno, "connect to the spawner");
	self->spawner.fd = ends[0];
	self->spawner_pid = fork();
	if (self->spawner_pid == 0)
		spawner_main(ends[1], launch);
	if (self->spawner_pid < 0)
		return fail(err, errno, "start the spawner");
	close(ends[1]);
	if (mapped)
		cpu_send_away(self->spawner_pid);

	/* The spawner has the caller's values by now. */
	umask(0);
	if (getrlimit(RLIMIT_NOFILE, files) == 0)
		setrlimit(RLIMIT_NOFILE, &(struct rlimit){ files->rlim_max, files->rlim_max });
	return 0;
}

static int expect(struct supervisor *self, enum message_type type, struct message *message,
		  struct err *err)
{
	if (!channel_wait(&self->keeper, 0, message) || message->type != type)
		return fail(err, 0, "the keeper did not send message %d", type);
	return 0;
}

static int receive_plan(struct supervisor *self, enum launch launch, struct message *plan,
			struct err *err)
{
	network_begin(&self->network, &self->spec, &self->keeper);
	if (expect(self, MESSAGE_PLAN, plan, err) < 0)
		return -1;

	struct codec codec = codec_reader(&self->arena, plan->payload, plan->len);
	sandbox_spec_codec(&codec, &self->spec);
	if (!codec_done(&codec) || launch_is_degraded(launch) != !self->spec.mounts.len ||
	    (launch == LAUNCH_CONTAINED) != self->spec.contained)
		return fail(err, 0,
			    "the plan is malformed; hutch and hutch-init must be of one build");
	self->network.link.fd = channel_take_fd(&self->keeper);
	return 0;
}

static void pass_plan_on(struct supervisor *self, const struct message *plan)
{
	autoclose int probe = channel_take_fd(&self->keeper);
	int cgroup = self->cgroup_procs = plan->number > 2 ? channel_take_fd(&self->keeper) : -1;

	channel_send_fds(&self->spawner, MESSAGE_PLAN, plan->payload, plan->len,
			 (int[]){ probe, cgroup }, cgroup < 0 ? 1 : 2);
}

static int build_tree(struct supervisor *self, enum failure *failure, struct err *err)
{
	if (tree_build(&self->arena, &self->spec, &self->tree, failure, err) < 0 ||
	    agent_socket_open(&self->agent, &self->keeper, &self->spec, self->tree.fds[0], err) <
		    0 ||
	    tree_enter(&self->tree, err) < 0)
		return -1;
	return network_open_agent(&self->network, err);
}

static int prepare_command(struct supervisor *self, struct err *err)
{
	struct message command;

	if (expect(self, MESSAGE_COMMAND, &command, err) < 0 ||
	    job_open(&self->job, &self->arena, &self->spec, &command, err) < 0)
		return -1;
	job_hand_over(&self->job, &command);
	return 0;
}

/* Left outside, /proc/1/net would show the host's connections. */
static int join_network(const struct supervisor *self, struct err *err)
{
	autoclose int spawner = (int)syscall(SYS_pidfd_open, self->spawner_pid, 0);

	if (spawner < 0 || setns(spawner, CLONE_NEWNET) < 0)
		return fail(err, errno, "join the network namespace");
	return 0;
}

/* Nothing untrusted has run yet, so the spawner's answer can be believed. */
static int hear_spawner(struct supervisor *self, enum message_type type, struct message *answer,
			enum failure *failure, struct err *err)
{
	*failure = FAILURE_HOST;
	if (!channel_wait(&self->spawner, 0, answer))
		return fail(err, 0, "the spawner ended before it was ready");
	if (answer->type == type)
		return 0;
	*failure = answer->number;
	return fail(err, 0, "%.*s", (int)answer->len, answer->payload);
}

static int await_network(struct supervisor *self, enum failure *failure, struct err *err)
{
	struct message answer;

	if (hear_spawner(self, MESSAGE_DONE, &answer, failure, err) < 0)
		return -1;
	if (join_network(self, err) == 0)
		return loopback_raise(err);
	/* A spawner that has gone on and failed has left its namespace, and knows the cause. */
	hear_spawner(self, MESSAGE_READY, &answer, failure, err);
	return -1;
}

/* The network is opened while the spawner enters Landlock. */
static int await_spawner(struct supervisor *self, enum failure *failure, struct err *err)
{
	struct message answer;

	/* A listener follows, and may come in the same read. */
	self->spawner.takes_fds = self->spec.staged.len > 0;
	if (self->launch == LAUNCH_MAPPED && await_network(self, failure, err) < 0)
		return -1;
	if (self->spec.mounts.len && !self->spec.contained &&
	    network_open(&self->network, err) < 0) {
		*failure = self->network.lacks_nftables ? FAILURE_NO_NFTABLES : FAILURE_RULE;
		return -1;
	}
	if (hear_spawner(self, MESSAGE_READY, &answer, failure, err) < 0)
		return -1;
	*failure = FAILURE_RULE;
	supervisor_say_ready(self, &answer);
	return self->spec.staged.len ? supervisor_take_listener(self, err) : 0;
}

static int await_word(struct supervisor *self, struct err *err)
{
	struct message message;

	while (channel_wait(&self->keeper, 0, &message)) {
		if (message.type == MESSAGE_GO)
			return 0;
		if (message.type != MESSAGE_CONFIG)
			break;
		config_serve(self->tree.config, &self->keeper);
	}
	return fail(err, 0, "the keeper did not give the word");
}

static int begin_natively(struct supervisor *self, enum launch launch, enum failure *failure,
			  struct err *err)
{
	bool mapped = launch == LAUNCH_MAPPED;
	struct message plan;

	if (start_spawner(self, launch, err) < 0 || (mapped && tree_begin(&self->tree, err) < 0) ||
	    receive_plan(self, launch, &plan, err) < 0)
		return -1;
	/* Not before the plan: until then the keeper may be moving us, too. */
	cpu_set_free(self->spawner_pid);
	if ((mapped && build_tree(self, failure, err) < 0) || doors_furnish(&self->spec, err) < 0)
		return -1;
	pass_plan_on(self, &plan);
	if (mapped)
		return 0;
	return supervisor_take_listener(self, err) < 0 ? -1 : doors_open(self, err);
}

/* The spawner comes last, and so never is container root. */
static int begin_contained(struct supervisor *self, const char *door, struct err *err)
{
	struct message plan;

	if (receive_plan(self, LAUNCH_CONTAINED, &plan, err) < 0 ||
	    contained_prepare(self, door, err) < 0 ||
	    start_spawner(self, LAUNCH_CONTAINED, err) < 0)
		return -1;
	pass_plan_on(self, &plan);
	return 0;
}

static int run(struct supervisor *self, enum launch launch, const char *door, enum failure *failure,
	       struct err *err)
{
	if (door ? begin_contained(self, door, err) < 0
		 : begin_natively(self, launch, failure, err) < 0)
		return -1;
	*failure = FAILURE_RULE;
	if (prepare_command(self, err) < 0 || await_spawner(self, failure, err) < 0)
		return -1;

	if (await_word(self, err) < 0)
		return -1;
	/* The locks of the record and of a stage stay open until we exit. */
	channel_take_fd(&self->keeper);
	if (self->spec.staged.len)
		channel_take_fd(&self->keeper);
	if (self->unaided)
		channel_send(&self->keeper, MESSAGE_UNAIDED, (uint32_t)self->unaided, NULL, 0);
	channel_send(&self->spawner, MESSAGE_GO, 0, NULL, 0);
	channel_flush(&self->spawner);
	dup2(STDIN_FILENO,
	     STDERR_FILENO); /* a reader of the caller's stderr need not wait for us */
	return supervise(self, err);
}

static _Noreturn void give_up(struct supervisor *self, enum failure failure, const struct err *err)
{
	channel_send_failure(&self->keeper, failure, err);
	_exit(125);
}

static void enter_container(struct supervisor *self, const char *program, bool only_survey)
{
	struct err err;

	if (contained_connect(program, &err) < 0) {
		fprintf(stderr, "hutch-init: %s\n", err.text);
		_exit(125);
	}
	if (only_survey && survey_serve(&self->keeper, &err) < 0)
		give_up(self, FAILURE_RULE, &err);
	if (only_survey)
		_exit(0);
	if (getpid() != 1) {
		err_set(&err, 0,
			"the engine gave the container no PID namespace or an init of its own; see "
			"its settings");
		give_up(self, FAILURE_HOST, &err);
	}
}

int main(int argc, char **argv)
{
	struct supervisor self = {
		.keeper = { .fd = CHANNEL_FD, .takes_fds = true },
		.job = { .client = &self.keeper, .leader = &self.spawner },
		.tree.config = -1,
	};
	enum failure failure = FAILURE_HOST;
	enum launch launch = LAUNCH_CONTAINED;
	const char *door = NULL;
	struct err err;

	if (argc == 2 && text_equal(argv[1], "mapped")) {
		launch = LAUNCH_MAPPED;
	} else if (argc == 2 && text_equal(argv[1], "degraded")) {
		launch = LAUNCH_DEGRADED;
	} else if (argc == 2 && text_equal(argv[1], "unscoped")) {
		launch = LAUNCH_UNSCOPED;
	} else if (argc == 3 &&
		   (text_equal(argv[1], "contained") || text_equal(argv[1], "survey"))) {
		door = argv[2];
		enter_container(&self, argv[0], text_equal(argv[1], "survey"));
	} else if (argc == 3 && text_equal(argv[1], "remote")) {
		launch = anchor_drop(argv[2], &self.anchor);
		if (survey_serve_remote(&self.keeper, &err) < 0)
			give_up(&self, FAILURE_RULE, &err);
	} else {
		fputs("hutch-init is started by hutch; see hutch(1)\n", stderr);
		return 2;
	}
	self.launch = launch;
	if (take_charge(launch, &err) < 0)
		give_up(&self, failure, &err);
	if (run(&self, launch, door, &failure, &err) == 0)
		_exit(0);
	supervisor_empty(&self);
	give_up(&self, failure, &err);
}
