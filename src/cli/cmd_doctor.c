/* hutch doctor: what this host can enforce, found by trying, and the fix for each gap. */
#include <stdio.h>

#include "base/text.h"
#include "cli/arguments.h"
#include "cli/doctor_checks.h"
#include "cli/doctor_engines.h"
#include "cli/doctor_inside.h"
#include "cli/doctor_kubernetes.h"
#include "cli/doctor_vm.h"
#include "cli/report.h"
#include "cli/say.h"

struct feature {
	const char *id, *flag;
	const char *means;          /* NULL for a limit, whose launch tells */
	const char *degraded_means; /* if the degraded launch has it too */
	const char *by;             /* NULL when it is not available */
	const char *problem;        /* with its fix */
};

struct diagnosis {
	struct run_result launch;
	const char *error; /* why nothing can run */
	findings checks;
	VEC(struct feature) features;
	engine_findings engines;
	struct kubernetes_finding kubernetes;
	struct vm_finding vm;
};

static void print_help(void)
{
	puts("Usage: hutch doctor [--json]\n"
	     "\n"
	     "Starts real sandboxes to find what this host can enforce, and names the fix for\n"
	     "each gap. Also tells whether Podman, Docker and QEMU are fit for --driver, and\n"
	     "finds kubectl and its kubeconfig without asking a cluster. Exits with 0 if\n"
	     "commands can be sandboxed in the current directory, and with 1 if not.\n"
	     "\n"
	     "Examples:\n"
	     "  hutch doctor\n"
	     "  hutch doctor --json | jq -r .fs_isolation");
}

static void try_feature(const struct context *context, struct diagnosis *diagnosis,
			struct feature feature, struct policy policy)
{
	struct run_result result;
	struct err err;

	policy.home = HOME_FRESH;
	if (doctor_probe(context, &policy, false, &result, &err) < 0) {
		feature.problem = arena_strdup(context->arena, err.text);
	} else {
		const char *limit_by = result.memory_by ? result.memory_by
				       : result.cpus_by ? result.cpus_by
							: result.pids_by;
		bool degraded = result.decision.reason != LAUNCH_MAPPED;

		feature.by = limit_by   ? limit_by
			     : degraded ? feature.degraded_means
					: feature.means;
		if (degraded && diagnosis->launch.decision.reason == LAUNCH_MAPPED)
			feature.problem =
				arena_printf(context->arena, "it degrades the launch: %s; %s",
					     result.decision.cause, result.decision.cure);
		if (limit_by && text_equal(limit_by, "rlimit"))
			feature.problem = "a cgroup would be exact; " RUN_GET_CGROUP;
	}
	vec_push(context->arena, &diagnosis->features, feature);
}

/* An address arms the firewall at once, and a request rule starts the gate. Nothing is sent. */
static struct policy egress_policy(struct arena *arena)
{
	struct endpoint endpoint = { .origin = "--allow", .inspected = true };
	struct policy policy = { 0 };
	struct err unused;

	target_parse(arena, "192.0.2.1", &endpoint.target, &unused);
	vec_push(arena, &policy.openshell.endpoints, endpoint);
	return policy;
}

static void try_mounts(const struct context *scratch, struct diagnosis *diagnosis)
{
	struct policy hiding = { 0 };

	vec_push(scratch->arena, &hiding.hide,
		 (struct policy_text){ DOCTOR_LOCK, "--hide", LAYER_FLAGS });
	try_feature(scratch, diagnosis,
		    (struct feature){ .id = "hide",
				      .flag = "--hide",
				      .means = "mounts, also within the workspace" },
		    hiding);
	try_feature(scratch, diagnosis,
		    (struct feature){ .id = "overlay",
				      .flag = "--review",
				      .means = "overlayfs, which --image needs too" },
		    (struct policy){ .review = true });
}

static void try_options(const struct context *context, struct diagnosis *diagnosis)
{
	try_feature(context, diagnosis, (struct feature){ .id = "memory", .flag = "--memory" },
		    (struct policy){ .limits.memory_bytes = 1U << 30 });
	try_feature(context, diagnosis, (struct feature){ .id = "cpus", .flag = "--cpus" },
		    (struct policy){ .limits.cpu_millis = 1000 });
	try_feature(context, diagnosis, (struct feature){ .id = "pids", .flag = "--pids" },
		    (struct policy){ .limits.pids = 64 });
	try_feature(context, diagnosis,
		    (struct feature){ .id = "isolate_user",
				      .flag = "--isolate-user",
				      .means = "subordinate ids" },
		    (struct policy){ .isolate_user = true });
	try_feature(
		context, diagnosis,
		(struct feature){ .id = "egress",
				  .flag = "--allow",
				  .means = "nftables and hutch-gate",
				  .degraded_means =
					  "the degraded launch's mediated sockets and hutch-gate" },
		egress_policy(context->arena));
}

static int diagnose(const struct context *context, struct diagnosis *diagnosis, struct err *err)
{
	struct context scratch;

	if (doctor_probe(context, &(struct policy){ .home = HOME_FRESH }, false, &diagnosis->launch,
			 err) < 0 ||
	    doctor_make_scratch(context, &scratch, err) < 0)
		return -1;

	int result = doctor_run_checks(&scratch, diagnosis->launch.decision.reason != LAUNCH_MAPPED,
				       &diagnosis->checks, err);
	if (result == 0) {
		try_options(context, diagnosis);
		try_mounts(&scratch, diagnosis);
	}
	doctor_remove_scratch(&scratch);
	return result;
}

static struct gap gap_of(const struct finding *check)
{
	const struct gap *known = gap_find(check->id);

	return known ? *known
		     : (struct gap){ check->id, "this should hold on every host",
				     "report it as a bug in hutch" };
}

static void print_json(const struct context *context, const struct diagnosis *diagnosis)
{
	const struct launch_decision *decision = &diagnosis->launch.decision;
	json_t *checks = json_object(), *gaps = json_array(), *features = json_object();

	vec_each(check, &diagnosis->checks) {
		struct gap gap = gap_of(check);

		json_object_set_new(checks, check->id, json_boolean(check->holds));
		if (!check->holds)
			json_array_append_new(gaps, report_gap(&gap));
	}
	vec_each(feature, &diagnosis->features)
		json_object_set_new(features, feature->id,
				    json_pack("{s:b, s:s?, s:o}", "available", feature->by != NULL,
					      "by", feature->by, "fix",
					      say_json_text(feature->problem)));

	json_t *whole =
		json_pack("{s:b, s:o, s:s?, s:o, s:o, s:o}", "usable", !diagnosis->error, "error",
			  say_json_text(diagnosis->error), "fs_isolation",
			  diagnosis->error ? NULL : launch_isolation_name(decision), "probe",
			  say_json_text(decision->marker), "cause", say_json_text(decision->cause),
			  "fix", say_json_text(decision->cure));
	json_object_update_new(whole, json_pack("{s:i, s:o, s:o, s:o}", "landlock_abi",
						context->host.landlock_abi, "checks", checks,
						"gaps", gaps, "features", features));
	json_object_set_new(whole, "fix_command", say_json_text(decision->command));
	json_object_set_new(whole, "engines", doctor_engines_json(&diagnosis->engines));
	json_object_set_new(whole, "kubernetes", doctor_kubernetes_json(&diagnosis->kubernetes));
	json_object_set_new(whole, "vm", doctor_vm_json(&diagnosis->vm));
	say_json(whole);
}

static void print_line(struct arena *arena, const char *verdict, const char *id, const char *text)
{
	printf("%-4s %-15s %s\n", verdict, id, text_escape(arena, text));
}

static void print_engine(struct arena *arena, const struct engine_finding *engine)
{
	if (!engine->problem) {
		print_line(arena, "ok", engine->name,
			   arena_printf(arena, "%s, %s (%s)", engine->version,
					engine->rootless ? "rootless" : "rootful",
					engine->address));
	} else if (engine->absent) {
		print_line(
			arena, "", engine->name,
			arena_printf(arena, "not found; only --driver %s needs it", engine->name));
	} else {
		print_line(arena, "no", engine->name, "not available");
		print_line(arena, "", "  fix:", engine->problem);
	}
}

static void print_kubernetes(struct arena *arena, const struct kubernetes_finding *found)
{
	if (found->absent)
		print_line(arena, "", "kubernetes",
			   "not set up; only --driver kubernetes needs it");
	else if (found->problem)
		print_line(arena, "no", "kubernetes", "not available");
	else
		print_line(arena, "ok", "kubernetes",
			   arena_printf(arena, "%s with %s; no cluster was asked", found->kubectl,
					found->kubeconfig));
	if (found->problem)
		print_line(arena, "", "  fix:", found->problem);
}

static void print_vm(struct arena *arena, const struct vm_finding *vm)
{
	if (vm->absent)
		print_line(arena, "", "vm", "not set up; only --driver vm needs it");
	else if (vm->problem)
		print_line(arena, "no", "vm", "not available");
	else
		print_line(arena, vm->no_kvm ? "gap" : "ok", "vm",
			   arena_printf(arena, "Linux %s, %s (%s)", vm->release,
					vm->no_kvm ? "by software emulation" : "with KVM",
					vm->kernel));
	if (vm->problem || vm->no_kvm)
		print_line(arena, "", "  fix:", vm->problem ?: vm->no_kvm);
}

static void print_text(const struct context *context, const struct diagnosis *diagnosis)
{
	const struct launch_decision *decision = &diagnosis->launch.decision;
	struct arena *arena = context->arena;

	if (diagnosis->error)
		print_line(arena, "no", "fs_isolation", diagnosis->error);
	else if (decision->reason == LAUNCH_MAPPED)
		print_line(arena, "ok", "fs_isolation",
			   arena_printf(arena, "mapped (probe: %s)", decision->marker));
	else
		print_line(arena, "gap", "fs_isolation",
			   arena_printf(arena, "degraded: %s", decision->cause));
	if (decision->cure)
		print_line(arena, "", "  fix:", decision->cure);
	print_line(arena, "", "landlock_abi",
		   arena_printf(arena, "%u", context->host.landlock_abi));

	vec_each(check, &diagnosis->checks) {
		print_line(arena, check->holds ? "ok" : "gap", check->id,
			   check->holds ? check->promise : gap_of(check).text);
		if (!check->holds)
			print_line(arena, "", "  fix:", gap_of(check).fix);
	}
	vec_each(feature, &diagnosis->features) {
		print_line(arena, feature->by ? "ok" : "no", feature->flag,
			   feature->by ? arena_printf(arena, "by %s", feature->by)
				       : "not available");
		if (feature->problem)
			print_line(arena, "", "  fix:", feature->problem);
	}
	vec_each(engine, &diagnosis->engines)
		print_engine(arena, engine);
	print_kubernetes(arena, &diagnosis->kubernetes);
	print_vm(arena, &diagnosis->vm);
}

int cmd_doctor(const struct context *context, char **args)
{
	struct diagnosis diagnosis = { 0 };
	struct arguments arguments;
	struct err err;

	if (args[0] && text_equal(args[0], DOCTOR_INSIDE))
		return doctor_inside(args + 1);
	if (arguments_read(context, args, &arguments, &err) < 0)
		return arguments_refuse(context, &err);
	if (arguments.help) {
		print_help();
		return 0;
	}
	if (arguments.operands.len) {
		err_set(&err, 0, "doctor takes no operand, found '%.100s'",
			arguments.operands.items[0]);
		return arguments_refuse(context, &err);
	}
	if (diagnose(context, &diagnosis, &err) < 0)
		diagnosis.error = err.text;
	diagnosis.engines = doctor_find_engines(context);
	diagnosis.kubernetes = doctor_find_kubernetes(context);
	diagnosis.vm = doctor_find_vm(context);
	(arguments.json ? print_json : print_text)(context, &diagnosis);
	return diagnosis.error ? STATUS_FAILED : 0;
}
