/* Holds each limit by a cgroup, else by the nearest rlimit with a notice, else refuses it. */
#include "sandbox/keeper.h"

/* The supervisor is in an engine's cgroup too. */
static int ask_engine(struct keeper *keeper, const struct limits *limits, struct err *err)
{
	struct berth *berth = &keeper->containment.berth;
	struct engine_limits held;

	if (berth->engine->kind->limits(berth->engine, &held, err) < 0)
		return -1;
	keeper->cgroup = (struct cgroup){ NULL, held.memory, held.cpus, held.pids };
	berth->container.limits = (struct limits){
		.memory_bytes = held.memory ? limits->memory_bytes : 0,
		.cpu_millis = held.cpus ? limits->cpu_millis : 0,
		.pids = held.pids && limits->pids ? limits->pids + 1 : 0,
	};
	return 0;
}

static int ensure_cgroup(struct keeper *keeper, const struct limits *limits, struct err *err)
{
	if (keeper->cgroup.path || !(limits->memory_bytes || limits->cpu_millis || limits->pids))
		return 0;
	if (keeper->containment.berth.engine)
		return ask_engine(keeper, limits, err);

	int result =
		cgroup_create(keeper->arena, keeper->result->name, limits, &keeper->cgroup, err);
	keeper->record.cgroup = keeper->cgroup.path;
	return result < 0 ? -1 : record_save(&keeper->record, err);
}

/* A daemon's containers are not in our cgroup. */
static const char *way_to_cgroup(const struct keeper *keeper)
{
	const struct engine *engine = keeper->containment.berth.engine;

	if (engine && engine->kind == &engine_docker)
		return "give the Docker daemon that controller, which `docker info` says it lacks";
	return RUN_GET_CGROUP;
}

static const char *mechanism(uint64_t limit, bool by_cgroup)
{
	if (!limit)
		return NULL;
	return by_cgroup ? "cgroup" : "rlimit";
}

static int limit_processes(struct keeper *keeper, uint64_t pids, bool own_user_namespace,
			   struct err *err)
{
	bool isolated = keeper->request->policy->isolate_user;

	if (keeper->request->host->uid == 0 && !isolated)
		return fail(
			err, 0,
			"--pids needs a cgroup v2 with the pids controller, as RLIMIT_NPROC does "
			"not bind root; enable the controller, or run hutch as another user");
	if (!own_user_namespace)
		return fail(err, 0,
			    "--pids needs a delegated cgroup v2 here, as RLIMIT_NPROC would count "
			    "all of your processes; %s",
			    way_to_cgroup(keeper));
	keeper->plan.spec.processes = pids + !isolated; /* hutch-init has the same uid */
	vec_push(keeper->arena, &keeper->plan.notices,
		 "no delegated cgroup v2 has the pids controller, so --pids is held by "
		 "RLIMIT_NPROC");
	return 0;
}

/* The driver has seen to the others. */
static void limit_remote(struct keeper *keeper, const struct limits *limits)
{
	const char *limited_by = keeper->outpost.remote.kind->limited_by;

	/* The anchor, the supervisor and the process behind it have the same uid. */
	keeper->plan.spec.processes = limits->pids ? limits->pids + 3 : 0;
	keeper->result->memory_by = limits->memory_bytes ? limited_by : NULL;
	keeper->result->cpus_by = limits->cpu_millis ? limited_by : NULL;
	keeper->result->pids_by = mechanism(limits->pids, false);
}

int keeper_limit(struct keeper *keeper, bool own_user_namespace, struct err *err)
{
	struct limits limits = keeper->request->policy->limits;
	const struct cgroup *cgroup = &keeper->cgroup;

	/* The session leader; or the spawner, and the first command's leader and usher. */
	if (limits.pids)
		limits.pids += keeper->residence ? 3 : command_has_terminal(&keeper->command);
	if (keeper_is_remote(keeper)) {
		limit_remote(keeper, &limits);
		return 0;
	}
	if (ensure_cgroup(keeper, &limits, err) < 0)
		return -1;
	if (limits.cpu_millis && !cgroup->cpu)
		return fail(err, 0,
			    "--cpus needs a delegated cgroup v2 with the cpu controller, and no "
			    "rlimit comes near it; %s",
			    way_to_cgroup(keeper));
	if (limits.pids && !cgroup->pids &&
	    limit_processes(keeper, limits.pids, own_user_namespace, err) < 0)
		return -1;
	if (limits.memory_bytes && !cgroup->memory) {
		keeper->plan.spec.data_bytes = limits.memory_bytes;
		vec_push(keeper->arena, &keeper->plan.notices,
			 "no delegated cgroup v2 has the memory controller, so --memory is held by "
			 "RLIMIT_DATA, for each process alone");
	}
	keeper->result->memory_by = mechanism(limits.memory_bytes, cgroup->memory);
	keeper->result->cpus_by = mechanism(limits.cpu_millis, cgroup->cpu);
	keeper->result->pids_by = mechanism(limits.pids, cgroup->pids);
	return 0;
}
