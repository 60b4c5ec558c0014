/*
 * Prints the very plan that a launch would send. Paths in it may be a sandbox's, and are escaped.
 */
#include "cli/dry_run.h"

#include "base/scope.h"
#include "base/text.h"
#include "cli/dry_run_network.h"
#include "cli/guest.h"
#include "cli/say.h"
#include "driver/remote/remote.h"
#include "driver/select.h"
#include "sandbox/event_json.h"
#include "sandbox/record.h"
#include "sandbox/safeguard.h"

struct row {
	const char *access, *path, *source;
};

typedef VEC(struct row) rows;

static struct row row_of(const struct sandbox_spec *spec, const struct mount_op *op)
{
	static const char *const names[] = {
		[MOUNT_SCRATCH] = "private", [MOUNT_PROC] = "private",
		[MOUNT_PTS] = "private",     [MOUNT_LINK] = "link",
		[MOUNT_FILE] = "generated",  [MOUNT_MASK] = "hidden",
		[MOUNT_PROTECT] = "read",    [MOUNT_PIN] = "pinned",
		[MOUNT_WORKSPACE] = "image",
	};
	bool has_source = op->kind == MOUNT_LINK ||
			  (op->kind == MOUNT_BIND && !text_equal(op->path, op->source));
	struct row row = { names[op->kind], op->path, has_source ? op->source : NULL };

	if (op->kind == MOUNT_BIND && op->flags & MOUNT_DEVICES)
		row.access = "device";
	else if (op->kind == MOUNT_BIND)
		row.access = op->flags & MOUNT_READ_ONLY        ? "read"
			     : spec_staged_at(spec, op->source) ? "staged"
								: "write";
	return row;
}

static bool is_listed(const rows *list, const char *path)
{
	vec_each(row, list)
		if (text_equal(row->path, path))
			return true;
	return false;
}

static rows rows_of(struct arena *arena, const struct sandbox_spec *spec)
{
	static const char *const access_names[] = { [ACCESS_LIST] = "list",
						    [ACCESS_READ] = "read",
						    [ACCESS_WRITE] = "write",
						    [ACCESS_CONNECT] = "connect" };
	rows list = { 0 };

	/* The root is implied, and a tree that is mounted twice for its pins is listed once. */
	vec_each(op, &spec->mounts)
		if (!text_equal(op->path, spec->mounts.items[op->parent].path))
			vec_push(arena, &list, row_of(spec, op));
	if (!spec->mounts.len || spec_has_image(spec))
		vec_each(rule, &spec->rules)
			if (!is_listed(&list, rule->path))
				vec_push(arena, &list,
					 (struct row){ access_names[rule->access], rule->path,
						       NULL });
	return list;
}

/* Names only: the values may be secrets, and a plan gets pasted into bug reports. */
static strings env_names(struct arena *arena, const struct plan *plan)
{
	strings names = { 0 };

	vec_each(entry, &plan->env)
		vec_push(arena, &names, arena_copy(arena, *entry, strcspn(*entry, "=")));
	strings_sort(&names);
	return names;
}

static json_t *json_limit(uint64_t value)
{
	return value ? json_integer((json_int_t)value) : json_null();
}

static json_t *json_image(const struct guest *guest)
{
	return json_pack("{s:o, s:s, s:o, s:I, s:I}", "reference",
			 say_json_text(guest->image->reference), "id", guest->image->id, "user",
			 say_json_text(guest->identity.user), "uid",
			 (json_int_t)guest->identity.uid, "gid", (json_int_t)guest->identity.gid);
}

static void print_json(const struct context *context, const struct plan_request *request,
		       const struct plan *plan, const strings *command, json_t *place)
{
	const struct limits *limits = &request->policy->limits;
	rows list = rows_of(context->arena, &plan->spec);
	strings env = env_names(context->arena, plan);
	json_t *paths = json_array();

	vec_each(row, &list)
		json_array_append_new(paths,
				      json_pack("{s:o, s:s, s:o}", "path", say_json_text(row->path),
						"access", row->access, "source",
						say_json_text(row->source)));

	json_t *whole = json_pack(
		"{s:o, s:o, s:o, s:s, s:b, s:i}", "command", json_from_strings(command),
		"workspace", say_json_text(context->workspace.root), "workdir",
		say_json_text(plan->cwd), "fs_isolation", request->degraded ? "degraded" : "mapped",
		"isolate_user", plan->spec.isolate_user, "landlock_abi", plan->spec.landlock_abi);
	json_object_set_new(
		whole, "limits",
		json_pack("{s:o, s:o, s:o, s:o}", "memory_bytes", json_limit(limits->memory_bytes),
			  "cpu_millis", json_limit(limits->cpu_millis), "pids",
			  json_limit(limits->pids), "timeout_ms", json_limit(limits->timeout_ms)));
	if (request->guest)
		json_object_set_new(whole, "image", json_image(request->guest));
	if (place) {
		json_object_set_new(whole, "landlock_abi", json_null());
		json_object_set(whole, request->guest->remote->kind->name, place);
	}
	json_object_set_new(whole, "review", json_boolean(request->policy->review));
	json_object_set_new(
		whole, "checkpoint",
		json_boolean(safeguard_takes_point(request->workspace, request->policy)));
	json_object_set_new(whole, "env", json_from_strings(&env));
	json_object_set_new(whole, "paths", paths);
	json_object_set_new(whole, "watched", json_from_strings(&plan->watch.files));
	json_object_set_new(whole, "network", dry_run_network_json(context->arena, plan));
	say_json(whole);
}

static void print_words(struct arena *arena, const char *label, const strings *words)
{
	printf("%-10s", label);
	vec_each(word, words)
		printf(" %s", text_escape(arena, *word));
	putchar('\n');
}

static void print_limit(const char *label, uint64_t value, const char *unit)
{
	if (value)
		printf("%-10s %ju %s\n", label, (uintmax_t)value, unit);
}

static void print_launch(struct arena *arena, const struct plan_request *request,
			 const struct sandbox_spec *spec)
{
	const struct guest *guest = request->guest;
	uint32_t uid = guest                ? guest->identity.uid
		       : spec->isolate_user ? ISOLATED_ID
					    : request->host->uid;

	if (guest)
		printf("%-10s %s (%s)\n", "image", text_escape(arena, guest->image->reference),
		       guest->image->id);
	if (spec->remote) {
		printf("%-10s Landlock and seccomp in a %s, as uid %u\n", "launch",
		       guest->remote->kind->noun, uid);
		return;
	}
	printf("%-10s %s, Landlock ABI %u, as uid %u\n", "launch",
	       request->degraded             ? "degraded"
	       : guest || spec->isolate_user ? "mapped"
					     : "mapped, if its probe passes",
	       spec->landlock_abi, uid);
}

/* Its lists are too long for a line, and are left to --json. */
static void print_place(struct arena *arena, json_t *place)
{
	const char *key;
	json_t *value;

	json_object_foreach(place, key, value) {
		if (json_is_string(value))
			printf("%-10s %s\n", key, text_escape(arena, json_string_value(value)));
		else if (json_is_integer(value))
			printf("%-10s %lld\n", key, json_integer_value(value));
	}
}

static json_t *describe_place(const struct plan_request *request, bool lasting, struct err *err)
{
	struct remote remote = *request->guest->remote;

	remote.sandbox = request->name;
	remote.name = remote_name(remote.arena, request->name);
	remote.guest = request->guest;
	remote.lasting = lasting;
	remote.is_new = true;
	return remote.kind->describe(&remote, err);
}

static void print_text(const struct context *context, const struct plan_request *request,
		       const struct plan *plan, const strings *command, json_t *place)
{
	struct arena *arena = context->arena;
	const struct limits *limits = &request->policy->limits;
	rows list = rows_of(arena, &plan->spec);
	strings env = env_names(arena, plan);

	print_words(arena, "command", command);
	printf("%-10s %s\n", "workdir", text_escape(arena, plan->cwd));
	print_launch(arena, request, &plan->spec);
	print_place(arena, place);
	vec_each(tree, &plan->spec.staged)
		printf("%-10s changes to %s are staged\n", "review",
		       text_escape(arena, tree->path));
	if (safeguard_takes_point(request->workspace, request->policy))
		printf("%-10s changes to %s can be undone\n", "checkpoint",
		       text_escape(arena, request->workspace->root));
	dry_run_print_network(arena, plan);
	print_limit("memory", limits->memory_bytes, "bytes");
	print_limit("cpus", limits->cpu_millis, "thousandths");
	print_limit("pids", limits->pids, "processes and threads");
	print_limit("timeout", limits->timeout_ms, "ms");
	print_words(arena, "env", &env);
	putchar('\n');
	vec_each(row, &list)
		printf("%-10s %s%s%s\n", row->access, text_escape(arena, row->path),
		       row->source ? " -> " : "",
		       row->source ? text_escape(arena, row->source) : "");
}

int dry_run(const struct context *context, const struct settings *settings, bool lasting,
	    struct err *err)
{
	const struct policy *policy = &settings->policy;
	const char *name = policy->name.text ? policy->name.text : "NAME";
	bool switched_off = launch_switched_off(getenv("HUTCH_UID_MAP"));
	struct plan_request request = {
		.host = &context->host,
		.workspace = &context->workspace,
		.policy = policy,
		.name = name,
		.program = settings->command[0],
		.run_dir = record_run_dir(context->arena, &context->host, name),
		.degraded = remote_kind_of(policy->driver) ||
			    (policy->driver == DRIVER_NATIVE && !policy->isolate_user &&
			     policy->isolation != ISOLATION_FULL &&
			     (policy->isolation == ISOLATION_DEGRADED || switched_off)),
	};
	strings command = { 0 };
	autoclose int hold = -1;
	struct plan plan;

	if (policy->review && request.degraded)
		return fail(err, 0,
			    "--review needs the mapped launch; allow that, " REVIEW_OR_CHECKPOINT);
	request.staged =
		safeguard_trees(context->arena, &context->host, &context->workspace, policy);
	if (guest_open(context, policy, NULL, &request.guest, &hold, err) < 0 ||
	    plan_make(context->arena, &request, &plan, err) < 0)
		return -1;
	for (char **word = settings->command; *word; word++)
		vec_push(context->arena, &command,
			 plan_without_secrets(context->arena, &plan, *word));
	if (command.len)
		command = policy_with_arguments(context->arena, policy, &command);
	vec_each(notice, &plan.notices)
		if (!policy->quiet)
			say("%s", *notice);

	json_auto_t *place = NULL;
	if (plan.spec.remote && !(place = describe_place(&request, lasting, err)))
		return -1;
	/* Manifests are printed alone, so that kubectl can read them. */
	if (policy->driver == DRIVER_KUBERNETES && !settings->json)
		say_json(json_incref(place));
	else
		(settings->json ? print_json : print_text)(context, &request, &plan, &command,
							   place);
	return 0;
}
